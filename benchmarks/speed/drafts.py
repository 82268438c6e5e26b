"""Shots of three takes each: drafted and one take finished, beside the stock nodes at the final size.

Each transformer has one block of its real width, with random weights, in bf16. The pictures are small and the text
encoders tiny. The video VAEs are stand-ins that only resize. Both sides use the same sampler and steps.
"""

from argparse import ArgumentParser
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks.speed import host
from benchmarks.speed.operations import TAKES, print_counts
from benchmarks.speed.rows import compare, seconds
from fw_core.film.film import Film
from fw_core.finishing.finish import Finish, finished
from fw_core.retrieval.clip import load_clip
from fw_core.sampling.backbone import Model
from fw_core.script.plan import Plan, plain_shot, with_ids
from fw_core.script.production import Production
from fw_core.script.running import run
from fw_core.store.store import Store
from fw_core.words import counted

_SECOND_STAGE = [0.85, 0.725, 0.421875, 0]


@dataclass(frozen=True)
class Case:
    """A backbone's transformer class and its config, the final size and frames, and its final recipe.

    `shots` is how many a CPU core times in about ten minutes. Every shot costs the same.
    """

    network: str
    config: dict[str, Any]
    width: int
    height: int
    frames: int
    shots: int
    recipe: str = "few-step LoRA"


_VACE = {"dim": 1536, "ffn_dim": 8960, "num_heads": 12, "text_dim": 16, "vace_layers": 1, "vace_in_dim": 96}
_H3 = {"token_refiner_num_layers": 1, "text_dim": 8, "time_embed_hidden_size": 8, "time_embed_dim": 8}
_LTX = {"caption_channels": 16, "connector_num_attention_heads": 2, "connector_attention_head_dim": 8}
CASES = {
    "vace": Case("wan.model.VaceWanModel", _VACE, 320, 192, 21, 20),
    "h3": Case("minimax.model.MiniMaxH3Model", _H3, 320, 192, 39, 4),
    # Its text is padded to 1,024 tokens, which would outweigh any smaller picture.
    "ltx": Case("lightricks.av_model.LTXAVModel", _LTX | {"connector_num_layers": 1}, 768, 448, 49, 1, "second stage"),
}


def _make_free(vae: Any) -> None:
    """Has a VAE only resize. Beside a single block, even a tiny one would take most of the time."""

    def encode(pixels: Tensor) -> Tensor:
        length, rows, columns = vae.downscale_ratio
        size = length(len(pixels)), pixels.shape[1] // rows, pixels.shape[2] // columns
        return F.interpolate(pixels.movedim(-1, 0)[None, :1], size).repeat(1, vae.latent_channels, 1, 1, 1)

    def decode(latents: Tensor) -> Tensor:
        length, rows, columns = vae.upscale_ratio
        size = length(latents.shape[2]), latents.shape[3] * rows, latents.shape[4] * columns
        return F.interpolate(latents[:, :3].sigmoid(), size).movedim(1, -1)

    vae.encode = encode
    vae.decode = decode


class Bench:
    """One backbone's models, for both sides."""

    def __init__(self, parts: Any, name: str, folder: Path, enlarge: int) -> None:
        self._name = name
        case = CASES[name]
        self._case = case = replace(case, width=case.width * enlarge, height=case.height * enlarge)
        module, network = case.network.rsplit(".", 1)
        build = import_module("tests.host.tiny_pack.families").model
        config = case.config | {"num_layers": 1}
        wide = build(getattr(import_module(f"comfy.ldm.{module}"), network), config, dtype=torch.bfloat16)
        wide.set_model_compute_dtype(torch.bfloat16)
        _make_free(parts.parts(name).vae)
        settings = {"model": wide, "sheet_model": None, "width": case.width, "height": case.height}

        def loaded(recipe: str) -> Any:
            values = {key: value for key, value in vars(host.pack(name).RECIPES[recipe]).items() if value is not None}
            return parts.load(name, recipe=values | {"recipe": recipe}, clip_frames=case.frames, **settings)

        self._draft = loaded("draft")
        self._final = loaded(case.recipe)
        self._store = Store(folder / name)
        if name == "ltx":
            files = import_module("tests.host.enhancer_files")
            files.write_enhancers(folder)
            import_module("folder_paths").add_model_folder_path(
                "latent_upscale_models", str(folder / "latent_upscale_models")
            )
            (self._upscaler,) = host.node("nodes_hunyuan", "LatentUpscaleModelLoader", files.LATENT_UPSCALER)
            self._final = self._final.with_latent_upscaler(self._upscaler, "tiny")

    def ours(self, prompt: str) -> None:
        """Three takes of a scripted shot, of which the last is finished."""
        shot = plain_shot([prompt], float(self._case.frames / self._draft.description.format.fps))
        for take in range(1, TAKES + 1):
            plan = Plan("test", with_ids([replace(shot, take=take)]))
            (card,) = run(Production(Model(self._draft), self._store, load_clip, plan))
        finished(self._store, Film((card.keyed,)), Finish((Model(self._final),)))

    def _conditioning(self, text: Any, shrink: int) -> tuple[Any, Any, Any]:
        size = {"width": self._case.width // shrink, "height": self._case.height // shrink, "length": self._case.frames}
        if self._name == "vace":
            given = {"positive": text, "negative": text, "vae": self._final.vae, "batch_size": 1, "strength": 1.0}
            return tuple(host.node("nodes_wan", "WanVaceToVideo", **given, **size)[:3])
        if self._name == "h3":
            return text, text, host.node("nodes_minimax_h3", "EmptyMiniMaxH3LatentAV", **size)[0]
        (video,) = host.node("nodes_lt", "EmptyLTXVLatentVideo", **size)
        (sound,) = host.node("nodes_lt_audio", "LTXVEmptyLatentAudio", self._case.frames, 24, 1, self._final.audio_vae)
        positive, negative = host.node("nodes_lt", "LTXVConditioning", text, text, 24)
        return positive, negative, host.node("nodes_lt", "LTXVConcatAVLatent", video, sound)[0]

    def stock(self, prompt: str, two_stage: bool = False) -> None:
        """Three takes on the stock nodes, each decoded at the final size. Nothing is saved."""
        final = self._final
        model = final.sampler.experts[0]
        recipe = host.pack(self._name).RECIPES[self._case.recipe]
        text = final.clip.encode_from_tokens_scheduled(final.clip.tokenize(prompt))
        positive, negative, empty = self._conditioning(text, 2 if two_stage else 1)
        sampling = import_module("comfy.sample")

        def sample(latents: Any, seed: int, **options: Any) -> Any:
            settings = recipe.steps, 1, recipe.sampler, recipe.scheduler, positive, negative, latents
            return sampling.sample(
                model, sampling.prepare_noise(latents, seed), *settings, disable_pbar=True, seed=seed, **options
            )

        for seed in range(TAKES):
            latents = sample(empty["samples"], seed)
            if two_stage:
                video, sound = ({"samples": part} for part in latents.unbind())
                (video,) = host.node("nodes_lt_upsampler", "LTXVLatentUpsampler", video, self._upscaler, final.vae)
                (both,) = host.node("nodes_lt", "LTXVConcatAVLatent", video, sound)
                latents = sample(both["samples"], seed, sigmas=torch.tensor(_SECOND_STAGE))
            parts = latents.unbind() if latents.is_nested else [latents]
            for vae, part in zip((final.vae, final.audio_vae), parts, strict=False):
                vae.decode(part)


@torch.inference_mode()
def main() -> None:
    """Prints each backbone's times, taken in turns shot by shot, and then the counts at real sizes."""
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(CASES))
    parser.add_argument("--shots", type=int, help="default: 20 on vace, 4 on h3 and 1 on ltx")
    parser.add_argument("--enlarge", type=int, default=1, help="multiplies the width and the height")
    arguments = parser.parse_args()
    host.enter(use_pytorch_cross_attention=True, highvram=True)
    with TemporaryDirectory() as folder:
        parts = host.tiny(Path(folder))
        for name in arguments.names:
            shots = arguments.shots or CASES[name].shots
            bench = Bench(parts, name, Path(folder), arguments.enlarge)
            peers: dict[str, Callable[[str], None]] = {"the stock nodes": bench.stock}
            if name == "ltx":
                peers["their two stages"] = partial(bench.stock, two_stage=True)
            # In H3's own form, so that both sides send the same few words.
            prompts = [f"detailed_description: a fox, shot {number}" for number in range(shots)]
            times = [[seconds(partial(side, prompt)) for side in (bench.ours, *peers.values())] for prompt in prompts]
            ours, *theirs = map(sum, zip(*times, strict=True))
            for peer, total in zip(peers, theirs, strict=True):
                compare(f"{counted(shots, 'shot')} of {TAKES} takes on {name}, against {peer}", ours, total)
    print_counts()


if __name__ == "__main__":
    main()
