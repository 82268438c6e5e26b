"""A run's trainable weights and optimiser state on disk, so that it resumes exactly."""

import json
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.distributed.tensor import DTensor

from fw_core.errors import FilmWeaverError
from fw_core.store.files import atomic
from fw_core.training.config import TrainConfig

# These change how a run is carried out, and not what it learns.
_MAY_CHANGE = {"out", "save_every", "sample_every", "gradient_checkpointing"}


def claim_folder(config: TrainConfig, dataset: str = "") -> None:
    """Records the config and the dataset's digest in `out`. Resuming under others would mislabel the weights."""
    path = config.out / "config.json"
    wanted = config.model_dump(mode="json", exclude=_MAY_CHANGE) | {"dataset": dataset or config.dataset}
    if not any(config.out.glob("*/latest.json")):
        with atomic(path) as draft:
            draft.write_text(json.dumps(wanted, indent=2))
    started = json.loads(path.read_bytes())
    if changed := [key for key in wanted if wanted[key] != started.get(key)]:
        raise FilmWeaverError(
            f"{config.out} holds a run of another config, differing in {', '.join(changed)}. Change `out`."
        )


def _own_shard(tensor: Tensor) -> Tensor:
    return tensor.to_local() if isinstance(tensor, DTensor) else tensor


class TrainingState:
    """Saves and restores what a run has learnt.

    One file for each shard. A save counts only once `latest.json` names it, so a kill leaves the last one whole.
    """

    def __init__(self, folder: Path, accelerator: Accelerator, model: nn.Module, optimizers: list[Any]) -> None:
        self._folder = folder
        self._accelerator = accelerator
        self._optimizers = optimizers
        self._weights: dict[str, Tensor] = {
            name: weight for name, weight in model.named_parameters() if weight.requires_grad
        }
        sharded = any(isinstance(weight, DTensor) for weight in self._weights.values())
        self._shard: int = accelerator.process_index if sharded else 0
        self._shards: int = accelerator.num_processes if sharded else 1

    def _file(self, step: int) -> Path:
        return self._folder / f"step-{step}-shard-{self._shard}.safetensors"

    def save(self, step: int) -> None:
        """Saves the state after `step` steps, and removes the one before. Every process must call it."""
        tensors: dict[str, Tensor] = {}
        for name, weight in self._weights.items():
            tensors[name] = weight
            for optimizer in self._optimizers:
                tensors |= {f"{name}/{key}": value for key, value in optimizer.state.get(weight, {}).items()}
        if self._shard == self._accelerator.process_index:
            with atomic(self._file(step)) as draft:
                save_file({name: _own_shard(value.detach()).contiguous() for name, value in tensors.items()}, draft)
        self._accelerator.wait_for_everyone()
        if self._accelerator.is_main_process:
            with atomic(self._folder / "latest.json") as draft:
                draft.write_text(json.dumps({"step": step, "shards": self._shards}))
            for old in {*self._folder.glob("step-*"), *self._folder.glob(".*.part")}:
                if not old.name.startswith(f"step-{step}-"):
                    old.unlink()
        self._accelerator.wait_for_everyone()

    @torch.no_grad()
    def resume(self) -> int:
        """Loads the latest save, if there is one, and gives the number of steps done."""
        if not (self._folder / "latest.json").exists():
            return 0
        latest = json.loads((self._folder / "latest.json").read_bytes())
        if latest["shards"] != self._shards:
            raise FilmWeaverError(f"The run was saved in {latest['shards']} shards. Resume it with as many processes.")
        optimizer_of = {
            weight: optimizer
            for optimizer in self._optimizers
            for group in optimizer.param_groups
            for weight in group["params"]
        }
        with safe_open(self._file(latest["step"]), "pt") as file:
            for entry in file.keys():  # noqa: SIM118
                name, _, state_key = entry.partition("/")
                target = weight = self._weights[name]
                if state_key:
                    target = torch.zeros((), device=weight.device) if state_key == "step" else torch.zeros_like(weight)
                    optimizer_of[weight].state[weight][state_key] = target
                _own_shard(target).copy_(file.get_tensor(entry))
        return int(latest["step"])
