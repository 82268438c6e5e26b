"""The optimisers and their schedule: Muon or AdamW for the hidden matrices, and AdamW for the rest.

`torch.optim.Muon` does not serve here. It refuses convolution kernels, which the demo's codec has, and it
orthogonalises in bfloat16, which is over ten times slower on a CPU that lacks that type.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn

from fw_core.training.config import OptimizerConfig

_QUINTIC = (3.4445, -4.7750, 2.0315)  # Keller Jordan's Newton-Schulz coefficients
_MOMENTUM = 0.95
_NEWTON_SCHULZ_STEPS = 5
_ADAMW_RMS = 0.2  # updates are scaled to AdamW's usual size, so that the two rates are comparable
_ADAMW_BETAS = (0.9, 0.98)


def orthogonalised(matrices: Tensor) -> Tensor:
    """Brings the singular values of each matrix in [N, rows, columns] near 1, by Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    a, b, c = _QUINTIC
    x: Tensor = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Muon(torch.optim.Optimizer):
    """Nesterov momentum with orthogonalised updates, in fp32. A kernel is a matrix with a row for each output."""

    def __init__(self, parameters: Iterable[Tensor], rate: float, weight_decay: float) -> None:
        super().__init__(parameters, {"lr": rate, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        """Updates every weight. Those of one shape are orthogonalised as a batch."""
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for weight in group["params"]:
                by_shape[weight.shape].append(weight)
            for weights in by_shape.values():
                updates = orthogonalised(torch.stack([self._direction(weight) for weight in weights]))
                step_size = group["lr"] * _ADAMW_RMS * max(updates.shape[1:]) ** 0.5
                for weight, update in zip(weights, updates, strict=True):
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.sub_(update.reshape(weight.shape), alpha=step_size)

    def _direction(self, weight: Any) -> Tensor:
        """Adds a weight's gradient to its momentum, and gives the Nesterov direction as a matrix."""
        momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
        momentum.lerp_(weight.grad, 1 - _MOMENTUM)
        direction: Tensor = weight.grad.lerp(momentum, _MOMENTUM)
        return direction.flatten(1)


def build_optimizers(
    model: nn.Module, is_hidden: Callable[[str], bool], config: OptimizerConfig
) -> list[torch.optim.Optimizer]:
    """The optimisers that between them train every weight that requires a gradient.

    `is_hidden` says by name which weights lie between the model's input and output layers. Only the matrices among
    those decay.
    """
    matrices: list[Tensor] = []
    others: list[Tensor] = []
    for name, weight in model.named_parameters():
        if not weight.requires_grad:
            continue
        if weight.ndim > 1 and is_hidden(name):
            matrices.append(weight)
        else:
            others.append(weight)

    optimizers: list[torch.optim.Optimizer] = []
    adamw_groups: list[dict[str, Any]] = []
    if config.muon_rate:
        optimizers.append(Muon(matrices, config.muon_rate, config.weight_decay))
    elif matrices:
        adamw_groups.append({"params": matrices, "weight_decay": config.weight_decay})
    if others:
        adamw_groups.append({"params": others, "weight_decay": 0.0})
    if adamw_groups:
        optimizers.append(torch.optim.AdamW(adamw_groups, config.adamw_rate, betas=_ADAMW_BETAS, fused=True))
    return optimizers


def rate_factor(step: int, steps: int, config: OptimizerConfig) -> float:
    """The share of the full learning rate that is used at `step`, of `steps` in all."""
    warming_up = (step + 1) / config.warmup_steps
    decaying = (steps - step) / (steps * config.decay_share)
    return min(warming_up, 1.0, decaying)
