"""Makes a demo model: its transformer by the shared trainer, and its codec's decoder."""

from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fw_core.demo import vocabulary
from fw_core.demo.codec import CHANNELS, FIELD, FIELD_UNIT, DemoCodec
from fw_core.demo.footage import demo_footage, shot_latents
from fw_core.demo.headless import headless_demo
from fw_core.demo.world import Scenes, Takes, distances, draw_casts
from fw_core.errors import FilmWeaverError
from fw_core.training.config import TrainConfig
from fw_core.training.loop import fit, start_accelerator
from fw_core.training.samples import write_sample
from fw_core.training.state import claim_folder
from fw_core.training.transformer import fresh_transformer, train_transformer
from fw_core.weave.checkpoint import Checkpoint, Header
from fw_core.weave.hunyuan.diffusers_driver import DiffusersDriver
from fw_core.weave.hunyuan.weight_names import to_diffusers, to_host
from fw_core.weave.layout import FRAMES_PER_LATENT

_SAMPLE_PROMPTS = ("Wide shot. A ball circles.", "Close-up. The ball and a box bob.")
_MAX_NOISE = 0.5  # the decoder learns to draw clean outlines from latents as imperfect as sampled ones


def _decoder_loss(codec: nn.Module, step: int, batch: int, rng: torch.Generator) -> Tensor:
    scenes = Scenes.draw(batch, rng)
    takes = Takes.draw(draw_casts(batch, rng), rng, changing=0.2)
    latents = shot_latents(scenes, takes, 2, 2, opens=step % 4 == 0)
    frames = torch.arange(2 * FRAMES_PER_LATENT, 3 * FRAMES_PER_LATENT) + 1.0
    level = torch.rand(batch, 1, 1, 1, 1, generator=rng) * _MAX_NOISE
    previous, current = (latents + level * torch.randn(latents.shape, generator=rng)).unbind(2)
    if step % 8 == 0:  # a shot's first latent is a still, decoded as its own predecessor
        current = previous
        frames = torch.full_like(frames, 2 * FRAMES_PER_LATENT)

    device = next(codec.parameters()).device
    fields, colours = codec(previous.to(device), current.to(device))
    truth = (distances(takes, frames, FIELD) / FIELD_UNIT).to(device)
    # Near an edge the distance must be right. Further off it need only be far enough, on the right side.
    near = truth.abs() < 1
    error = torch.where(near, (fields - truth).abs(), (1 - fields * truth.sign()).relu())
    edges = (error.sum((0, 1, 3, 4)) / near.sum((0, 1, 3, 4)).clamp(min=1000)).mean()
    return edges + 2 * F.l1_loss(colours, scenes.palette(takes).to(device))


def _is_in_residual_block(name: str) -> bool:
    return "first" in name or "second" in name


def train_codec(config: TrainConfig) -> dict[str, Tensor]:
    """Trains the codec's decoder from scratch, and gives its weights."""

    def loss_of(codec: nn.Module, step: int, rng: torch.Generator) -> tuple[Tensor, str]:
        return _decoder_loss(codec, step, config.micro_batch, rng), "decoder"

    torch.manual_seed(config.seed)
    codec = DemoCodec()
    fit("codec", codec, loss_of, _is_in_residual_block, config.codec_steps, config)
    return codec.state_dict()


def _as_fp16(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: weight.to("cpu", torch.float16).contiguous() for name, weight in weights.items()}


def train_demo(config: TrainConfig) -> Path:
    """Trains a demo model, and gives the path of its checkpoint, whose weights are fp16."""
    initial = Checkpoint.load(config.start_from) if config.start_from else None
    architecture = initial.header.architecture if initial else config.architecture
    path = config.out / "model.safetensors"
    assert architecture  # the config has checked that
    needed = {"channels": CHANNELS, "text_width": vocabulary.WIDTH, "pooled_width": vocabulary.WIDTH}
    for key, value in needed.items():
        if getattr(architecture, key) != value:
            raise FilmWeaverError(f"For the demo dataset, set architecture.{key} to {value}.")
    is_main = start_accelerator(config).is_main_process
    claim_folder(config)
    codec = initial.codec if initial else _as_fp16(train_codec(config))
    torch.manual_seed(config.seed)
    transformer = fresh_transformer(architecture)
    earlier_steps = 0
    if initial:
        transformer.load_state_dict(to_diffusers(initial.transformer, architecture))
        earlier_steps = initial.header.trained_steps

    def snapshot(steps: int, sample: bool) -> None:
        if not is_main:
            return
        header = Header(architecture=architecture, trained_steps=earlier_steps + steps)
        weights = _as_fp16(to_host(transformer.state_dict(), architecture))
        checkpoint = Checkpoint(header, config.recipe, weights, codec)
        checkpoint.save(path)
        if sample:
            write_sample(headless_demo(checkpoint), _SAMPLE_PROMPTS, config.out, steps)

    driver = DiffusersDriver(transformer, checkpointing=config.gradient_checkpointing)
    train_transformer(config, driver, demo_footage, snapshot)
    return path
