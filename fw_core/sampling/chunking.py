"""Dividing a request among chunks: their lengths, and which lines and guides go with each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, count

from fw_core.errors import FilmWeaverError
from fw_core.film.guides import PictureGuide
from fw_core.film.prompt import Line, Prompt
from fw_core.sampling.backbone import Backbone
from fw_core.sampling.request import Request


def _covering(
    backbone: Backbone, past_frames: int, end: int, references: int, shorter_by: int, limit: float
) -> list[int]:
    """Chunks that reach `end`, each `shorter_by` less than the longest. It gives up once there are over `limit`."""
    description = backbone.description
    trained = description.trained_frames
    slack = trained[-1] - trained[0] if trained else 0
    lengths: list[int] = []
    while past_frames < end and len(lengths) <= limit:
        options = backbone.chunk_frames(past_frames, references)
        allowed = [frames for frames in options if frames >= options[-1] - slack]
        wanted = max(options[-1] - shorter_by, allowed[0])
        if past_frames + wanted >= end:
            return [*lengths, next(frames for frames in allowed if past_frames + frames >= end)]
        lengths.append(wanted)
        past_frames += wanted - description.blurred_tail
    return lengths


def _evenly(backbone: Backbone, past_frames: int, end: int, references: int) -> list[int]:
    """The fewest chunks that reach `end`, each as short as that allows."""
    lengths = _covering(backbone, past_frames, end, references, 0, float("inf"))
    trained = backbone.description.trained_frames
    if trained is None or len(lengths) < 2:
        return lengths
    for shorter_by in count(trained.step, trained.step):
        shorter = _covering(backbone, past_frames, end, references, shorter_by, len(lengths))
        if len(shorter) > len(lengths) or shorter == lengths:
            break
        lengths = shorter
    return lengths


def chunk_lengths(
    backbone: Backbone, past_frames: int, end: int, references: int, end_on_chunk_boundary: bool = False
) -> list[int]:
    """The new frames to sample in each chunk that takes a shot from `past_frames` to `end`.

    The last may pass `end`. Each of the others loses the backbone's blurred tail. With `end_on_chunk_boundary` so does
    the last: there is then at least one, and they stop as near to `end` as the backbone's grid allows.
    """
    if not end_on_chunk_boundary:
        return _evenly(backbone, past_frames, end, references)
    tail = backbone.description.blurred_tail
    lengths = _evenly(backbone, past_frames, end + tail, references)[:-1]
    past_frames += sum(frames - tail for frames in lengths)
    options = [frames for frames in backbone.chunk_frames(past_frames, references) if frames > tail]
    left = end - past_frames
    if lengths and 2 * left <= options[0] - tail:
        return lengths
    return [*lengths, min(options, key=lambda frames: abs(frames - tail - left))]


@dataclass(frozen=True)
class PlannedChunk:
    """A chunk's request, the frames to sample, and how many of those are kept in the shot."""

    request: Request
    frames: int
    kept: int


def _shared_out(lines: Sequence[Line], spans: Sequence[int]) -> list[tuple[Line, ...]]:
    """The lines of each span of frames. A line goes where its middle falls, if all are spoken at one pace."""
    stops = list(accumulate(spans))
    total = sum(len(line.words) for line in lines)
    shares: list[list[Line]] = [[] for _ in spans]
    spoken = 0
    for line in lines:
        middle = (spoken + len(line.words) / 2) / total * stops[-1]
        shares[next(index for index, stop in enumerate(stops) if middle <= stop)].append(line)
        spoken += len(line.words)
    return [tuple(share) for share in shares]


def _with_timed_guides(backbone: Backbone, request: Request, new: range) -> Request:
    """The request with a time on its end image. Each picture must fall on a frame that is `new`."""
    fps = backbone.description.format.fps
    guides = []
    for guide in request.guides:
        if isinstance(guide, PictureGuide):
            frame = new.stop - 1 if guide.second is None else round(guide.second * fps)
            if frame not in new:
                raise FilmWeaverError(
                    f"A picture guide is at {float(frame / fps):.2f} s, but the frames to sample are those after "
                    f"{float(new.start / fps):.2f} s and before {float(new.stop / fps):.2f} s. Move it, or add seconds."
                )
            guide = replace(guide, second=float(frame / fps), is_end=guide.second is None)
        guides.append(guide)
    times = [guide.second for guide in guides if isinstance(guide, PictureGuide)]
    if len(set(times)) < len(times):
        raise FilmWeaverError("Two picture guides fall on the same frame. Move or remove one.")
    return replace(request, guides=tuple(guides))


def planned_chunks(backbone: Backbone, request: Request, past_frames: int, end: int) -> list[PlannedChunk]:
    """The chunks of a fitted request, for a shot that has stored `past_frames` and is to reach `end`."""
    description = backbone.description
    lengths = chunk_lengths(backbone, past_frames, end, len(request.references), request.end_on_chunk_boundary)
    kept = [frames - description.blurred_tail for frames in lengths]
    if lengths and not request.end_on_chunk_boundary:
        kept[-1] = lengths[-1]
    stop = past_frames + sum(kept) if request.end_on_chunk_boundary else end
    request = _with_timed_guides(backbone, request, range(past_frames, stop))
    prompt = Prompt.of(request.prompt)
    if not lengths:
        if prompt.lines:
            raise FilmWeaverError(
                "These frames have been sampled already, so no line can be said in them. Add seconds."
            )
        return []
    delivered = [*kept[:-1], stop - past_frames - sum(kept[:-1])]
    chunks = []
    for index, lines in enumerate(_shared_out(prompt.lines, delivered)):
        is_last = index == len(lengths) - 1
        within = float(delivered[index] / description.format.fps) if lines and is_last else 0.0
        own = replace(request, prompt=replace(prompt, lines=lines, speech_seconds=within))
        chunks.append(PlannedChunk(own, lengths[index], kept[index]))
    return chunks
