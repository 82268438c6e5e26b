"""Finding where a video's shots start, with PySceneDetect."""

from collections import deque
from collections.abc import Iterable
from fractions import Fraction
from importlib.util import find_spec

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fw_core.extras import require
from fw_core.media.pictures import Picture

VERSION = 2
SIDE = 256  # PySceneDetect's thresholds are for frames shrunk to about this
_SHORTEST_SECONDS = 0.2  # anything briefer is a flash
_MIN_CHANGE = 4.0  # its default, 15, misses a cut that keeps the background; `_SAME_VIEW` makes this safe
_SAME_VIEW = 0.8  # correlation between two frames' edges


def require_splitter() -> None:
    """Refuses to go on without PySceneDetect, and says how to install it."""
    # OpenCV's wheels share one folder, so a second one beside the host's would break both.
    package = "--no-deps scenedetect-headless click platformdirs" if find_spec("cv2") else "scenedetect-headless"
    require("Finding cuts", scenedetect=package)


def _edges(picture: Picture) -> NDArray[np.float64]:
    """A picture's edges as a vector of length 1, without lines that cross the whole frame, as a letterbox's do."""
    fine = np.hypot(*np.gradient(np.pad(picture.mean(2), 1, "edge")))
    edges = np.array(Image.fromarray(fine.astype(np.float32)).reduce(3), np.float64)  # so that a slight move is none
    for axis in (0, 1):
        edges -= edges.mean(axis, keepdims=True)
    return np.asarray(edges.ravel() / (np.linalg.norm(edges) + 1e-6))


def shot_bounds(pictures: Iterable[Picture], fps: Fraction) -> list[int]:
    """Finds the cuts. Gives 0, the first frame after each hard cut or fade through black, and the number of frames."""
    require_splitter()
    from scenedetect import AdaptiveDetector, FrameTimecode, ThresholdDetector

    shortest = max(round(_SHORTEST_SECONDS * fps), 1)
    cut_detector = AdaptiveDetector(min_scene_len=shortest, min_content_val=_MIN_CHANGE)
    fade_detector = ThresholdDetector(min_scene_len=shortest)
    cuts: list[int] = []
    fades: list[int] = []
    dark_frames: set[int] = set()
    recent: deque[Picture] = deque(
        maxlen=cut_detector.event_buffer_length + 2
    )  # from the frame before a cut that it reports
    count = 0
    for count, picture in enumerate(pictures, 1):
        timecode = FrameTimecode(count - 1, fps)
        bgr = picture[..., ::-1].copy()
        recent.append(picture)
        for cut in cut_detector.process_frame(timecode, bgr):
            if _edges(recent[0]) @ _edges(recent[1]) < _SAME_VIEW:  # or else only the light changed
                cuts.append(cut.frame_num)
        fades += [fade.frame_num for fade in fade_detector.process_frame(timecode, bgr)]
        if fade_detector.last_fade["type"] == "out":
            dark_frames.add(count - 1)
    # Hue is noise in the dark, so a fade's two ends look like hard cuts too. Black that opens a video is no shot.
    cuts = [cut for cut in cuts if dark_frames.isdisjoint(range(cut - shortest, cut + shortest))]
    fades = [fade for fade in fades if not dark_frames.issuperset(range(fade))]
    return [0, *sorted({*cuts, *fades}), count]
