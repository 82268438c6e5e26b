"""Training examples drawn from the demo world, new ones every time."""

import torch
from torch import Tensor

from fw_core.demo import vocabulary
from fw_core.demo.codec import SKETCH, latents_of
from fw_core.demo.vocabulary import SHAPES, UNSAID
from fw_core.demo.world import Scenes, Takes, coverage, distances, draw_casts, paint
from fw_core.training.examples import Examples, Slots
from fw_core.weave.layout import CHUNK_LATENTS, FRAMES_PER_LATENT

_PROMPT_CHANGE_SHARE = 0.3  # of the examples that have a past
_SHOWN_SHARE = 0.85  # how often the keyframes are made to show whoever is in the shot, as retrieval would
# How often a caption leaves out each of the vocabulary's slots. The second character is always named.
_LEFT_OUT_SHARES = torch.tensor([0.03, 0.0, 0.75, 0.75, 0.1, 0.1])


def shot_latents(scenes: Scenes, takes: Takes, first: int, count: int, opens: bool) -> Tensor:
    """Latents `first`, `first + 1`... of each take, where latent k ends at frame 4k. A shot opens on a still.

    This is the codec's encoding, worked out from only the frames and at only the size that it looks at.
    """
    last_frames = torch.arange(first, first + count) * float(FRAMES_PER_LATENT)
    first_frames = last_frames - FRAMES_PER_LATENT + 1
    if opens:
        first_frames[0] = last_frames[0]
    fields = distances(takes, torch.cat([last_frames, first_frames]), SKETCH)
    body, eyes = coverage(fields[:, :, 1:3]).unbind(2)
    pictures = paint(fields[:, :count], scenes.palette(takes)[:, None])
    bright_last, bright_first = (body * (1 - eyes)).chunk(2, 1)
    return latents_of(pictures, bright_last, bright_first)


def _stills(scenes: Scenes, casts: Tensor, rng: torch.Generator) -> Tensor:
    return shot_latents(scenes, Takes.draw(casts, rng), 0, 1, opens=True)


def _keyframe_casts(takes: Takes, keyframes: int, rng: torch.Generator) -> Tensor:
    """Draws who is in each keyframe, [keyframes, B, 2].

    Any of the scene's three may be in one, so the prompt has to say whose colour is wanted.
    """
    count = len(takes.cast)
    casts = torch.stack([draw_casts(count, rng) for _ in range(keyframes)])
    shown = torch.rand(count, generator=rng) < _SHOWN_SHARE
    for place, shape in enumerate(takes.shapes.T):
        missing = shown & (casts != shape[:, None]).all(2).all(0)
        # Put in over someone whom the shot does not need, or beside the first character.
        needed = (casts == takes.shapes[:, :1]) & (place > 0)
        preference = torch.rand(casts.shape, generator=rng) - 2 * needed - 0.8 * (casts == UNSAID)
        slot = preference.movedim(0, 1).flatten(1).argmax(1)[missing]
        casts[slot // 2, missing.nonzero()[:, 0], slot % 2] = shape[missing]
    return casts


def _negative_casts(takes: Takes, rng: torch.Generator) -> Tensor:
    """Draws casts of one whose shape is not in the shot, so that the prompt is enough to tell them from its cast."""
    absent = (torch.arange(len(SHAPES))[:, None] != takes.shapes[:, None]).all(2)
    shape = (torch.rand(absent.shape, generator=rng) + absent).argmax(1)
    return torch.stack([shape, torch.full_like(shape, UNSAID)], 1)


def demo_footage(slots: Slots, count: int, rng: torch.Generator) -> Examples:
    """The demo's `Footage`: draws `count` new scenes, with a shot and its caches from each."""
    scenes = Scenes.draw(count, rng)
    takes = Takes.draw(draw_casts(count, rng), rng, _PROMPT_CHANGE_SHARE if slots.past else 0.0)
    before = max(slots.past, 1)
    latents = shot_latents(scenes, takes, 1 - before, 1 if slots.still else before + CHUNK_LATENTS, opens=True)

    keyframes = irrelevant = latents[:, :, :0]
    if slots.keyframes:
        casts = _keyframe_casts(takes, slots.keyframes, rng)
        keyframes = torch.cat([_stills(scenes, cast, rng) for cast in casts], 2)
        others = [_stills(Scenes.draw(count, rng), _negative_casts(takes, rng), rng) for _ in range(slots.keyframes)]
        irrelevant = torch.cat(others, 2)

    colours = scenes.colour_words.gather(1, takes.shapes).where(takes.cast != UNSAID, UNSAID)
    words = torch.cat([takes.cast, colours, takes.motion[:, 1:], takes.framing[:, 1:]], 1)
    left_out = torch.rand(words.shape, generator=rng) < _LEFT_OUT_SHARES
    left_out[:, 0] &= ~takes.paired
    past, chunk = latents.tensor_split([slots.past], 2)
    return Examples(chunk, past, keyframes, irrelevant, vocabulary.embed(words.masked_fill(left_out, UNSAID)))
