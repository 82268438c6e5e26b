"""The keys of the encoded copies of a shot, which play in a browser and are joined into films."""

from dataclasses import astuple

from fw_core.film.shot import Format, Shot
from fw_core.media import video
from fw_core.store.digest import digest


def segment_key(shot: Shot, video_format: Format, count: int, kind: str, skip: int) -> str:
    """The key of a shot from frame `skip`, encoded as `count` frames of a `kind` of file."""
    encoding = video.DELIVERY[kind]
    return digest(astuple(encoding), [chunk.clip for chunk in shot.chunks], shot.frames, skip, str(video_format), count)


def preview_keys(shot: Shot, start: int = 0) -> tuple[str, str]:
    """The keys of a shot's preview from frame `start`: its picture alone, and with its sound."""
    picture = segment_key(shot, shot.format.with_even_sides(), shot.frames - start, "mp4", start)
    return picture, digest(picture, [chunk.sound for chunk in shot.chunks])
