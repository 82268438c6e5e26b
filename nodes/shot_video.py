"""A shot as the host's VIDEO, with its stored pictures exactly."""

from typing import Any

from comfy_api.latest import InputImpl, Types

from fw_core.export.joining import lossless, lossless_key
from fw_core.film.shot import Shot
from fw_core.store.store import Store

from .host import check_cancel


class ShotVideo(InputImpl.VideoFromFile):
    """A VIDEO whose file is written on first use, since that is large and most such outputs are never wired."""

    def __init__(self, store: Store, shot: Shot) -> None:
        super().__init__(str(store.path("movies", lossless_key(shot))))
        self.store = store
        self.shot = shot

    def __getattribute__(self, name: str) -> Any:
        # By the host's own list of methods, which grows from release to release.
        if not name.startswith("_") and hasattr(InputImpl.VideoFromFile, name):
            lossless(self.store, self.shot, lambda *_: check_cancel())
        return super().__getattribute__(name)

    def save_to(self, path: Any, format: Any = "auto", codec: Any = "auto", *rest: Any, **named: Any) -> Any:
        """Saves the video, by default as H.264.

        Left to choose, the host would copy the lossless stream into an MP4 that no browser plays.
        """
        codec = Types.VideoCodec.H264 if codec == "auto" else codec
        return super().save_to(path, Types.VideoContainer(format), codec, *rest, **named)
