"""How a checkpoint was trained to be run, and the stamp that carries this inside its weights.

ComfyUI's loaders drop a model's metadata and keep only the last LoRA's, so the recipe travels in a tensor: the key
bias of the text refiner's first attention. That attention has no RoPE and no key norm, so the bias adds the same
amount to all of a query's logits and has no effect. Each bit is the sign of one value, which survives fp8 and any
positive LoRA strength.
"""

import struct
from typing import Literal, get_args

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from fw_core.errors import FilmWeaverError
from fw_core.strict import Strict
from fw_core.weave.layout import KEYFRAMES, PAST_LATENTS

Attention = Literal["cached", "joint"]
Prediction = Literal["velocity", "x0"]

STAMP_KEY = "txt_in.individual_token_refiner.blocks.0.self_attn.qkv.bias"
_MAGIC = b"FWVR"
_VERSION = 1
_FIELDS = struct.Struct("<4sBBBbHH")
_BITS = 8 * _FIELDS.size
_AMPLITUDE = 0.125


class Recipe(Strict):
    """The settings that a checkpoint must be sampled with.

    `keyframes_at` is the first keyframe's place on RoPE's time axis. Each cache's noise is a timestep out of 1000. The
    Shot Cache's is not 0, since clean keyframes were never seen in training.
    """

    attention: Attention = "cached"
    prediction: Prediction = "velocity"
    keyframes_at: int = Field(default=1 - PAST_LATENTS - KEYFRAMES, ge=-128, le=127)
    shot_noise: int = Field(default=100, ge=0, le=1000)
    temporal_noise: int = Field(default=0, ge=0, le=1000)


def _slot(qkv_bias: Tensor) -> slice:
    """The part of a fused query, key and value bias that holds the stamp, which is the start of the key's."""
    width = len(qkv_bias) // 3
    if width < _BITS:
        raise FilmWeaverError(f"The transformer is {width} wide. Make it at least {_BITS} wide.")
    return slice(width, width + _BITS)


def stamp(qkv_bias: Tensor, recipe: Recipe) -> Tensor:
    """A copy of the `STAMP_KEY` tensor, or of a LoRA's difference to it, that carries the recipe."""
    packed = _FIELDS.pack(
        _MAGIC,
        _VERSION,
        get_args(Attention).index(recipe.attention),
        get_args(Prediction).index(recipe.prediction),
        recipe.keyframes_at,
        recipe.shot_noise,
        recipe.temporal_noise,
    )
    bits = torch.from_numpy(np.unpackbits(np.frombuffer(packed, np.uint8)))
    stamped = qkv_bias.clone()
    stamped[_slot(qkv_bias)] = (bits * 2.0 - 1) * _AMPLITUDE
    return stamped


def read_stamp(qkv_bias: Tensor) -> Recipe | None:
    """The recipe in a `STAMP_KEY` tensor, or None for weights that FilmWeaver did not train."""
    bits = qkv_bias.float().cpu()[_slot(qkv_bias)] > 0
    packed = np.packbits(bits.numpy()).tobytes()
    magic, version, attention, prediction, keyframes_at, shot_noise, temporal_noise = _FIELDS.unpack(packed)
    if magic != _MAGIC:
        return None
    if version != _VERSION:
        raise FilmWeaverError(f"These weights have FilmWeaver format {version}, which is too new. Update the pack.")
    return Recipe(
        attention=get_args(Attention)[attention],
        prediction=get_args(Prediction)[prediction],
        keyframes_at=keyframes_at,
        shot_noise=shot_noise,
        temporal_noise=temporal_noise,
    )
