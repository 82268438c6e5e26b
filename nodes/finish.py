"""FW Finish Film."""

from dataclasses import replace
from typing import Any

from comfy_api.latest import io

from fw_core.errors import FilmWeaverError
from fw_core.export.joining import film_format
from fw_core.film.film import Film
from fw_core.finishing.finish import MAX_SCALE, Finish, Finished, finished
from fw_core.finishing.upscaling import Upscaler
from fw_core.media.rates import MAX_FPS
from fw_core.sampling.backbone import Model
from fw_core.words import counted

from . import edges
from .backbones.fingerprint import origin_of
from .backbones.ltx import Ltx
from .backbones.wiring import Wiring, is_a
from .enhancers import FrameInterpolator, PictureUpscaler, SeedVR2
from .host import CATEGORY, ProgressBar, StoreNode, open_store
from .report import report

_MAX_MODELS = 8
_MAX_LISTED = 10
_LAZY = {"optional": True, "lazy": True}  # while the node is off, no model is loaded for it


def _with_latent_upscaler(models: list[Model], wiring: Wiring) -> list[Model]:
    """The models, with the wired latent upscaler in those that are LTX."""
    upscaler = wiring.checked(
        "latent_upscale_model",
        lambda patcher: is_a(patcher.model, "LatentUpsampler") and not patcher.model.temporal_upsample,
        "LTX's spatial upscaler",
    )
    is_ltx = any(isinstance(model.backbone, Ltx) for model in models)
    if upscaler is None:
        if is_ltx:
            wiring.notices.append("LTX's makers refine through their spatial upscaler. Wire `latent_upscale_model`.")
        return models
    if not is_ltx:
        raise FilmWeaverError("`latent_upscale_model` is only for LTX. Unwire it, or wire an ltx model.")
    identity = wiring.identity("latent_upscale_model")
    return [
        replace(model, backbone=model.backbone.with_latent_upscaler(upscaler, identity))
        if isinstance(model.backbone, Ltx)
        else model
        for model in models
    ]


def _upscaler(wiring: Wiring) -> Upscaler | None:
    model = wiring.checked("seedvr2_model", lambda model: is_a(model.model, "SeedVR2"), "SeedVR2")
    vae = wiring.checked(
        "seedvr2_vae", lambda vae: is_a(vae.first_stage_model, "VideoAutoencoderKLWrapper"), "SeedVR2's VAE"
    )
    for_pictures = wiring.settings.get("upscale_model")
    if (model is None) != (vae is None):
        raise FilmWeaverError("SeedVR2 needs both `seedvr2_model` and `seedvr2_vae`. Wire the other.")
    if model is None:
        return None if for_pictures is None else PictureUpscaler(for_pictures, wiring.identity("upscale_model"))
    if for_pictures is not None:
        raise FilmWeaverError("Two upscalers are wired. Unwire `upscale_model` or SeedVR2, or use two of these nodes.")
    return SeedVR2(model, vae, wiring.identity("seedvr2_model", "seedvr2_vae"))


def _summary(done: Finished, new_chunks: dict[int, int]) -> list[str]:
    """What the film has become, and what was made for it."""
    shots = [keyed.shot for keyed in done.film.shots]
    new = sum(new_chunks.values())
    reused = done.reused_chunks + sum(done.new_chunks.values()) - new
    lines = [f"{counted(len(shots), 'shot')}, {film_format(shots)}"]
    lines.append(f"{counted(new, 'chunk')} made, {reused} reused")
    redone = [str(number) for number, count in new_chunks.items() if count]
    if 0 < len(redone) < min(len(new_chunks), _MAX_LISTED):
        lines.append(f"Only shot{'s' if len(redone) > 1 else ''} {', '.join(redone)} had changed")
    if footage := len(shots) - len(done.new_chunks):
        lines.append(f"{counted(footage, 'shot')} of footage left untouched")
    return lines


class FWFinishFilm(StoreNode):
    """Takes a film of approved drafts to its final size and rate."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        other_model = edges.Model.Input("model", tooltip="It refines the shots that a model of its name made.")
        return io.Schema(
            node_id="FWFinishFilm",
            display_name="FW Finish Film",
            category=CATEGORY,
            description="Refines each approved shot from its own draft at the final size. It can also upscale the "
            "film and raise its frame rate.",
            inputs=[
                edges.Film.Input("film", tooltip="The drafts, as you have approved them."),
                edges.Model.Input("model", tooltip="From an FW Load Model at the final size.", **_LAZY),
                io.Boolean.Input(
                    "finish",
                    default=True,
                    optional=True,
                    label_on="on",
                    label_off="off: drafts",
                    tooltip="Leave it off while you choose takes.",
                ),
                io.Float.Input(
                    "strength",
                    default=0,
                    min=0,
                    max=1,
                    step=0.05,
                    round=0.01,
                    optional=True,
                    tooltip="How much noise the draft is given. More adds detail, and changes more. "
                    "With 0, the model's own: 0.6, or 0.85 after LTX's latent upscaler.",
                ),
                io.Float.Input(
                    "scale",
                    default=2,
                    min=1,
                    max=MAX_SCALE,
                    step=0.25,
                    round=0.01,
                    optional=True,
                    advanced=True,
                    tooltip="How much `upscale_model` or SeedVR2 enlarges, after any refining.",
                ),
                io.Float.Input(
                    "fps",
                    default=0,
                    min=0,
                    max=MAX_FPS,
                    step=1,
                    round=0.001,
                    optional=True,
                    advanced=True,
                    tooltip="The rate that `interpolation_model` gives. With 0, twice each shot's.",
                ),
                io.LatentUpscaleModel.Input("latent_upscale_model", tooltip="LTX's spatial upscaler.", **_LAZY),
                io.UpscaleModel.Input("upscale_model", tooltip="From Load Upscale Model.", **_LAZY),
                io.Model.Input("seedvr2_model", tooltip="SeedVR2, from Load Diffusion Model.", **_LAZY),
                io.Vae.Input("seedvr2_vae", tooltip="SeedVR2's VAE.", **_LAZY),
                io.Custom("INTERP_MODEL").Input(
                    "interpolation_model", tooltip="From Load Frame Interpolation Model.", **_LAZY
                ),
                io.Autogrow.Input(
                    "models",
                    template=io.Autogrow.TemplatePrefix(other_model, prefix="model", min=0, max=_MAX_MODELS),
                    optional=True,
                    tooltip="For a film that several models made: the others, at their final sizes.",
                ),
            ],
            outputs=[edges.Film.Output("film", tooltip="The finished film, with the drafts' sound and cuts.")],
            hidden=[io.Hidden.dynprompt, io.Hidden.unique_id],
            is_output_node=True,
        )

    @classmethod
    def check_lazy_status(cls, finish: bool = True, **inputs: Any) -> list[str]:
        """The wired inputs that the host has yet to make."""
        return [name for name, value in inputs.items() if value is None] if finish else []

    @classmethod
    def execute(
        cls,
        film: Film,
        model: Model | None = None,
        finish: bool = True,
        strength: float = 0,
        scale: float = 2,
        fps: float = 0,
        models: dict[str, Model] | None = None,
        **stock_models: Any,
    ) -> io.NodeOutput:
        film = edges.wired("film", film, Film)
        if not finish:
            return io.NodeOutput(film, ui=report(["The drafts go on as they are. Turn on finish when you like them."]))
        graph = cls.hidden.dynprompt
        links = graph.get_node(cls.hidden.unique_id)["inputs"]
        wiring = Wiring(stock_models, lambda socket: origin_of(graph, links[socket]), prefix="")
        sockets = {"model": model, **(models or {})}
        refiners = [edges.wired(name, value, Model) for name, value in sockets.items() if value is not None]
        interpolator = None
        if (between := stock_models.get("interpolation_model")) is not None:
            interpolator = FrameInterpolator(between, wiring.identity("interpolation_model"))
        how = Finish(
            tuple(_with_latent_upscaler(refiners, wiring)), strength, _upscaler(wiring), scale, interpolator, fps
        )
        if not film.shots:
            return io.NodeOutput(film, ui=report(["The film has no shots."], identity=how.identity))
        store = open_store()
        bar = ProgressBar()
        done = finished(store, film, how, bar, bar.show)
        ui = report(
            _summary(done, done.new_chunks),
            notices=[*wiring.notices, *done.notices],
            repeated_lines=_summary(done, {}),
            chunks_made=sum(done.new_chunks.values()),
            chunks_reused=done.reused_chunks,
            identity=how.identity,
        )
        return io.NodeOutput(done.film, ui=ui)
