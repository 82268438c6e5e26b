"""The user's own footage at the head of a shot, which no model may redraw."""

from fw_core.film.shot import Format, Shot
from fw_core.store.footage import from_pictures


def footage_frames(shot: Shot) -> int:
    """How many of the shot's first frames are footage."""
    stops = [span.stop for chunk, span in zip(shot.chunks, shot.spans, strict=True) if chunk.is_footage]
    return min(max(stops, default=0), shot.frames)


def is_all_footage(shot: Shot) -> bool:
    return footage_frames(shot) == shot.frames


def footage_in(shot: Shot, video_format: Format) -> Shot:
    """The footage at the shot's head, read from its own file in another format. It may have no frames."""
    return from_pictures(shot.as_far_as(footage_frames(shot)), video_format)
