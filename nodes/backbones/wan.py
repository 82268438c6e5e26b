"""What the Wan backbones share. Their conditioning holds raw VAE latents, which the model normalises itself."""

from typing import Any

import comfy.latent_formats
import node_helpers
import torch
from comfy_api.latest import io
from torch import Tensor

from fw_core.errors import FilmWeaverError
from fw_core.sampling.backbone import Description

from .public import Grid, length_input, negative_input
from .sampler import Sampling
from .wiring import DRAFT, Wiring, is_a, size_inputs

GRID = Grid(1, 4)
LIGHTX2V = Sampling(4, cfg=1, shift=5)  # Wan 2.2's 4-step LoRAs, as the host's templates run them
FEW_STEP_RECIPES = {"few-step LoRA": LIGHTX2V, DRAFT: LIGHTX2V.as_draft()}
IMAGE_BOUNDARY, TEXT_BOUNDARY = 0.9, 0.875  # where Wan 2.2's I2V and T2V experts hand over
_SIZE_MULTIPLE = 16
_FPS = 16
_NEGATIVE = (
    "overexposed, washed out, blurry, low quality, JPEG artefacts, subtitles, still image, deformed hands or face"
)
_IMAGE_CHANNELS = 36


def inputs(overlap: int, size: tuple[int, int] = (832, 480), tail: int = 0) -> list[Any]:
    """The inputs that every Wan backbone has."""
    return [
        io.Clip.Input("clip", tooltip="umT5-XXL, from Load CLIP with type wan."),
        io.Vae.Input("vae", tooltip="The Wan 2.1 VAE, which Wan 2.2's 14B models also use."),
        *size_inputs(*size, _SIZE_MULTIPLE),
        length_input(81, GRID, overlap, tail=tail),
        negative_input(_NEGATIVE),
    ]


def describe(wiring: Wiring, name: str, steps: int, max_references: int, **others: Any) -> Description:
    """Checks the text encoder and the VAE, and describes a Wan backbone."""
    wiring.checked("clip", lambda clip: is_a(clip.cond_stage_model, "WanT5Model"), "umT5-XXL, loaded with type wan")
    wiring.checked(
        "vae", lambda vae: is_a(vae.first_stage_model, "WanVAE") and vae.latent_channels == 16, "the Wan 2.1 VAE"
    )
    video_format = wiring.format(_SIZE_MULTIPLE, _FPS)
    return Description(name, video_format, _SIZE_MULTIPLE, max_references, steps, wiring.identity("vae"), **others)


def latents_in(frames: int) -> int:
    """How many latents the Wan VAE makes of so many frames."""
    return (frames + 3) // 4


def is_plain(model: Any, channels: int) -> bool:
    """Whether a model is Wan T2V or 2.2 I2V, which the loader gives one class. 2.1's I2V has `img_emb`."""
    network = model.model.diffusion_model
    return type(network).__name__ == "WanModel" and network.in_dim == channels and network.img_emb is None


def image_expert_inputs(lora: str) -> list[Any]:
    """The sockets of Wan 2.2 I2V's two experts. `lora` ends their tooltips."""
    return [
        io.Model.Input(f"{level}_noise", tooltip=f"Wan 2.2 I2V A14B, the {level} noise expert{lora}.")
        for level in ("high", "low")
    ]


def image_experts(wiring: Wiring) -> list[Any]:
    """Wan 2.2 I2V's high and low noise experts, checked."""
    experts = [
        wiring.checked(
            f"{level}_noise", lambda model: is_plain(model, _IMAGE_CHANNELS), f"Wan 2.2 I2V's {level} noise expert"
        )
        for level in ("high", "low")
    ]
    if experts[0].model is experts[1].model:
        raise FilmWeaverError("One expert is wired twice. Load the high noise file and the low noise file.")
    return experts


def zero_latents(like: Tensor, length: int) -> Tensor:
    """Raw latents that the model will normalise to zero, which encoded grey does not."""
    zeros: Tensor = comfy.latent_formats.Wan21().process_out(like.new_zeros(1, 16, length, *like.shape[3:]))
    return zeros


def image_conditioning(prompts: tuple[Any, Any], latents: Tensor, count: int) -> tuple[Any, Any, dict[str, Tensor]]:
    """I2V conditioning on `latents`, of which the first `count` are marked as given, and an empty latent to sample."""
    mask = torch.ones_like(latents[:, :1])
    mask[:, :, :count] = 0
    values = {"concat_latent_image": latents, "concat_mask": mask}
    positive, negative = (node_helpers.conditioning_set_values(prompt, values) for prompt in prompts)
    return positive, negative, {"samples": torch.zeros_like(latents)}
