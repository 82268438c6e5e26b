"""An optimisation loop on accelerate that saves as it goes and resumes exactly."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from safetensors.torch import load, save_file
from torch import Tensor, nn
from tqdm import tqdm

from fw_core.errors import FilmWeaverError
from fw_core.files import atomic
from fw_core.training.config import TrainConfig
from fw_core.training.optimizer import optimizers, rate_factor

Loss = Callable[
    [nn.Module, int, int, torch.Generator], Tensor
]  # model, step, this process's batch size, its randomness


def claim_folder(config: TrainConfig) -> None:
    """Records the config in `out`. Resuming under another would label the weights with a recipe they never had."""
    path, wanted = config.out / "config.json", config.model_dump(mode="json", exclude={"out", "save_every"})
    if not path.exists():
        with atomic(path) as draft:
            draft.write_text(json.dumps(wanted, indent=2))
    started = json.loads(path.read_bytes())
    if changed := [key for key in wanted if wanted[key] != started.get(key)]:
        raise FilmWeaverError(
            f"{config.out} holds a run of another config, differing in {', '.join(changed)}. Change `out`."
        )


def _save(path: Path, step: int, model: nn.Module, both: list[torch.optim.Optimizer]) -> None:
    tensors = {"step": torch.tensor(step)} | {f"model/{name}": value for name, value in model.state_dict().items()}
    for which, optimizer in enumerate(both):
        for index, state in optimizer.state_dict()["state"].items():
            tensors |= {f"{which}/{index}/{name}": value for name, value in state.items()}
    with atomic(path) as draft:
        save_file({name: value.contiguous() for name, value in tensors.items()}, draft)


def _resume(path: Path, model: nn.Module, both: list[torch.optim.Optimizer]) -> int:
    tensors = load(path.read_bytes())
    step = int(tensors.pop("step"))
    model.load_state_dict({name: tensors.pop(f"model/{name}") for name in model.state_dict()})
    states = [optimizer.state_dict() for optimizer in both]
    for key, value in tensors.items():
        which, index, name = key.split("/")
        states[int(which)]["state"].setdefault(int(index), {})[name] = value
    for optimizer, state in zip(both, states, strict=True):
        optimizer.load_state_dict(state)
    return step


def fit(
    name: str, model: nn.Module, loss_of: Loss, hidden: Callable[[str], bool], steps: int, config: TrainConfig
) -> None:
    """Trains `model` in place, carrying on from `<out>/<name>-state.safetensors` if that exists.

    A step's randomness comes from the seed, the step and the process alone, so no generator state is saved.
    """
    accelerator = Accelerator()
    batch, left_over = divmod(config.batch, accelerator.num_processes)
    if left_over:
        raise FilmWeaverError(f"Make `batch` ({config.batch}) a multiple of the {accelerator.num_processes} processes.")
    model.to(accelerator.device)
    both = optimizers(model, hidden, config.optimizer)
    path = config.out / f"{name}-state.safetensors"
    done = _resume(path, model, both) if path.exists() else 0
    prepared, *steppers = accelerator.prepare(model, *both)
    rates = (config.optimizer.muon_rate, config.optimizer.adamw_rate)

    bar = tqdm(range(done, steps), name, total=steps, initial=done, disable=not accelerator.is_main_process)
    recent = []
    for step in bar:
        seed = np.random.SeedSequence([config.seed, step, accelerator.process_index]).generate_state(1)[0]
        loss = loss_of(prepared, step, batch, torch.Generator().manual_seed(int(seed)))
        accelerator.backward(loss)
        if not accelerator.clip_grad_norm_(prepared.parameters(), 1.0).isfinite():
            raise FilmWeaverError(f"Training diverged at step {step}. Lower the learning rates and run it again.")
        for optimizer, rate in zip(steppers, rates, strict=True):
            optimizer.param_groups[0]["lr"] = rate * rate_factor(step, steps, config.optimizer)
            optimizer.step()
            optimizer.zero_grad()
        recent.append(loss.item())
        if (step + 1) % config.save_every == 0 or step + 1 == steps:
            bar.set_postfix(loss=f"{np.mean(recent):.4f}")
            recent.clear()
            if accelerator.is_main_process:
                _save(path, step + 1, model, both)
    accelerator.wait_for_everyone()
    model.cpu()
