"""A film's sound: each shot's under its picture, with no click at a cut."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import accumulate

import numpy as np

from fw_core.film.shot import Shot, Span
from fw_core.media.sound import fitted, samples_in
from fw_core.media.video import SAMPLE_RATE, Block
from fw_core.store.recordings import read_recording
from fw_core.store.store import Store

_FADE = SAMPLE_RATE // 200  # 5 ms on each side of a click: too short to hear as a gap
_REACH = SAMPLE_RATE // 4  # how far from a cut a shot's sound may stop early, or start late
_MIN_CLICK = 16  # of 32768
_MAX_BEND = 1.5  # of the sharpest in the sound on either side


def _has_click(sound: Block, at: int) -> bool:
    """Whether the wave bends more sharply just before sample `at` than it does in the sound on either side."""
    first = max(at - _FADE, 0)
    bends = np.abs(np.diff(sound[first : at + _FADE].astype(np.int32), 2, axis=0))
    across = np.zeros(len(bends), bool)
    across[max(at - first - 2, 0) : at - first] = True
    at_the_cut = bends[across].max(0, initial=0)
    elsewhere = bends[~across].max(0, initial=0)
    return bool((at_the_cut > _MAX_BEND * elsewhere + _MIN_CLICK).any())


def _fade_at_clicks(sound: Block, cut: int) -> None:
    """Fades out and in, in place, at a click on the cut or at either end of a silence there."""
    before = np.flatnonzero(sound[max(cut - _REACH, 0) : cut][::-1].any(1))
    after = np.flatnonzero(sound[cut : cut + _REACH].any(1))
    edges = set()  # where the sound stops before the cut, and where it starts after it
    if len(before):
        edges.add(cut - int(before[0]))
    if len(after):
        edges.add(cut + int(after[0]))
    clicking = [edge for edge in sorted(edges) if _has_click(sound, edge)]
    for edge in clicking:
        near = np.arange(max(edge - _FADE, 0), min(edge + _FADE, len(sound)))
        gain = np.sin(np.pi / 2 * (near + 0.5 - edge) / _FADE) ** 2
        sound[near] = np.rint(sound[near] * gain[:, None])


def without_clicks(blocks: Iterable[Block], cuts: Iterable[int]) -> Iterator[Block]:
    """Yields the same samples in the same places, with a brief fade at each of the `cuts` where the wave breaks."""
    pending = deque(sorted(cuts))
    margin = _REACH + _FADE
    buffer: Block = np.zeros((0, 2), np.int16)
    start = 0
    for block in blocks:
        buffer = np.concatenate([buffer, block])
        while pending and pending[0] + margin <= start + len(buffer):
            _fade_at_clicks(buffer, pending.popleft() - start)
        if (done := len(buffer) - 2 * margin) > 0:
            yield buffer[:done]
            buffer = buffer[done:]
            start += done
    for cut in pending:
        _fade_at_clicks(buffer, cut - start)
    if len(buffer):
        yield buffer


def _is_continuous(shot: Shot, following: Shot) -> bool:
    """Whether `following` starts in the same footage just where `shot` ends."""
    last = shot.chunks[-1]
    first = following.chunks[0]
    if not (last.excerpt and first.excerpt and len(shot.chunks) == 1 and shot.format.fps == following.format.fps):
        return False
    gap = first.excerpt.start - last.excerpt.start - shot.seconds
    return (last.file, last.sound) == (first.file, first.sound) and abs(gap) < 1 / SAMPLE_RATE


def _merge_continuous(placed: Sequence[Span]) -> list[Span]:
    """The spans, with footage that runs on from one shot to the next made one again, as its sound has no cut."""
    runs = [placed[0]]
    for span in placed[1:]:
        run = runs[-1]
        if _is_continuous(run.shot, span.shot):
            first, *others = span.shot.chunks
            both = replace(run.shot.chunks[0], frames=run.shot.frames + first.frames)
            shot = replace(span.shot, chunks=(both, *others), frames=run.shot.frames + span.shot.frames)
            runs[-1] = Span(shot, run.start, span.stop)
        else:
            runs.append(span)
    return runs


def soundtrack(store: Store, placed: Sequence[Span], fps: Fraction) -> Iterator[Block] | None:
    """The sound of a whole film at `fps`, or None if no shot has any."""
    if not any(span.shot.has_audio for span in placed):
        return None
    runs = _merge_continuous(placed)
    # Each shot's sound is cut where its picture is, so no error can build up along the film.
    bounds = [(samples_in(run.start, fps), samples_in(run.stop, fps)) for run in runs]
    cuts = set()
    for run, (start, stop) in zip(runs, bounds, strict=True):
        # Each chunk's sound was made apart, so it may break at a join too.
        joins = accumulate((chunk.frames for chunk in run.shot.chunks[:-1]), initial=0)
        for join in joins:
            cut = start + samples_in(join, run.shot.format.fps)
            if 0 < cut < stop:
                cuts.add(cut)
    sounds = (fitted(store.sound(run.shot), stop - start) for run, (start, stop) in zip(runs, bounds, strict=True))
    return without_clicks((block for sound in sounds for block in sound), cuts)


def recording_under(store: Store, key: str, placed: Sequence[Span], fps: Fraction) -> Iterator[Block]:
    """A stored recording, from the film's first frame to its last."""
    count = samples_in(placed[-1].stop, fps)
    return fitted(read_recording(store, key, 0, count), count)
