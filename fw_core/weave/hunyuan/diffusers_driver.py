"""The layout on diffusers' HunyuanVideo blocks, for training and the command line."""

from contextlib import nullcontext
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from diffusers import HunyuanVideoTransformer3DModel
from einops import rearrange
from torch import Tensor, nn
from torch.distributed.fsdp import FSDPModule
from torch.utils.checkpoint import checkpoint

from fw_core.weave.checkpoint import Architecture
from fw_core.weave.denoiser import TIMESTEPS, Text
from fw_core.weave.hunyuan.defaults import GUIDANCE
from fw_core.weave.kv_cache import KVCache, KVRecorder
from fw_core.weave.layout import PATCH, Tokens


def _heads(attention: Any, states: Tensor, projection: nn.Module, norm: Any = None) -> Tensor:
    """Projects states [B, N, width] to heads [B, N, heads, head width], and normalises them if there is a `norm`."""
    heads: Tensor = projection(states).unflatten(2, (attention.heads, -1))
    if norm is None:
        return heads
    # CUDA's autocast would leave the keys in fp32, at twice the size.
    return F.rms_norm(heads, norm.weight.shape, norm.weight.to(heads), norm.eps).to(heads.dtype)


def _rotate(heads: Tensor, rotations: Tensor) -> Tensor:
    """Applies RoPE, given as complex `rotations`."""
    pairs = torch.view_as_complex(heads.float().unflatten(-1, (-1, 2)))
    return torch.view_as_real(pairs * rotations).flatten(-2).to(heads.dtype)


class _Processor:
    """HunyuanVideo's attention, with the KV cache's hook applied to the keys and values after RoPE.

    The hook arrives as `attention_mask`, which blocks hand on untouched, so a pass has no hidden state.
    """

    def __call__(
        self,
        attn: Any,
        hidden_states: Tensor,
        encoder_hidden_states: Tensor,
        attention_mask: Any,
        image_rotary_emb: Any,
    ) -> tuple[Tensor, Tensor]:
        picture = hidden_states
        text = encoder_hidden_states
        picture_length = hidden_states.shape[1]
        picture_layers = ((attn.to_q, attn.norm_q), (attn.to_k, attn.norm_k), (attn.to_v, None))
        single_stream = attn.add_q_proj is None
        if single_stream:
            both = torch.cat([picture, text], 1)
            q, k, v = (_heads(attn, both, *layers) for layers in picture_layers)
        else:
            text_layers = (
                (attn.add_q_proj, attn.norm_added_q),
                (attn.add_k_proj, attn.norm_added_k),
                (attn.add_v_proj, None),
            )
            q, k, v = (
                torch.cat([_heads(attn, picture, *for_picture), _heads(attn, text, *for_text)], 1)
                for for_picture, for_text in zip(picture_layers, text_layers, strict=True)
            )
        q = _rotate(q, image_rotary_emb).transpose(1, 2)
        k = _rotate(k, image_rotary_emb).transpose(1, 2)
        v = v.transpose(1, 2)
        if attention_mask is not None:
            k, v = attention_mask(k, v, slice(picture_length))
        mixed = F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)
        picture, text = mixed.split([picture_length, text.shape[1]], 1)
        if single_stream:
            return picture, text
        return attn.to_out[0](picture), attn.to_add_out(text)


def build_transformer(architecture: Architecture) -> Any:
    """Builds a stock diffusers transformer with fresh weights."""
    return HunyuanVideoTransformer3DModel(
        in_channels=architecture.channels,
        out_channels=architecture.channels,
        num_attention_heads=architecture.heads,
        attention_head_dim=sum(architecture.rope_axes),
        num_layers=architecture.double_blocks,
        num_single_layers=architecture.single_blocks,
        mlp_ratio=architecture.mlp_ratio,
        guidance_embeds=architecture.guidance,
        text_embed_dim=architecture.text_width,
        pooled_projection_dim=architecture.pooled_width,
        rope_theta=architecture.rope_theta,
        rope_axes_dim=architecture.rope_axes,
    )


class DiffusersDriver(nn.Module):
    """Takes over a stock transformer's attention processors, and runs its blocks itself."""

    def __init__(self, transformer: Any, guidance: float = GUIDANCE, checkpointing: bool = False) -> None:
        super().__init__()
        self.transformer = transformer
        self.guidance = guidance
        self.checkpointing = checkpointing
        for block in self._blocks():
            block.attn.set_processor(_Processor())

    def _blocks(self) -> list[Any]:
        return [*self.transformer.transformer_blocks, *self.transformer.single_transformer_blocks]

    def _rotations(self, positions: Tensor) -> Tensor:
        config = self.transformer.config
        device = positions.device
        angles = [
            positions[:, axis, None] * config.rope_theta ** -(torch.arange(0, width, 2, device=device) / width)
            for axis, width in enumerate(config.rope_axes_dim)
        ]
        return torch.exp(1j * torch.cat(angles, 1))[:, None]

    def _modulation(self, timestep: Tensor, pooled: Tensor, guided: bool) -> Tensor:
        embed = self.transformer.time_text_embed
        vector: Tensor = embed.timestep_embedder(embed.time_proj(timestep).to(pooled)) + embed.text_embedder(pooled)
        if guided and embed.guidance_embedder is not None:
            # The product is rounded to the model's dtype, as it was when HunyuanVideo was distilled.
            scale = pooled.new_full(timestep.shape, self.guidance) * TIMESTEPS
            vector = vector + embed.guidance_embedder(embed.time_proj(scale).to(pooled))
        return vector

    def forward(self, tokens: Tokens, timestep: Tensor, text: Text, kv_cache: KVCache | None) -> Tensor:
        """Runs one pass of the transformer, as `Driver` describes."""
        model = self.transformer
        recording = isinstance(kv_cache, KVRecorder)
        training = torch.is_grad_enabled()
        vector = self._modulation(timestep, text.pooled, guided=not recording)
        embedding = model.x_embedder.proj
        # The same product as the convolution, which is slow on one-patch frames.
        flat = rearrange(tokens.patches, "b c n p q -> b n (c p q)")
        picture = F.linear(flat.to(embedding.weight.dtype), embedding.weight.flatten(1), embedding.bias)
        text_states = torch.zeros_like(picture[:, :1]) if recording else model.context_embedder(text.tokens, timestep)
        rotations = self._rotations(F.pad(tokens.positions, (0, 0, 0, text_states.shape[1])))
        for index, block in enumerate(self._blocks()):
            run = partial(checkpoint, block, use_reentrant=False) if self.checkpointing and training else block
            with kv_cache.at(index) if kv_cache else nullcontext() as hook:
                picture, text_states = run(picture, text_states, vector, hook, rotations)
        if isinstance(kv_cache, KVRecorder) and training and isinstance(block, FSDPModule):
            # FSDP gathers a block's weights when a gradient reaches its output, and nothing else reads the last one's.
            keys, values = kv_cache.blocks[index]
            kv_cache.blocks[index] = keys + 0 * picture.sum().to(keys), values
        output: Tensor = model.proj_out(model.norm_out(picture, vector))
        return rearrange(output, "b n (c p q) -> b c n p q", p=PATCH, q=PATCH)
