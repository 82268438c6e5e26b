"""An optimisation loop on accelerate, whose result does not depend on how many processes share it."""

from collections.abc import Callable
from contextlib import nullcontext

import numpy as np
import torch
from accelerate import Accelerator, FullyShardedDataParallelPlugin
from torch import Tensor, nn
from tqdm import tqdm

from fw_core.errors import FilmWeaverError
from fw_core.extras import require
from fw_core.processes import processes
from fw_core.training.config import TrainConfig
from fw_core.training.optimizer import build_optimizers, rate_factor
from fw_core.training.state import TrainingState

# From the model, the step and a micro-batch's randomness: its loss, and the name of the curve that it belongs on.
Loss = Callable[[nn.Module, int, torch.Generator], tuple[Tensor, str]]
_BLOCKS = ["HunyuanVideoTransformerBlock", "HunyuanVideoSingleTransformerBlock"]
_MAX_GRADIENT_NORM = 1.0


def start_accelerator(config: TrainConfig) -> Accelerator:
    """Sets up accelerate for the config, and refuses a number of processes that cannot run it."""
    require("Training", tensorboard="tensorboard")
    state = processes()
    plugin = None
    if config.batch // config.micro_batch % state.num_processes:
        raise FilmWeaverError(
            f"{state.num_processes} processes cannot share a batch of {config.batch} in parts of {config.micro_batch}. "
            "Change `batch`, `micro_batch` or the number of processes."
        )
    if config.fsdp:
        if state.num_processes == 1:
            raise FilmWeaverError("`fsdp` shares the model among processes. Start several, with `accelerate launch`.")
        plugin = FullyShardedDataParallelPlugin(
            fsdp_version=2,
            reshard_after_forward=True,
            auto_wrap_policy="transformer_based_wrap",
            transformer_cls_names_to_wrap=_BLOCKS,
        )
    precision = "bf16" if config.precision == "bf16" else "no"
    return Accelerator(cpu=state.device.type == "cpu", mixed_precision=precision, fsdp_plugin=plugin)


def _accumulate_gradients(
    accelerator: Accelerator, model: nn.Module, loss_of: Loss, step: int, config: TrainConfig
) -> tuple[float, str]:
    """Runs this process's micro-batches of a step. Gives the mean loss over all processes, and its curve's name.

    A micro-batch's randomness comes from the seed, the step and its index in the whole batch. So no generator's state
    is saved, and it is the same whichever process takes it.
    """
    indices = range(accelerator.process_index, config.batch // config.micro_batch, accelerator.num_processes)
    total = torch.zeros((), device=accelerator.device)
    for index in indices:
        seed = np.random.SeedSequence([config.seed, step, index]).generate_state(1)[0]
        # Under FSDP, putting off the all-reduce would keep whole gradients on every GPU.
        synchronise = index == indices[-1] or config.fsdp
        with nullcontext() if synchronise else accelerator.no_sync(model):
            loss, curve = loss_of(model, step, torch.Generator().manual_seed(int(seed)))
            accelerator.backward(loss / len(indices))
        total += loss.detach() / len(indices)
    return accelerator.reduce(total, "mean").item(), curve


def fit(
    name: str,
    model: nn.Module,
    loss_of: Loss,
    is_hidden: Callable[[str], bool],
    steps: int,
    config: TrainConfig,
    after_step: Callable[[int], None] = lambda done: None,
) -> None:
    """Trains `model` in place, carrying on from the state in `<out>/<name>` if there is one."""
    from torch.utils.tensorboard import SummaryWriter

    accelerator = start_accelerator(config)
    if not config.fsdp:
        model.to(accelerator.device)
    optimizers = build_optimizers(model, is_hidden, config.optimizer)
    prepared_model, *prepared_optimizers = accelerator.prepare(model, *optimizers)
    state = TrainingState(config.out / name, accelerator, model, optimizers)
    done = state.resume()
    is_main = accelerator.is_main_process
    writer = SummaryWriter(config.out / "logs" / name, purge_step=done + 1) if is_main and done < steps else None

    with writer or nullcontext():
        bar = tqdm(range(done, steps), name, total=steps, initial=done, disable=not is_main)
        for step in bar:
            loss, curve = _accumulate_gradients(accelerator, prepared_model, loss_of, step, config)
            norm = float(accelerator.clip_grad_norm_(prepared_model.parameters(), _MAX_GRADIENT_NORM))
            if not np.isfinite(norm):
                raise FilmWeaverError(f"Training diverged at step {step}. Lower the learning rates, in a new `out`.")
            for optimizer in prepared_optimizers:
                rate = optimizer.defaults["lr"] * rate_factor(step, steps, config.optimizer)
                for group in optimizer.param_groups:
                    group["lr"] = rate
                optimizer.step()
                optimizer.zero_grad()

            done = step + 1
            bar.set_postfix(loss=f"{loss:.4f}", refresh=False)
            if writer:
                points = {"loss": loss, f"loss/{curve}": loss, "gradient norm": norm, "rate": rate}
                for tag, value in points.items():
                    writer.add_scalar(tag, value, done)
            if done % config.save_every == 0 or done == steps:
                if writer:
                    writer.flush()
                state.save(done)
            after_step(done)
    accelerator.wait_for_everyone()
