"""The edge types, and what is checked or converted as values cross them."""

import shutil
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from comfy_api.latest import InputImpl, io

from fw_core.errors import FilmWeaverError
from fw_core.film.footage import Footage
from fw_core.film.prompt import checked_prompt
from fw_core.store.footage import store_file, store_frames
from fw_core.store.recordings import store_waveform
from fw_core.store.store import Store

from .host import ProgressBar

Model = io.Custom("FW_MODEL")
Shot = io.Custom("FW_SHOT")
Film = io.Custom("FW_FILM")
Cast = io.Custom("FW_CAST")
Guides = io.Custom("FW_GUIDES")
ShotCache = io.Custom("FW_SHOT_CACHE")
TemporalCache = io.Custom("FW_TEMPORAL_CACHE")


def wired[Value](name: str, value: object, kind: type[Value]) -> Value:
    """The host lets an API prompt put a plain value on a custom socket."""
    if not isinstance(value, kind):
        raise FilmWeaverError(f"`{name}` holds {value!r:.40}. Wire it to an output of the same type.")
    return value


def if_wired[Value](name: str, value: object, kind: type[Value]) -> Value | None:
    """An optional input, checked as `wired` does, or None."""
    return None if value is None else wired(name, value, kind)


def checked(check: Callable[[], object]) -> bool | str:
    """A check's outcome as `validate_inputs` gives it, so that a bad value stops the queue before any sampling."""
    try:
        check()
    except FilmWeaverError as error:
        return str(error)
    return True


def prompt_check(prompt: str | None) -> bool | str:
    """Checks a typed prompt as the queue is validated."""
    return checked(lambda: prompt is None or checked_prompt(str(prompt)))  # None is a wired prompt, unknown as yet


def _stored_file(store: Store, source: str | BytesIO, trim: tuple[float, float]) -> Footage:
    if not isinstance(source, BytesIO):
        return store_file(store, Path(source), *trim)
    with TemporaryDirectory() as folder:
        path = Path(folder) / "video"
        with path.open("wb") as file:
            shutil.copyfileobj(source, file)
        return store_file(store, path, *trim)


def stored_video(store: Store, video: Any) -> Footage:
    """Stores a VIDEO: as its own file where it has one, and otherwise as its frames."""
    if isinstance(video, InputImpl.VideoFromFile):
        footage = _stored_file(store, video.get_stream_source(), video.get_active_trim_window())
        # Crop Video, in newer hosts, still gives the whole file. Only its frames are cropped.
        if video.get_dimensions() == InputImpl.VideoFromFile(video.get_stream_source()).get_dimensions():
            return footage
    parts = video.get_components()
    sound = (parts.audio["waveform"][0], int(parts.audio["sample_rate"])) if parts.audio else None
    return store_frames(store, parts.images, parts.frame_rate, sound, ProgressBar())


def stored_audio(store: Store, audio: dict[str, Any] | None) -> str | None:
    """The key of an AUDIO in the store, or None if none is wired."""
    return None if audio is None else store_waveform(store, audio["waveform"][0], int(audio["sample_rate"]))
