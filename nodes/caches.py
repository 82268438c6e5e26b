"""The nodes that fill the two caches."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from comfy_api.latest import Input, io
from comfy_execution.graph_utils import ExecutionBlocker
from torch import Tensor

from fw_core.errors import FilmWeaverError
from fw_core.film.caches import Search, ShotCache, TemporalCache
from fw_core.film.cast import Cast
from fw_core.film.film import Film
from fw_core.film.footage import Still
from fw_core.film.references import Keyframe, Reference
from fw_core.film.shot import Shot
from fw_core.media.masks import WHITE
from fw_core.media.pictures import contain, from_floats, to_floats
from fw_core.retrieval.ranking import STRATEGIES, retrieve
from fw_core.retrieval.subjects import shot_prompts
from fw_core.sampling.reference_forms import WholeFrames
from fw_core.script.appearances import Eyes
from fw_core.script.wired import cast_slots, prompt_with_cast
from fw_core.store.store import Store
from fw_core.words import counted

from . import edges
from .cast import as_shown, stored_portraits
from .clip_models import clip_input
from .eyes import eyes_on
from .host import CATEGORY, StoreNode, open_store
from .report import length, picture, report

_MAX_KEYFRAMES = 16


def _images_output() -> Any:
    return io.Image.Output("images", tooltip="The cache's pictures as a batch, such as for an image-edit model.")


def _as_images(store: Store, references: Sequence[Reference]) -> Any:
    """The references as the host's IMAGE, each fitted on white to the size of the first."""
    if not references:
        return ExecutionBlocker("The Shot Cache is empty, so it has no images. Give a member of its cast a picture.")
    pictures = [WholeFrames().picture(store, reference) for reference in references]
    height, width = pictures[0].shape[:2]
    return to_floats([contain(one, width, height, WHITE) for one in pictures])


def _by_cast(eyes: Eyes, search: Search, cast: Cast, k: int) -> tuple[ShotCache, dict[str, Any]]:
    """The whole keyframes for a prompt that names members. FW Sample Chunk finds them again in its model's form."""
    cache = ShotCache(cast=cast, search=search)
    filled = cast_slots(eyes, cache, prompt_with_cast(search.prompt, cast), WholeFrames(), k)
    shown = [picture(eyes.store, slot.reference, query=slot.purpose) for slot in filled.slots]
    lines = [f"Picked {counted(len(shown), 'picture')}", *dict.fromkeys(f"For {one['query']}" for one in shown)]
    return replace(cache, retrieved=tuple(slot.reference for slot in filled.slots)), report(lines, pictures=shown)


def _by_prose(eyes: Eyes, film: Film, prompt: str, k: int, strategy: str) -> tuple[ShotCache, dict[str, Any]]:
    found = retrieve(eyes.embeddings, film.keyframes, prompt, k, strategy, shot_prompts(film))
    picks = [picture(eyes.store, pick.keyframe, score=round(pick.score, 4), query=pick.query) for pick in found.picks]
    lines = [f"Picked {len(picks)} of {counted(len(film.keyframes), 'keyframe')}"]
    lines += dict.fromkeys(f"Shot {pick.keyframe.shot} for \u201c{pick.query}\u201d" for pick in found.picks)
    notices = [found.notice] if found.notice else []
    if film.shots and not picks and not notices:
        notices.append("No keyframe is related to the prompt, so the cache is empty.")
    return found.cache, report(lines, notices=notices, pictures=picks)


class FWShotCacheRetrieve(StoreNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FWShotCacheRetrieve",
            display_name="FW Shot Cache (retrieve)",
            category=CATEGORY,
            description="Finds the keyframes of earlier shots that the next shot's prompt calls for.",
            inputs=[
                edges.Film.Input("film", optional=True, tooltip="The shots so far. The first shot has none."),
                io.String.Input("prompt", multiline=True, tooltip="The next shot's prompt."),
                io.Int.Input(
                    "k", default=3, min=1, max=_MAX_KEYFRAMES, tooltip="The most keyframes to pick. The paper uses 3."
                ),
                io.Combo.Input(
                    "strategy",
                    list(STRATEGIES),
                    tooltip="coverage finds each subject that returns. top_k is the paper's rule.",
                ),
                clip_input(),
                edges.Cast.Input("cast", optional=True, tooltip="Each member whom the prompt names gets a reference."),
            ],
            outputs=[
                edges.ShotCache.Output("shot_cache", tooltip="Wire it to each FW Sample Chunk of the next shot."),
                io.String.Output("prompt", tooltip="The same prompt, so that it is typed once."),
                _images_output(),
            ],
            is_output_node=True,
        )

    @classmethod
    def validate_inputs(cls, prompt: str | None = None) -> bool | str:
        return edges.prompt_check(prompt)

    @classmethod
    def execute(
        cls, prompt: str, k: int, strategy: str, clip_model: str, film: Film | None = None, cast: Cast | None = None
    ) -> io.NodeOutput:
        eyes = eyes_on(open_store(), clip_model)
        film = edges.if_wired("film", film, Film) or Film()
        cast = edges.if_wired("cast", cast, Cast) or Cast()
        parsed = prompt_with_cast(prompt, cast)
        if parsed.subjects:
            cache, ui = _by_cast(eyes, Search(film, prompt, clip_model), cast, k)
        else:
            cache, ui = _by_prose(eyes, film, parsed.text, k, strategy)
        return io.NodeOutput(cache, prompt, _as_images(eyes.store, cache.in_order), ui=ui)


class FWShotCacheManual(StoreNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        image = io.Image.Input("image", tooltip="A character, object or place. Each image of a batch counts as one.")
        mask = io.Mask.Input("mask", tooltip="Cuts the subject of the image with this number out, on white.")
        return io.Schema(
            node_id="FWShotCacheManual",
            display_name="FW Shot Cache (manual refs)",
            category=CATEGORY,
            description="Fills a Shot Cache with your own reference images: the paper's concept injection.",
            inputs=[
                edges.ShotCache.Input(
                    "shot_cache", optional=True, tooltip="A cache to add to. Your images come first."
                ),
                io.Autogrow.Input(
                    "images",
                    template=io.Autogrow.TemplatePrefix(image, prefix="image", min=0, max=_MAX_KEYFRAMES),
                    tooltip="A new socket appears as you wire each one.",
                ),
                io.Autogrow.Input(
                    "masks",
                    template=io.Autogrow.TemplatePrefix(mask, prefix="mask", min=0, max=_MAX_KEYFRAMES),
                    optional=True,
                    tooltip="One for every image, in their order. To mask only some, use FW Cast Member.",
                ),
                edges.Cast.Input("cast", optional=True, tooltip="The pictures of each member whom the prompt names."),
            ],
            outputs=[edges.ShotCache.Output("shot_cache", tooltip="Wire it to FW Sample Chunk."), _images_output()],
            has_intermediate_output=True,
        )

    @classmethod
    def execute(
        cls,
        images: dict[str, Tensor] | None = None,
        shot_cache: ShotCache | None = None,
        masks: dict[str, Tensor] | None = None,
        cast: Cast | None = None,
    ) -> io.NodeOutput:
        images = images or {}
        by_image = {name.replace("mask", "image"): mask for name, mask in (masks or {}).items()}
        if by_image and by_image.keys() != images.keys():  # unplugging one slides the next into its socket
            raise FilmWeaverError(
                f"There are {counted(len(by_image), 'mask')} for {counted(len(images), 'image')}, or their numbers "
                "differ. Give each image a mask of its own number, or wire each subject through FW Cast Member."
            )
        if (count := sum(map(len, images.values()))) > _MAX_KEYFRAMES:
            raise FilmWeaverError(f"{count} reference images are wired. Keep {_MAX_KEYFRAMES} or fewer.")
        store = open_store()
        added = [one for name, batch in images.items() for one in stored_portraits(store, batch, by_image.get(name))]
        cache = edges.if_wired("shot_cache", shot_cache, ShotCache) or ShotCache()
        cache = cache.with_references([one.image for one in added], [one.mask for one in added])
        cache = replace(cache, cast=edges.if_wired("cast", cast, Cast) or cache.cast)
        pictures = [picture(store, as_shown(store, one.image, one.mask)) for one in cache.manual]
        pictures += [picture(store, reference) for reference in cache.retrieved]
        lines = [counted(len(pictures), "image"), *(f"@{subject.name}" for subject in cache.cast.subjects)]
        portraits = [Reference(one.image, mask=one.mask) for member in cache.cast.members for one in member.portraits]
        batch = _as_images(store, [*cache.manual, *portraits, *cache.retrieved][:_MAX_KEYFRAMES])
        return io.NodeOutput(cache, batch, ui=report(lines, pictures=pictures))


class FWTemporalCache(StoreNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FWTemporalCache",
            display_name="FW Temporal Cache",
            category=CATEGORY,
            description="Holds the recent past, so that the next chunk continues it without a cut.",
            inputs=[
                io.MultiType.Input(
                    "source",
                    [edges.Shot, io.Image, io.Video],
                    tooltip="A shot to extend, an image to be frame 0, or a video to keep as the shot's start.",
                )
            ],
            outputs=[edges.TemporalCache.Output("temporal_cache", tooltip="Wire it to FW Sample Chunk.")],
            has_intermediate_output=True,
        )

    @classmethod
    def execute(cls, source: Any) -> io.NodeOutput:
        store = open_store()
        if isinstance(source, Input.Video):
            cache = TemporalCache(edges.stored_video(store, source))
            return io.NodeOutput(cache, ui=report(["Continues the video"]))
        if isinstance(source, Tensor):
            if len(source) != 1:
                raise FilmWeaverError(
                    f"{len(source)} images are wired. Choose one with ImageFromBatch, or if they are a clip, "
                    "give them a frame rate with Create Video."
                )
            image = store.put_image(from_floats(source[0]))
            shown = picture(store, Keyframe(image), caption="frame 0")
            return io.NodeOutput(TemporalCache(Still(image)), ui=report(["Starts from the image"], pictures=[shown]))
        shot = edges.wired("source", source, Shot)
        return io.NodeOutput(TemporalCache.of_shot(shot), ui=report([f"Continues after {length(shot)}"]))
