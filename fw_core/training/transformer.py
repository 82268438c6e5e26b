"""Trains a transformer through both of the paper's stages."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from fw_core.training.config import TrainConfig
from fw_core.training.examples import Footage, slots_at
from fw_core.training.loop import fit
from fw_core.training.step import TrainingStep
from fw_core.weave.checkpoint import Architecture
from fw_core.weave.hunyuan.diffusers_driver import build_transformer


@torch.no_grad()
def fresh_transformer(architecture: Architecture) -> Any:
    """Builds a transformer to train from scratch.

    Blocks start as the identity. Half the heads start out local, which makes motion learn several times sooner.
    """
    transformer = build_transformer(architecture)
    zeroed = [transformer.norm_out.linear, transformer.proj_out]
    for block in transformer.transformer_blocks:
        zeroed += [block.norm1.linear, block.norm1_context.linear]
    zeroed += [block.norm.linear for block in transformer.single_transformer_blocks]
    for layer in zeroed:
        layer.weight.zero_()
        layer.bias.zero_()
    for block in [*transformer.transformer_blocks, *transformer.single_transformer_blocks]:
        for projection, norm in ((block.attn.to_q, block.attn.norm_q), (block.attn.to_k, block.attn.norm_k)):
            norm.weight.fill_(1.5)
            # Under RoPE, a bias shared by queries and keys favours near positions.
            projection.bias[: len(projection.bias) // 2] = 0.6
    return transformer


def _is_hidden(name: str) -> bool:
    return "transformer_blocks" in name and "norm" not in name


def train_transformer(
    config: TrainConfig, driver: nn.Module, footage: Footage, snapshot: Callable[[int, bool], None]
) -> None:
    """Trains the driver's transformer in place, on examples from `footage`.

    `snapshot` saves the weights after so many steps, and is told whether to make a sample film with them.
    """

    def loss_of(step_module: nn.Module, step: int, rng: torch.Generator) -> tuple[Tensor, str]:
        slots = slots_at(step, config)
        count = config.micro_batch * 3 // 2 if slots.still else config.micro_batch
        shift = config.stills.shift if slots.still else None
        return step_module(footage(slots, count, rng), rng, shift), slots.name

    def after_step(done: int) -> None:
        if config.sample_every and done % config.sample_every == 0 and done < config.steps:
            snapshot(done, True)

    dtype = torch.bfloat16 if config.precision == "bf16" else torch.float32
    step_module = TrainingStep(driver, config.recipe, config.step, dtype)
    fit("transformer", step_module, loss_of, _is_hidden, config.steps, config, after_step)
    snapshot(config.steps, bool(config.sample_every))
