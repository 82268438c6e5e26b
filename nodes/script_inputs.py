"""From FW Render Script's inputs to the production that they describe."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from torch import Tensor

from fw_core.errors import FilmWeaverError
from fw_core.film.cast import Cast
from fw_core.film.film import Film
from fw_core.retrieval.clip import DEFAULT_CLIP
from fw_core.sampling.backbone import Model
from fw_core.script.choices import Storyboard, Unused, read_storyboard, with_choices
from fw_core.script.files import with_files
from fw_core.script.formats.reading import chosen_film, read_script
from fw_core.script.outline import Followed, follow
from fw_core.script.outline_records import recall_outline
from fw_core.script.plan import Defaults, Plan
from fw_core.script.production import Production, ids_of
from fw_core.store.store import Store

from . import edges
from .clip_models import load_chosen
from .eyes import finder_folder
from .host import check_cancel
from .script_images import with_images


def _by_name(first: Model, sockets: dict[str, Model]) -> dict[str, Model]:
    """The further models, by their names, which must differ from each other and from the first's."""
    others: dict[str, Model] = {}
    for socket, value in sockets.items():
        model = edges.wired(socket, value, Model)
        if model.name.lower() in {first.name.lower(), *others}:
            raise FilmWeaverError(f"Two models are called {model.name}. Give each a `name` in its FW Load Model.")
        others[model.name.lower()] = model
    return others


@dataclass(frozen=True)
class ScriptInputs:
    """The node's inputs, each read when it is first needed.

    `source` says where the script is kept, and `path_of` finds a file by the name that the script gives it.
    """

    store: Store
    source: str
    path_of: Callable[[str], Path]
    model: Model
    script: str
    film: Film | None = None
    images: dict[str, Tensor] | None = None
    seconds: float = 0
    seed: int = 0
    film_number: int = 1
    clip_model: str = DEFAULT_CLIP
    storyboard: str = "{}"
    cast: Cast | None = None
    models: dict[str, Model] | None = None
    soundtrack: dict[str, Any] | None = None

    @cached_property
    def before(self) -> Film:
        return edges.if_wired("film", self.film, Film) or Film()

    @cached_property
    def _cast(self) -> Cast:
        return edges.if_wired("cast", self.cast, Cast) or Cast()

    @cached_property
    def plans(self) -> list[Plan]:
        """Every film of the script."""
        return read_script(self.script, Defaults(self.seconds, self.seed, tuple(self._cast.subjects)))

    @cached_property
    def written(self) -> Plan:
        """The chosen film as the script has it, without the storyboard's choices."""
        return chosen_film(self.plans, self.film_number)

    @cached_property
    def board(self) -> Storyboard:
        return read_storyboard(self.storyboard)

    @cached_property
    def followed(self) -> Followed:
        """The film as an edit of the one that was last rendered."""
        written = self.written
        chosen = self.board.named
        earlier = self.board.outline or recall_outline(self.store, written, self.source, chosen, self.film_number)
        return follow(earlier, written, chosen, self.film_number)

    @cached_property
    def _chosen(self) -> tuple[Plan, list[Unused]]:
        return with_choices(self.followed, self.board, ids_of(self.before))

    @property
    def unused(self) -> list[Unused]:
        """The storyboard's choices that no longer fit the script."""
        return self._chosen[1]

    @cached_property
    def production(self) -> Production:
        model = edges.wired("model", self.model, Model)
        plan, keys = with_images(self.store, self._chosen[0], self.images or {}, self.path_of)
        production = Production(
            model,
            self.store,
            partial(load_chosen, self.clip_model),
            plan,
            keys,
            self.before,
            self._cast,
            finder_folder(),
            check_cancel,
            wired_soundtrack=edges.stored_audio(self.store, self.soundtrack),
            other_models=_by_name(model, self.models or {}),
        )
        return with_files(production, self.path_of)
