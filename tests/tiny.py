"""Tiny random-weight HunyuanVideo transformers, and inputs for them."""

import torch
import yaml

from fw_core.weave.checkpoint import Architecture, Checkpoint, Header
from fw_core.weave.denoiser import Text
from fw_core.weave.hunyuan.diffusers_driver import build_transformer
from fw_core.weave.hunyuan.weight_names import to_host

# The smallest that the host's stock loader recognises: one head of the real width, and the real pooled width.
TINY = Architecture(heads=1, double_blocks=2, single_blocks=2, text_width=32)


def transformer(architecture=TINY):
    torch.manual_seed(0)
    model = build_transformer(architecture).eval().requires_grad_(False)
    for weight in model.parameters():  # so that no two norms, and no two halves of a modulation, are alike
        weight += 0.03 * torch.randn_like(weight)
    return model


def checkpoint(recipe):
    return Checkpoint(Header(architecture=TINY, trained_steps=0), recipe, to_host(transformer().state_dict(), TINY), {})


def latents(length, seed, height=6, width=10):
    """The default size does not divide by the pooling, as real sizes often do not."""
    return torch.randn(1, 16, length, height, width, generator=torch.Generator().manual_seed(seed))


def text():
    rng = torch.Generator().manual_seed(9)
    return Text(torch.randn(1, 5, TINY.text_width, generator=rng), torch.randn(1, TINY.pooled_width, generator=rng))


def training_config(curated, out, name="config", **changes):
    """The path of a short run's config, on the `curated` fixture."""
    config = {"out": str(out), "dataset": str(curated / "dataset"), "base": str(curated / "base"), "precision": "fp32"}
    config |= {"batch": 4, "stage1_steps": 2, "stage2_steps": 4, "save_every": 2, "sample_every": 0}
    path = out.with_name(f"{out.name}-{name}.yaml")
    path.write_text(yaml.dump(config | {"optimizer": {"adamw_rate": 1e-3, "warmup_steps": 1}} | changes))
    return path
