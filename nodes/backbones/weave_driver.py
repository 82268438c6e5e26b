"""The paper's layout on the host's own HunyuanVideo, so that its LoRAs, fp8, offloading and attention patches apply."""

from dataclasses import dataclass
from functools import partial
from inspect import signature
from math import ceil
from typing import Any

import comfy.model_management
import torch
from comfy.ldm.flux.math import apply_rope
from comfy.patcher_extension import WrappersMP
from comfy_api.torch_helpers.torch_compile import TORCH_COMPILE_KWARGS, set_torch_compile_wrapper
from torch import Tensor

from fw_core.errors import FilmWeaverError
from fw_core.sampling.backbone import OnStep
from fw_core.store.digest import digest
from fw_core.weave.backbone import Start
from fw_core.weave.denoiser import Denoiser, Text
from fw_core.weave.kv_cache import AttentionHook, KVCache, KVRecorder
from fw_core.weave.layout import PATCH, Tokens

from .sampler import HostSampler

_WRAPPER = "filmweaver"


def _attention_patch(
    hook: AttentionHook, text_length: int, q: Tensor, k: Tensor, v: Tensor, pe: Tensor | None, **_: Any
) -> dict[str, Any]:
    if pe is not None:
        q, k = apply_rope(q, k, pe)
    k, v = hook(k, v, slice(text_length, None))  # the host puts text first
    return {"q": q, "k": k, "v": v, "pe": None}


def _run_block(kv_cache: KVCache, block: int, text_length: int, theirs: Any, inputs: dict[str, Any], extra: Any) -> Any:
    """Runs a block with the KV cache's hook as its last attention patch. `theirs` is another pack's stand-in."""
    options = inputs["transformer_options"]
    patches = options.get("patches", {})
    with kv_cache.at(block) as hook:
        ours = partial(_attention_patch, hook, text_length)
        patches = patches | {"attn1_patch": [*patches.get("attn1_patch", []), ours]}
        inputs = inputs | {"transformer_options": options | {"patches": patches}}
        return theirs(inputs, extra) if theirs else extra["original_block"](inputs)


def _blocks(transformer: Any) -> list[tuple[str, int]]:
    kinds = {"double_block": transformer.double_blocks, "single_block": transformer.single_blocks}
    return [(kind, index) for kind, blocks in kinds.items() for index in range(len(blocks))]


@dataclass(frozen=True)
class HostDriver:
    """A `Driver` that runs the host's stock forward pass on packed tokens."""

    transformer: Any
    guidance: Tensor | None
    options: dict[str, Any]

    def __call__(self, tokens: Tokens, timestep: Tensor, text: Text, kv_cache: KVCache | None) -> Tensor:
        batch, text_length = text.tokens.shape[:2]
        output: Tensor = self.transformer.forward_orig(
            img=tokens.patches,
            img_ids=tokens.positions.expand(batch, -1, -1),
            txt=text.tokens,
            txt_ids=tokens.positions.new_zeros(batch, text_length, 3),
            txt_mask=None,
            timesteps=timestep,
            y=text.pooled,
            guidance=None if isinstance(kv_cache, KVRecorder) else self.guidance,
            transformer_options=self.options if kv_cache is None else self._options_with_hooks(kv_cache, text_length),
        )
        if kv_cache and len(kv_cache.blocks) != len(_blocks(self.transformer)):
            raise FilmWeaverError("A patch on the model bypasses its attention, and so both caches. Remove that node.")
        return output

    def _options_with_hooks(self, kv_cache: KVCache, text_length: int) -> dict[str, Any]:
        """The transformer's options, with every block replaced by one that goes through the KV cache."""
        replaced = self.options.get("patches_replace", {})
        # Step-skipping packs replace blocks, and must not mistake the context's pass for a step.
        theirs = {} if isinstance(kv_cache, KVRecorder) else replaced.get("dit", {})
        ours = {
            name: partial(_run_block, kv_cache, block, text_length, theirs.get(name))
            for block, name in enumerate(_blocks(self.transformer))
        }
        return self.options | {"patches_replace": replaced | {"dit": ours}}


def _compiled_by_block(model: Any) -> Any:
    """Moves TorchCompileModel's compilation, if the model has it, from the whole model to each block.

    That node ignores the model's options, so one chunk's graph would serve another's. Compiling block by block, with
    every guard, is correct, and compiles two blocks where the node compiles sixty.
    """
    if not (asked := model.model_options.get(TORCH_COMPILE_KWARGS)):
        return model
    options = {name: value for name, value in (asked["options"] or {}).items() if name != "guard_filter_fn"}
    keys = [f"diffusion_model.{kind}s.{index}" for kind, index in _blocks(model.model.diffusion_model)]
    clone = model.clone()
    settings = asked | {"options": options or None}
    set_torch_compile_wrapper(clone, **settings, keys=keys)
    return clone


def _prepare(denoiser: Denoiser, executor: Any, patcher: Any, shape: Any, *args: Any, **kwargs: Any) -> Any:
    """Tells the host how much memory the context needs. It budgets by the latent's length, so that is increased.

    Keys and values are declared only if they fit beside the whole model. They are no slower to bring in at each step
    than weights are, and need no LoRA applied again.
    """
    memory = comfy.model_management
    device = patcher.load_device
    network = patcher.model.diffusion_model
    batch, channels, length, height, width = shape
    bytes_per_latent = patcher.model.memory_required([batch, channels, 1, height, width])
    context_latents = denoiser.context_length * PATCH * PATCH / (height * width)
    working_bytes = (length + context_latents) * bytes_per_latent + memory.extra_reserved_memory()
    extra_latents = context_latents
    if denoiser.recipe.attention == "cached":
        bytes_per_value = memory.dtype_size(patcher.model.get_dtype_inference())
        kv_bytes = 2 * len(_blocks(network)) * denoiser.context_length * network.hidden_size * bytes_per_value
        spare_bytes = max(memory.get_total_memory(device) - patcher.model_size() - working_bytes, 0)
        denoiser.kv_budget_bytes = min(kv_bytes, spare_bytes)
        extra_latents += denoiser.kv_budget_bytes / bytes_per_latent
    declared_shape = torch.Size([batch, channels, length + ceil(extra_latents), height, width])
    prepared = executor(patcher, declared_shape, *args, **kwargs)
    if not patcher.is_dynamic():  # other programs may hold part of the card; a dynamic model gives way by itself
        denoiser.kv_budget_bytes = min(denoiser.kv_budget_bytes, memory.get_free_memory(device) - working_bytes)
    return prepared


def with_context(model: Any, denoiser: Denoiser) -> Any:
    """A clone of a MODEL whose forward pass is `denoiser`. It serves one chunk."""

    def forward(executor: Any, *args: Any, **kwargs: Any) -> Tensor:
        call = signature(executor.original).bind(*args, **kwargs)  # the host passes its arguments by position
        call.apply_defaults()
        given = call.arguments
        driver = HostDriver(executor.class_obj, given["guidance"], given["transformer_options"])
        return denoiser(driver, given["x"], given["timestep"], Text(given["context"], given["y"]))

    def copy_input(executor: Any, x: Tensor, *rest: Any, **named: Any) -> Any:
        """EasyCache writes its answer into the input, which in fp32 is the very tensor that the host goes on to use."""
        return executor(x.clone(), *rest, **named)

    clone = _compiled_by_block(model).clone()
    theirs = clone.wrappers.get(WrappersMP.DIFFUSION_MODEL, {})
    clone.wrappers[WrappersMP.DIFFUSION_MODEL] = {f"{_WRAPPER} first": [copy_input]} | theirs
    clone.add_wrapper_with_key(WrappersMP.DIFFUSION_MODEL, _WRAPPER, forward)
    clone.add_wrapper_with_key(WrappersMP.PREPARE_SAMPLING, _WRAPPER, partial(_prepare, denoiser))
    return clone


class WeaveSampler:
    """The shared sampler as `fw_core.weave` calls it. `model_identity` is a digest of its MODEL."""

    def __init__(self, sampler: HostSampler, model_identity: str, guidance: float | None) -> None:
        self._sampler = sampler
        self._guidance = guidance
        self.steps = sampler.steps
        self.identity = digest("host", model_identity, sampler.identity, guidance)

    def __call__(self, denoiser: Denoiser, start: Start, text: Text, seed: int, on_step: OnStep) -> Tensor:
        prompt = [[text.tokens, {"pooled_output": text.pooled, "guidance": self._guidance}]]
        model = self._sampler.experts[0].model
        latent = {
            "samples": torch.zeros_like(start.noise) if start.draft is None else model.process_latent_out(start.draft)
        }
        patch = partial(with_context, denoiser=denoiser)
        samples = self._sampler(prompt, prompt, latent, seed, on_step, patch, start.noise, strength=start.strength)
        latents: Tensor = model.process_latent_in(samples.float())  # the host unscales them
        return latents
