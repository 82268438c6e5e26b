"""The nodes that fill the two caches."""

from typing import Any

from comfy_api.latest import Input, io
from torch import Tensor

from fw_core.errors import FilmWeaverError
from fw_core.film.caches import ShotCache, TemporalCache
from fw_core.film.film import Film, Keyframe
from fw_core.film.footage import Still
from fw_core.film.shot import Shot
from fw_core.media.pictures import cut_out, from_floats
from fw_core.retrieval.ranking import STRATEGIES, Embeddings, retrieve
from fw_core.retrieval.subjects import shot_prompts
from fw_core.words import counted

from . import edges
from .clip_models import clip_input, load_chosen
from .host import CATEGORY, ProgressBar, StoreNode, open_store
from .report import length, picture, report

_MAX_KEYFRAMES = 16


class FWShotCacheRetrieve(StoreNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FWShotCacheRetrieve",
            display_name="FW Shot Cache (retrieve)",
            category=CATEGORY,
            description="Finds the keyframes of earlier shots that the next shot's prompt calls for.",
            inputs=[
                edges.Film.Input("film", tooltip="The shots so far."),
                io.String.Input("prompt", multiline=True, tooltip="The next shot's prompt."),
                io.Int.Input(
                    "k", default=3, min=1, max=_MAX_KEYFRAMES, tooltip="The most keyframes to pick. The paper uses 3."
                ),
                io.Combo.Input(
                    "strategy",
                    list(STRATEGIES),
                    tooltip="coverage finds each subject that the prompt names. top_k is the paper's rule.",
                ),
                clip_input(),
            ],
            outputs=[
                edges.ShotCache.Output("shot_cache", tooltip="Wire it to each FW Sample Chunk of the next shot."),
                io.String.Output("prompt", tooltip="The same prompt, so that it is typed once."),
            ],
            is_output_node=True,
        )

    @classmethod
    def validate_inputs(cls, prompt: str | None = None) -> bool | str:
        return edges.prompt_check(prompt)

    @classmethod
    def execute(cls, film: Film, prompt: str, k: int, strategy: str, clip_model: str) -> io.NodeOutput:
        store, keyframes = open_store(), edges.wired("film", film, Film).keyframes
        embeddings = Embeddings(store, load_chosen(clip_model), ProgressBar())
        found = retrieve(embeddings, keyframes, prompt, k, strategy, shot_prompts(film))
        picks = [picture(store, pick.keyframe, score=round(pick.score, 4), query=pick.query) for pick in found.picks]
        lines = [f"Picked {len(picks)} of {counted(len(keyframes), 'keyframe')}"]
        lines += dict.fromkeys(f"Shot {pick.keyframe.shot} for \u201c{pick.query}\u201d" for pick in found.picks)
        notices = [] if picks else ["No keyframe is related to the prompt, so the cache is empty."]
        notices = [found.notice] if found.notice else notices
        return io.NodeOutput(found.cache, prompt, ui=report(lines, notices=notices, pictures=picks))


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
                    tooltip="mask0 goes with image0, and so on.",
                ),
            ],
            outputs=[edges.ShotCache.Output("shot_cache", tooltip="Wire it to FW Sample Chunk.")],
            has_intermediate_output=True,
        )

    @classmethod
    def execute(
        cls, images: dict[str, Tensor], shot_cache: ShotCache | None = None, masks: dict[str, Tensor] | None = None
    ) -> io.NodeOutput:
        by_image = {name.replace("mask", "image"): mask for name, mask in (masks or {}).items()}
        if spare := sorted(by_image.keys() - images.keys()):
            raise FilmWeaverError(f"A mask is wired for {spare[0]}, which is empty. Give each mask its image's number.")
        frames = [frame for name, batch in images.items() for frame in cut_out(batch, by_image.get(name))]
        if len(frames) > _MAX_KEYFRAMES:
            raise FilmWeaverError(f"{len(frames)} reference images are wired. Keep {_MAX_KEYFRAMES} or fewer.")
        store, cache = open_store(), edges.if_wired("shot_cache", shot_cache, ShotCache) or ShotCache()
        cache = cache.with_references([store.put_image(from_floats(frame)) for frame in frames])
        pictures = [picture(store, keyframe) for keyframe in (*cache.manual, *cache.retrieved)]
        return io.NodeOutput(cache, ui=report([counted(len(pictures), "image")], pictures=pictures))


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
