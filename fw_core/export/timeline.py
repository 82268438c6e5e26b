"""A film for an editor: a clip for each shot, with an OpenTimelineIO timeline and a CMX 3600 EDL that name them."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any

from fw_core.export.joining import spans, write_spans
from fw_core.export.soundtrack import recording_under, soundtrack
from fw_core.extras import require
from fw_core.film.shot import Format, Shot, Span
from fw_core.media import sound
from fw_core.media.sound import parted, samples_in
from fw_core.progress import Progress, reported, silent
from fw_core.store.files import atomic
from fw_core.store.store import SUFFIXES, Store

_TIMECODE_RATES = sorted([*map(Fraction, (24, 25, 30, 48, 50, 60)), *(Fraction(n * 1000, 1001) for n in (24, 30, 60))])


def require_timeline() -> None:
    """Refuses to go on without OpenTimelineIO and its EDL adapter, and says how to install them."""
    require("A timeline", opentimelineio="opentimelineio", otio_cmx3600_adapter="otio-cmx3600-adapter")


def edl_rate(fps: Fraction) -> Fraction | None:
    """The rate of a film's EDL, or None if it can have none.

    Timecode has only a few rates. A film at another is listed at a multiple, where every cut is still on a frame.
    """
    return next((rate for rate in _TIMECODE_RATES if rate % fps == 0), None)


def _handle(span: Span, fps: Fraction) -> int:
    """The frames that were sampled past a shot's out-point, for an editor to trim into. A retimed shot has none."""
    shot = span.shot
    is_retimed = shot.format.fps != fps or shot.frames != span.stop - span.start
    return 0 if is_retimed else shot.stored_frames - shot.frames


def _timeline(clips: dict[Path, Span], fps: Fraction, rate: Fraction, has_sound: bool, recording: Path | None) -> Any:
    """An OTIO timeline of clips that were written at `fps`, with its times counted at `rate`.

    A `recording` has a track of its own, and the clips' sound is then switched off.
    """
    from opentimelineio import opentime, schema

    def first(frames: int) -> Any:
        duration = opentime.RationalTime(float(frames * rate / fps), float(rate))
        return opentime.TimeRange(opentime.RationalTime(0.0, float(rate)), duration)

    timeline = schema.Timeline("FilmWeaver")
    kinds = [schema.TrackKind.Video, schema.TrackKind.Audio] if has_sound else [schema.TrackKind.Video]
    for kind in kinds:
        track = schema.Track(kind, kind=kind)
        track.enabled = kind == schema.TrackKind.Video or recording is None
        for path, span in clips.items():
            frames = span.stop - span.start
            prompts = list(dict.fromkeys(chunk.prompt for chunk in span.shot.chunks if chunk.prompt))
            # An EDL is lines of text, so users' words go only into metadata, which it leaves out.
            metadata = {"filmweaver": {"prompts": prompts}, "cmx_3600": {"reel": "AX"}}
            media = schema.ExternalReference(path.name, first(frames + _handle(span, fps)))
            track.append(schema.Clip(path.name, media, first(frames), metadata))
        timeline.tracks.append(track)
    if recording:
        whole = first(max(span.stop for span in clips.values()))
        track = schema.Track("Soundtrack", kind=schema.TrackKind.Audio)
        track.append(schema.Clip(recording.name, schema.ExternalReference(recording.name, whole), whole))
        timeline.tracks.append(track)
    return timeline


def write_timeline(
    store: Store,
    shots: Sequence[Shot],
    video_format: Format,
    folder: Path,
    kind: str,
    progress: Progress = silent,
    track: str | None = None,
) -> dict[str, Path]:
    """Writes the clips and their timelines into `folder`. Gives the paths of `otio` and, if the rate allows, `edl`.

    The timelines name the clips beside them, so the folder can be moved.
    """
    require_timeline()
    from opentimelineio import adapters

    placed = spans(shots, video_format)
    clips = {
        folder / f"shot_{n:03}{SUFFIXES[kind]}": span for n, span in enumerate(placed, 1) if span.stop > span.start
    }
    # The clips share out the film's own sound, so that they sound like the film when they are played in order.
    blocks = soundtrack(store, placed, video_format.fps)
    sounds = parted(blocks or (), [samples_in(span.stop, video_format.fps) for span in clips.values()])
    for (path, span), part in zip(reported(clips.items(), len(clips), progress), sounds, strict=True):
        handle = _handle(span, video_format.fps)
        longer = replace(span.shot, frames=span.shot.frames + handle)
        with_handle = chain(part, store.sound(longer, samples_in(span.shot.frames, longer.format.fps)))
        write_spans(
            store, [span], with_handle if span.shot.has_audio else None, video_format, path, kind, handle=handle
        )
    recording = folder / "soundtrack.wav" if track else None
    if track and recording:
        with atomic(recording) as draft:
            sound.write(draft, recording_under(store, track, placed, video_format.fps))

    def write_list(path: Path, adapter: str, rate: Fraction) -> Path:
        timeline = _timeline(clips, video_format.fps, rate, blocks is not None, recording)
        with atomic(path) as draft:
            draft.write_text(adapters.write_to_string(timeline, adapter), "utf-8")
        return path

    paths = {"otio": write_list(folder / "film.otio", "otio_json", video_format.fps)}
    if rate := edl_rate(video_format.fps):
        paths["edl"] = write_list(folder / f"film_{float(rate):.5g}fps.edl", "cmx_3600", rate)
    return paths
