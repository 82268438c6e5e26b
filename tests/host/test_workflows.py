"""The shipped API prompts, on a real server."""

import subprocess
import sys

import numpy as np
import pytest

from fw_core.media import video
from fw_core.media.pictures import open_picture
from tools.demo_probes import characters
from tools.demo_tracks import Track
from tools.graphs import shipped
from tools.paths import PACK


def film_of(server, reports):
    return list(video.read_clip(server.saved(next(report["file"] for report in reports.values() if "file" in report))))


@pytest.mark.parametrize(("name", "frames"), [("four_modes", 144), ("three_shot_film", 192), ("extend_video", 120)])
def test_each_wired_workflow_runs_as_shipped_and_keeps_its_character(server, name, frames):
    pictures = film_of(server, server.run(shipped(name)))  # `run` fails on any `node_errors`
    colours = Track.of(pictures).colours
    assert len(pictures) == frames
    assert np.abs(colours - colours[0]).mean() < 15


def test_history_holds_the_modes_the_picks_and_the_file(server):
    for _ in range(2):  # the second time, from the host's cache
        reports = server.run(shipped("four_modes"))
        assert [reports[node]["mode"] for node in "2479"] == [1, 2, 3, 4]
        picks = reports["6"]["pictures"]
        assert picks and all(pick["shot"] == 1 and 0.1 < pick["score"] < 0.5 for pick in picks)
        assert {pick["frame"] for pick in picks} <= {kept["frame"] for kept in reports["5"]["pictures"]}
        assert [used["file"] for used in reports["9"]["keyframes"]] == [pick["file"] for pick in picks]
        assert server.saved(picks[0]["file"]).is_file() and server.saved(reports["11"]["file"]).is_file()
        assert reports["11"]["cuts"] == [72]


def test_both_injected_references_appear(server):
    given = [characters(open_picture(server.input / f"filmweaver_{name}.png"))[0] for name in ("box", "cone")]
    pictures = film_of(server, server.run(shipped("concept_injection")))
    assert len(pictures) == 72
    for picture in pictures[12::24]:
        assert [found.shape for found in characters(picture)] == ["box", "cone"]
        assert all(found.error(wanted) < 20 for found, wanted in zip(characters(picture), given, strict=True))


def test_after_a_restart_nothing_is_sampled_and_the_film_is_the_same(server):
    before = film_of(server, server.run(shipped("three_shot_film")))
    server.restart()
    reports = server.run(shipped("three_shot_film"))
    assert [(reports[node]["chunks_sampled"], reports[node]["chunks_reused"]) for node in "258"] == [
        (0, 3),
        (0, 2),
        (0, 3),
    ]
    assert np.array_equal(film_of(server, reports), before)


def test_the_example_client_saves_the_film(server, tmp_path):
    client, prompt = PACK / "samples" / "queue_workflow.py", PACK / "workflows" / "api" / "concept_injection.json"
    subprocess.run([sys.executable, client, prompt, "--server", server.url, "--out", tmp_path / "film.mp4"], check=True)
    assert video.probe(tmp_path / "film.mp4")[1] == pytest.approx(3)
