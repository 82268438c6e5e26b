"""HunyuanVideo trained on a curated dataset: a LoRA, or all of its weights."""

from itertools import groupby
from pathlib import Path

import torch
from torch import Tensor
from torch.distributed.tensor import DTensor

from fw_core.errors import FilmWeaverError
from fw_core.extras import require
from fw_core.training.config import TrainConfig
from fw_core.training.dataset import CuratedFootage, Entry
from fw_core.training.loop import start_accelerator
from fw_core.training.lora import add_lora, lora_weights
from fw_core.training.samples import write_sample
from fw_core.training.state import claim_folder
from fw_core.training.transformer import train_transformer
from fw_core.weave.checkpoint import Checkpoint, Header
from fw_core.weave.denoiser import Text
from fw_core.weave.hunyuan import defaults
from fw_core.weave.hunyuan.diffusers_driver import DiffusersDriver
from fw_core.weave.hunyuan.diffusers_sampler import DiffusersSampler
from fw_core.weave.hunyuan.pipeline import Base, architecture_of
from fw_core.weave.hunyuan.weight_names import to_host

_SAMPLE_SHOTS = 2


class _StoredCaptions:
    """A text encoder that knows only a few of the dataset's captions, so that the real ones need not be loaded."""

    identity = "captions"

    def __init__(self, entries: list[Entry]) -> None:
        self.known = {entry.example.caption: entry for entry in entries}

    def __call__(self, prompt: str) -> Text:
        return self.known[prompt].text

    def notices(self, prompt: str) -> list[str]:
        return []


class FineTune:
    """A training run on a curated dataset. Making one checks the dataset and the folder, and loads the base."""

    def __init__(self, config: TrainConfig) -> None:
        if config.lora_rank:
            require("A LoRA", peft="peft")
        self._config = config
        self._footage = CuratedFootage(Path(config.dataset))
        if config.stage2_steps and config.step.with_shot_cache and not self._footage.has_shot_caches:
            raise FilmWeaverError(f"No scene in {config.dataset} has two shots, which stage 2 needs. Curate more.")
        self._is_main = start_accelerator(config).is_main_process
        self._base = Base(config.base)
        claim_folder(config, self._footage.identity)
        self._dtype = torch.bfloat16 if config.precision == "bf16" else torch.float32
        # Weights that learn are held in fp32, which under FSDP accelerate sees to.
        self._transformer = self._base.transformer(self._dtype if config.lora_rank or config.fsdp else torch.float32)
        self._architecture = architecture_of(self._transformer)
        if self._footage.entries[0].text.tokens.shape[-1] != self._architecture.text_width:
            raise FilmWeaverError(f"{config.dataset} was encoded with another base. Set `base` to that one.")
        torch.manual_seed(config.seed)
        if config.lora_rank:
            add_lora(self._transformer, self._architecture, config.lora_rank)
        self.driver = DiffusersDriver(self._transformer, checkpointing=config.gradient_checkpointing)

    @torch.no_grad()
    def _checkpoint(self, steps: int) -> Checkpoint | None:
        """Gathers the weights as they are. Every process must call it, and only the main one gets the result."""
        lora = bool(self._config.lora_rank)
        live = lora_weights(self._transformer, self._architecture) if lora else self._transformer.state_dict()
        weights: dict[str, Tensor] = {}
        for name, weight in live.items():
            whole = weight.full_tensor() if isinstance(weight, DTensor) else weight
            if self._is_main:
                weights[name] = whole.to("cpu", self._dtype)
        if not self._is_main:
            return None
        header = Header(architecture=self._architecture, trained_steps=steps, lora=lora)
        if not lora:
            weights = to_host(weights, self._architecture)
        return Checkpoint(header, self._config.recipe, weights, codec={})

    def _write_sample(self, checkpoint: Checkpoint) -> None:
        scenes = [list(scene) for _, scene in groupby(self._footage.entries, lambda entry: entry.scene)]
        entries = max(scenes, key=lambda scene: min(len(scene), _SAMPLE_SHOTS))[:_SAMPLE_SHOTS]
        sampler = DiffusersSampler(lambda: self.driver, "live", defaults.STEPS, defaults.SHIFT)
        if self._config.fsdp:  # a shard cannot run alone
            sampler = DiffusersSampler.of(checkpoint, defaults.STEPS, defaults.SHIFT, dtype=self._dtype)
        backbone = self._base.backbone(self._config.recipe, _StoredCaptions(entries), sampler, *entries[0].size)
        prompts = [entry.example.caption for entry in entries]
        with start_accelerator(self._config).autocast():
            write_sample(backbone, prompts, self._config.out, checkpoint.header.trained_steps)

    def run(self) -> Path:
        """Trains to the last step, and gives the checkpoint's path."""
        path = self._config.out / "model.safetensors"

        def snapshot(steps: int, sample: bool) -> None:
            if checkpoint := self._checkpoint(steps):
                checkpoint.save(path)
                if sample:
                    self._write_sample(checkpoint)

        train_transformer(self._config, self.driver, self._footage, snapshot)
        return path
