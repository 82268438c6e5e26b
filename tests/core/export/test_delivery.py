from fractions import Fraction
from itertools import accumulate

import av
import numpy as np
import opentimelineio as otio
import pytest
import torch
from PIL import Image

from fw_core.export.delivery import Delivery
from fw_core.export.joining import export, film_format
from fw_core.media import video
from fw_core.store.footage import as_shot, store_frames

LENGTHS = [37, 1, 2, 50, 13]


def grey_shot(store, grey, frames, fps=24, sound=None):
    return as_shot(store, store_frames(store, torch.full((frames, 32, 48, 3), grey / 255), Fraction(fps), sound))


def greys(path):
    return [round(picture.mean() / 40) for picture in video.read_clip(path)]


@pytest.mark.parametrize(("kind", "fps"), [("mp4", 16), ("webm", 24), ("prores", 25), ("mp4", Fraction(30000, 1001))])
def test_the_timeline_read_back_has_the_films_cuts_to_the_frame(store, tmp_path, kind, fps):
    tone = torch.ones(1, 8000) / 4, 8000
    shots = [grey_shot(store, 40 * n, frames, fps, tone if n == 1 else None) for n, frames in enumerate(LENGTHS, 1)]
    files = Delivery(kind, True, True).write(store, shots, film_format(shots), tmp_path / "f", tags={"workflow": "{}"})
    assert greys(files["video"]) == [n for n, frames in enumerate(LENGTHS, 1) for _ in range(frames)]
    form, seconds = video.probe(files["video"])
    assert (form.fps, seconds) == (fps, pytest.approx(float(sum(LENGTHS) / fps), abs=0.03))
    with av.open(files["video"]) as container:
        assert {key.lower(): value for key, value in container.metadata.items()}["workflow"] == "{}"
        assert container.streams.video[0].codec_context.colorspace == 1 and container.streams.audio
    edl = otio.adapters.read_from_file(str(files["edl"]), rate=float(48 if fps == 16 else fps))
    for timeline in (otio.adapters.read_from_file(str(files["otio"])), edl):
        clips = list(timeline.video_tracks()[0].find_clips())
        ends = [clip.range_in_parent().end_time_exclusive().to_seconds() * fps for clip in clips]
        assert ends == pytest.approx(list(accumulate(LENGTHS)), abs=1e-3)
        for n, (clip, frames) in enumerate(zip(clips, LENGTHS, strict=True), 1):
            assert greys(files["otio"].parent / clip.media_reference.target_url) == [n] * frames
    sheet = np.array(Image.open(files["contact_sheet"]))
    assert [sheet[100, 100 + 328 * column, 0] for column in range(4)] == [40, 80, 120, 160]


def test_a_rate_with_no_timecode_costs_only_the_edl(store, tmp_path):
    shots, delivery = [grey_shot(store, 40, 3, fps=7)], Delivery(timeline=True)
    files = delivery.write(store, shots, film_format(shots), tmp_path / "f")
    assert list(files) == ["video", "otio"] and greys(files["video"]) == [1] * 3
    assert otio.adapters.read_from_file(str(files["otio"])).duration().to_seconds() == pytest.approx(3 / 7)
    assert "no EDL, as timecode has no 7 fps" in delivery.notices(film_format(shots))[0]
    assert not delivery.notices(film_format(shots, fps=24))


def test_after_a_change_only_that_shot_is_encoded(store, tmp_path):
    first, second, third = (grey_shot(store, grey, 9) for grey in (40, 80, 120))
    export(store, [first, second], tmp_path / "a.mp4")
    store.clip_path(first.chunks[0].file).unlink()
    export(store, [third, first], tmp_path / "b.mp4")
    assert greys(tmp_path / "b.mp4") == [3] * 9 + [1] * 9
