"""The paper's backbone at full size, from the stock loaders' MODEL, CLIP and VAE."""

from typing import Any

from comfy_api.latest import io
from torch import Tensor

from fw_core.weave.backbone import SIZE_MULTIPLE, WeaveBackbone, describe
from fw_core.weave.denoiser import Text
from fw_core.weave.hunyuan import defaults
from fw_core.weave.recipe import STAMP_KEY, Recipe, read_stamp

from .fingerprint import original_weight
from .sampler import HostSampler, Sampling
from .vram import as_a_node
from .weave_driver import WeaveSampler
from .wiring import Wiring, is_a, size_inputs


def inputs() -> list[Any]:
    """This backbone's inputs in FW Load Model."""
    return [
        io.Model.Input("model", tooltip="HunyuanVideo text-to-video, with a FilmWeaver checkpoint or LoRA."),
        io.Clip.Input("clip", tooltip="From DualCLIPLoader, with type hunyuan_video."),
        io.Vae.Input("vae", tooltip="HunyuanVideo's VAE."),
        *size_inputs(defaults.WIDTH, defaults.HEIGHT, SIZE_MULTIPLE),
        io.Float.Input(
            "guidance", default=defaults.GUIDANCE, min=0, max=100, step=0.1, tooltip="The embedded guidance scale."
        ),
        *Sampling(defaults.STEPS).inputs(),
    ]


class _Vae:
    decode_latents = defaults.DECODE_LATENTS

    def __init__(self, vae: Any, identity: str, scaling: Any, width: int, height: int) -> None:
        self._vae = vae
        self._scaling = scaling
        self.identity = identity
        self.latent_shape = defaults.latent_shape(width, height)

    @as_a_node()
    def encode(self, frames: Tensor) -> Tensor:
        latents: Tensor = self._scaling.process_in(self._vae.encode(frames).float())
        return latents

    @as_a_node()
    def decode(self, latents: Tensor) -> Tensor:
        frames: Tensor = self._vae.decode(self._scaling.process_out(latents))[0]
        return frames


class _TextEncoders:
    def __init__(self, clip: Any, identity: str) -> None:
        self._clip = clip
        self.identity = identity

    @as_a_node()
    def __call__(self, prompt: str) -> Text:
        encoded = self._clip.encode_from_tokens(self._clip.tokenize(prompt), return_pooled=True, return_dict=True)
        tokens, mask = encoded["cond"], encoded.get("attention_mask")
        return Text(tokens if mask is None else tokens[:, mask[0].bool()], encoded["pooled_output"])

    def notices(self, prompt: str) -> list[str]:
        return []


def _recipe(model: Any) -> Recipe | None:
    """The last LoRA's that has one, or else the checkpoint's."""
    name = f"diffusion_model.{STAMP_KEY}"
    differences = [
        patch[1][0]
        for strength, patch, *_ in model.patches.get(name, [])
        if strength > 0 and isinstance(patch, tuple) and patch[0] == "diff"
    ]
    return next(filter(None, map(read_stamp, [*reversed(differences), original_weight(model, name)])), None)


def _is_its_vae(vae: Any) -> bool:
    """Wan's has the same shapes, and differs only by class."""
    return is_a(vae.first_stage_model, "AutoencoderKL") and (vae.latent_dim, vae.latent_channels) == (3, 16)


def load(wiring: Wiring) -> WeaveBackbone:
    """Checks what is wired, and makes the backbone."""
    settings = wiring.settings
    model = wiring.checked("model", lambda model: type(model.model).__name__ == "HunyuanVideo", "HunyuanVideo T2V")
    clip = wiring.checked(
        "clip",
        lambda clip: is_a(clip.cond_stage_model, "HunyuanVideoClipModel"),
        "DualCLIPLoader, with type hunyuan_video",
    )
    vae = wiring.checked("vae", _is_its_vae, "HunyuanVideo's VAE")
    recipe, size = _recipe(model), (settings["width"], settings["height"])
    sampler = WeaveSampler(HostSampler(wiring, [model], settings), wiring.identity("model"), settings["guidance"])
    codec = _Vae(vae, wiring.identity("vae"), model.get_model_object("latent_format"), *size)
    description = describe(defaults.NAME, size[0], size[1], sampler.steps, codec.identity, trained=recipe is not None)
    return WeaveBackbone(description, recipe or Recipe(), codec, _TextEncoders(clip, wiring.identity("clip")), sampler)
