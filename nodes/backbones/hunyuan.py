"""The paper's backbone at full size, from the stock loaders' MODEL, CLIP and VAE."""

from collections.abc import Callable
from functools import lru_cache
from secrets import token_hex
from typing import Any

import comfy.model_base
from comfy.text_encoders.hunyuan_video import HunyuanVideoClipModel
from comfy_api.latest import io
from torch import Tensor

from fw_core.backbone import MOST_SIDE
from fw_core.digest import digest
from fw_core.errors import FilmWeaverError
from fw_core.weave import hunyuan
from fw_core.weave.backbone import SIZE_MULTIPLE, WeaveBackbone, describe
from fw_core.weave.denoiser import Text
from fw_core.weave.recipe import STAMP_KEY, Recipe, read_stamp

from .fingerprint import original_weight, weights_digest
from .sampler import HostSampler, sampler_inputs


def inputs() -> list[Any]:
    sides = {"min": SIZE_MULTIPLE, "max": MOST_SIDE, "step": SIZE_MULTIPLE}
    tooltip = f"In pixels, a multiple of {SIZE_MULTIPLE}."
    return [
        io.Model.Input("model", tooltip="HunyuanVideo text-to-video, with a FilmWeaver checkpoint or LoRA."),
        io.Clip.Input("clip", tooltip="From DualCLIPLoader, with type hunyuan_video."),
        io.Vae.Input("vae", tooltip="HunyuanVideo's VAE."),
        io.Int.Input("width", default=hunyuan.WIDTH, tooltip=tooltip, **sides),
        io.Int.Input("height", default=hunyuan.HEIGHT, tooltip=tooltip, **sides),
        io.Float.Input(
            "guidance", default=hunyuan.GUIDANCE, min=0, max=100, step=0.1, tooltip="The embedded guidance scale."
        ),
        *sampler_inputs(hunyuan.STEPS),
    ]


class _Vae:
    def __init__(self, vae: Any, identity: str, scaling: Any, width: int, height: int) -> None:
        self._vae, self._scaling = vae, scaling
        self.identity, self.latent_shape = identity, hunyuan.latent_shape(width, height)

    def encode(self, frames: Tensor) -> Tensor:
        latents: Tensor = self._scaling.process_in(self._vae.encode(frames).float())
        return latents

    def decode(self, latents: Tensor) -> Tensor:
        frames: Tensor = self._vae.decode(self._scaling.process_out(latents))[0]
        return frames


class _TextEncoders:
    def __init__(self, clip: Any, identity: str) -> None:
        self.identity = identity
        # A shot's chunks share a prompt, and encoding it again would swap models in and out of the GPU.
        self._encode = lru_cache(maxsize=1)(
            lambda prompt: clip.encode_from_tokens(clip.tokenize(prompt), return_pooled=True, return_dict=True)
        )

    def __call__(self, prompt: str) -> Text:
        encoded = self._encode(prompt)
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


def _check_family(model: Any, clip: Any, vae: Any) -> None:
    if type(model.model) is not comfy.model_base.HunyuanVideo:
        raise FilmWeaverError(f"`model` is a {type(model.model).__name__} model. Wire HunyuanVideo text-to-video.")
    if not isinstance(clip.cond_stage_model, HunyuanVideoClipModel):
        raise FilmWeaverError("`clip` is for another model. Load it with DualCLIPLoader, with type hunyuan_video.")
    # Wan's VAE has the same shapes, and differs only by class.
    if (type(vae.first_stage_model).__name__, vae.latent_dim, vae.latent_channels) != ("AutoencoderKL", 3, 16):
        raise FilmWeaverError("`vae` is for another model. Wire HunyuanVideo's VAE.")


def load(settings: dict[str, Any], upstream: Callable[[str], str]) -> WeaveBackbone:
    model, clip, vae, width, height = (settings[name] for name in ("model", "clip", "vae", "width", "height"))
    _check_family(model, clip, vae)
    recipe = _recipe(model)
    identities, notices = {}, []
    for name, patcher in (("model", model), ("clip", clip.patcher), ("vae", vae.patcher)):
        weights = weights_digest(patcher)
        identities[name] = digest(weights or token_hex(16), upstream(name))
        if weights is None:
            notices.append(f"The weights on `{name}` cannot be identified, so chunks are not reused after a restart.")
    sampler = HostSampler(model, identities["model"], settings, settings["guidance"])
    return WeaveBackbone(
        describe(hunyuan.NAME, width, height, sampler.steps, hunyuan.DECODE_LATENTS, trained=recipe is not None),
        recipe or Recipe(),
        _Vae(vae, identities["vae"], model.get_model_object("latent_format"), width, height),
        _TextEncoders(clip, identities["clip"]),
        sampler,
        tuple(notices),
    )
