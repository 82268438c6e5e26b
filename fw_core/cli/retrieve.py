"""`filmweaver retrieve`: picks the images that a prompt and its cast call for."""

import sys
from argparse import Namespace
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from PIL import Image

from fw_core.cli.bar import bar
from fw_core.errors import FilmWeaverError
from fw_core.film.cast import Subject
from fw_core.film.prompt import checked_prompt
from fw_core.film.references import Keyframe
from fw_core.media.masks import cut_out
from fw_core.media.pictures import open_picture
from fw_core.retrieval.clip import DEFAULT_CLIP, load_clip
from fw_core.retrieval.embeddings import Embeddings
from fw_core.retrieval.ranking import retrieve
from fw_core.store.digest import digest
from fw_core.store.files import atomic, safe_name
from fw_core.store.store import Store
from fw_core.vision.subjects import SubjectFinder, View


@dataclass(frozen=True)
class _Pick:
    """One entry of `picks`. A member's has no score, and the prompt's have no member."""

    path: str
    score: float | None
    query: str
    member: str | None = None
    cut_out: str | None = None

    def __str__(self) -> str:
        line = f"{'cast ' if self.score is None else f'{self.score:.3f}'}  {self.path}  ({self.query})"
        return f"{line}  {self.cut_out}" if self.cut_out else line


def _members(arguments: Namespace) -> list[str]:
    members = list(dict.fromkeys(arguments.member))
    if not all(member.strip() for member in members):
        raise FilmWeaverError('A --member is empty. Describe how they look, such as "a woman in a green coat".')
    if arguments.out and not members:
        raise FilmWeaverError("--out holds the members' cut-outs, and there is no --member. Add one, or drop --out.")
    if arguments.k < 1:
        raise FilmWeaverError(f"`k` is {arguments.k}. Set it to 1 or more.")
    return members


def _written(store: Store, view: View, member: str, folder: Path) -> str:
    """Writes a member's cut-out on white, and gives its path. The digest parts descriptions that start alike."""
    picture = store.image(view.image)
    if view.mask is not None:
        picture = cut_out(picture, store.image(view.mask))
    path = folder / f"{safe_name(member)}-{digest(member)[:6]}.png"
    with atomic(path) as draft:
        Image.fromarray(picture).save(draft, "PNG")
    return str(path)


def _member_picks(store: Store, paths: dict[str, str], members: list[str], arguments: Namespace) -> list[_Pick]:
    picks = []
    cast = list(map(Subject, members))
    with bar("finding", "step") as progress:
        finder = SubjectFinder(store, arguments.finder_models, progress)
        for subject in cast:
            if view := finder.best_view(subject, cast, list(paths)):
                member = subject.description
                written = _written(store, view, member, arguments.out) if arguments.out else None
                picks.append(_Pick(paths[view.image], None, member, member, written))
    return picks


def _prompt_picks(store: Store, paths: dict[str, str], prompt: str, arguments: Namespace) -> list[_Pick]:
    clip = load_clip(arguments.clip or DEFAULT_CLIP)
    with bar("embedding", "batch") as progress:
        embeddings = Embeddings(store, clip, progress)
        found = retrieve(embeddings, list(map(Keyframe, paths)), prompt, arguments.k, arguments.strategy)
    if found.notice:
        print(found.notice, file=sys.stderr)
    return [_Pick(paths[pick.keyframe.image], round(pick.score, 4), pick.query) for pick in found.picks]


def run(arguments: Namespace) -> tuple[dict[str, Any], str]:
    prompt = checked_prompt(arguments.prompt)
    members = _members(arguments)
    with TemporaryDirectory() as temporary:
        store = Store(arguments.out / "store" if arguments.out else Path(temporary))
        paths: dict[str, str] = {}
        for path in arguments.images:
            paths.setdefault(store.put_image(open_picture(path)), str(path))
        picks = _member_picks(store, paths, members, arguments)
        if (spare := arguments.k - len(picks)) > 0:
            taken = {pick.path for pick in picks}
            picks += [pick for pick in _prompt_picks(store, paths, prompt, arguments) if pick.path not in taken][:spare]
    not_found = [member for member in members if all(pick.member != member for pick in picks)]
    lines = [*map(str, picks), *(f"No image seems to show {member}." for member in not_found)]
    result = {"picked": [pick.path for pick in picks], "picks": list(map(asdict, picks)), "not_found": not_found}
    return result, "\n".join(lines) or "No image is related to the prompt."
