"""FW Sample Chunk."""

from comfy_api.latest import io
from server import PromptServer

from fw_core.film.caches import ShotCache, TemporalCache
from fw_core.film.footage import MAX_SECONDS
from fw_core.film.guides import Guide
from fw_core.retrieval.clip import DEFAULT_CLIP
from fw_core.sampling.backbone import Model
from fw_core.sampling.render import render
from fw_core.sampling.request import Request
from fw_core.script.casting import Filled
from fw_core.script.wired import wired_prompt, with_cast_filled
from fw_core.vision.faults import Fault, as_json, in_words
from fw_core.vision.judge import judge, watcher
from fw_core.words import counted

from . import edges
from .eyes import eyes_on
from .host import CATEGORY, ProgressBar, StoreNode, open_store
from .report import as_sent, length, location, picture, preview_file, report
from .shot_video import ShotVideo


class FWSampleChunk(StoreNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FWSampleChunk",
            display_name="FW Sample Chunk",
            category=CATEGORY,
            description="Samples new seconds of a shot. The caches that you wire decide the mode.",
            inputs=[
                edges.Model.Input("model", tooltip="From FW Load Model."),
                io.String.Input("prompt", multiline=True, tooltip="What these seconds show."),
                io.Float.Input(
                    "seconds",
                    default=2.0,
                    min=0.01,
                    max=MAX_SECONDS,
                    step=0.5,
                    round=0.001,
                    tooltip="How much new picture to add, to the nearest frame.",
                ),
                io.Int.Input(
                    "seed",
                    default=0,
                    min=0,
                    max=2**64 - 1,
                    control_after_generate=io.ControlAfterGenerate.fixed,
                    tooltip="Change it for another take. Earlier takes stay in the store.",
                ),
                edges.ShotCache.Input("shot_cache", optional=True, tooltip="Keeps characters and places across a cut."),
                edges.TemporalCache.Input("temporal_cache", optional=True, tooltip="Continues a shot without a cut."),
                io.Boolean.Input(
                    "hold_look",
                    default=False,
                    optional=True,
                    tooltip="Holds colour and contrast as they are. It also undoes a slow change of light.",
                ),
                edges.Guides.Input("guides", optional=True, tooltip="From FW Guide: an end image, or sound to follow."),
                io.String.Input(
                    "lines",
                    default="",
                    multiline=True,
                    optional=True,
                    advanced=True,
                    tooltip="Speech, a row for each line, as in: mara: You came back.",
                ),
            ],
            outputs=[
                edges.Shot.Output("shot", tooltip="The whole shot so far."),
                io.Video.Output("video", tooltip="The whole shot so far, as a video."),
            ],
            hidden=[io.Hidden.unique_id],
            is_output_node=True,
        )

    @classmethod
    def validate_inputs(cls, prompt: str | None = None) -> bool | str:
        return edges.prompt_check(prompt)

    @classmethod
    def execute(
        cls,
        model: Model,
        prompt: str,
        seconds: float,
        seed: int,
        shot_cache: ShotCache | None = None,
        temporal_cache: TemporalCache | None = None,
        hold_look: bool = False,
        guides: tuple[Guide, ...] | None = None,
        lines: str = "",
    ) -> io.NodeOutput:
        def warn(faults: list[Fault]) -> None:
            server = PromptServer.instance
            server.send_progress_text(in_words(faults), cls.hidden.unique_id, server.client_id)

        store = open_store()
        model = edges.wired("model", model, Model)
        cache = edges.if_wired("shot_cache", shot_cache, ShotCache)
        past = edges.if_wired("temporal_cache", temporal_cache, TemporalCache)
        description = model.backbone.description
        parsed = wired_prompt(prompt, lines, cache, description)
        filled = Filled()
        if cache and cache.cast.members:
            eyes = eyes_on(store, cache.search.clip_model if cache.search else DEFAULT_CLIP)
            cache, filled = with_cast_filled(eyes, cache, parsed, description)
        bar = ProgressBar()
        request = Request(parsed, seconds, seed, cache, past, hold_look, edges.if_wired("guides", guides, tuple) or ())
        done = render(model, store, request, bar, bar.show, watcher(store, warn))
        shot = done.shot
        faults = judge(store, shot).faults
        summary = [
            done.mode.label.capitalize(),
            f"{counted(done.sampled, 'chunk')} sampled, {done.reused} reused",
            f"The shot is {length(shot)}",
        ]
        if 0 < done.prompt_from_frame < shot.frames:
            summary.append(f"This prompt starts at {float(done.prompt_from_frame / shot.format.fps):.2f} s")
        ui = report(
            summary,
            notices=[*map(str, faults), *filled.notices, *done.notices],
            repeated_lines=[summary[0], f"0 chunks sampled, {done.sampled + done.reused} reused", *summary[2:]],
            plays=location(preview_file(store, shot, done.first_new_frame)),
            mode=int(done.mode),
            chunks_sampled=done.sampled,
            chunks_reused=done.reused,
            frames=shot.frames,
            prompt_from_frame=done.prompt_from_frame,
            keyframes=[picture(store, keyframe) for keyframe in done.references],
            sent=[as_sent(store, sent) for sent in done.sent],
            **as_json(faults),
        )
        return io.NodeOutput(shot, ShotVideo(store, shot), ui=ui)
