import json
import shutil
from fractions import Fraction

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

from fw_core.curation.cluster import group
from fw_core.curation.encode import bucket, ticks
from fw_core.curation.manifests import Part
from fw_core.curation.pipeline import shares
from tools.sample_videos import sample_video
from tools.scene_scores import pairwise_f1, random_scenes
from tools.stand_ins import Endpoint, agreeable, completion, write_demo_video


def manifest(dataset, stage):
    return next(dataset.glob(f"videos/*/{stage}.json"))


def asks_for(request, field):
    return field in request["response_format"]["json_schema"]["schema"]["properties"]


def test_with_no_endpoint_the_short_shot_is_dropped_and_a_bad_file_stops_nothing(run, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "broken.MP4").write_bytes(sample_video("bikes").read_bytes()[:900])
    result = run("curate", tmp_path / "in", sample_video("bikes"), tmp_path / "gone.mp4", "--out", tmp_path / "out")
    broken, bikes, gone = result["videos"]
    assert "damaged" in broken["error"] and "No such file" in gone["error"] and result["stage"] == "filter"
    assert bikes["cuts"] == [30, 76, 137, 187, 242]
    assert bikes["dropped"] == [{"clips": [[242, 250]], "reason": "It lasts 0.32 s, which is under 1 s."}]


def test_scenes_of_the_demo_world_are_found(run, tmp_path):
    truth = random_scenes(6, 0)
    write_demo_video(tmp_path / "film.mp4", truth, 0)
    (found,) = run("curate", tmp_path / "film.mp4", "--out", tmp_path, "--until", "cluster")["videos"]
    assert pairwise_f1(truth, found["scenes"]) >= 0.9


def test_a_scene_reaches_over_a_cutaway_but_not_past_the_window():
    def scenes(letters):
        parts = [Part(shot=n, start=n, stop=n + 1) for n in range(len(letters))]
        return group(parts, torch.eye(26)[[ord(letter) - ord("a") for letter in letters]], 0.5)

    assert scenes("abaccd") == [[0, 1, 2], [3, 4], [5]]
    assert len(scenes("abcdea")) == 6
    assert list(map(len, scenes("a" * 30))) == [15, 15]


def test_examples_have_one_description_and_keyframes_only_from_their_scenes_other_shots(curated):
    path = manifest(curated / "dataset", "encode")
    examples = json.loads(path.read_bytes())["examples"]
    assert [(example["scene"], example["latents"]) for example in examples] == [(0, 8), (0, 28), (1, 8), (1, 8)]
    assert all(example["caption"].startswith("a bright shape with eyes moves") for example in examples)
    for example, other in zip(examples, [1, 0, 3, 2], strict=True):
        assert {key for key, _ in example["shot_cache"]} == {examples[other]["key"]}
    tensors = load_file(path.parent / "examples" / f"{examples[1]['key']}.safetensors")
    assert tensors["latents"].shape == (16, 28, 4, 4) and tensors["pooled"].shape == (768,)
    assert json.loads(manifest(curated / "dataset", "validate").read_bytes())["labels"] == "model-labelled"


def test_a_second_run_asks_nothing_and_encodes_only_an_edited_caption(run, curated, tmp_path):
    dataset = shutil.copytree(curated / "dataset", tmp_path / "dataset")
    manifest(dataset, "caption").unlink()
    path = manifest(dataset, "validate")
    path.write_text(path.read_text().replace("[1] moves, at dusk.", "[1] rests, at dusk.", 1))
    with Endpoint() as endpoint:
        options = "--base", curated / "base", "--size", 32, 32, "--endpoint", endpoint.url, "--captioner", "eye"
        run("curate", curated / "film.mp4", "--out", dataset, *options)
    assert not endpoint.requests and "eyes rests" in manifest(dataset, "encode").read_text()
    assert len(list(dataset.rglob("examples/*"))) == 5


def test_each_drop_has_its_reason_and_the_report_shows_captions_as_text(run, tmp_path):
    write_demo_video(tmp_path / "film.mp4", [[25], [25, 25, 25], [25], [25]], seed=3)
    counts, verdicts, turned_down = iter([4, 1, 1, 1]), iter(["refined", "unusable", "accurate", "accurate"]), []

    def answer(request):
        if asks_for(request, "people"):
            return completion({"people": next(counts)})
        if asks_for(request, "verdict"):
            return completion({"verdict": next(verdicts), "caption": "[1] holds a <script>sign</script>."})
        if len(request["messages"][0]["content"]) > 5:  # the scene of three shots
            wrong = completion({"characters": ["a ball"], "captions": ["[2] rolls by."] * 3})
            return agreeable(request) if len(request["messages"]) > 1 else wrong
        turned_down.append(request)
        return [completion(None, refusal="No."), (413, {}), agreeable(request)][len(turned_down) - 1]

    with Endpoint(answer) as endpoint:
        options = "--endpoint", endpoint.url, "--captioner", "eye", "--requests", 1, "--until", "validate"
        first, second = (run("curate", tmp_path / "film.mp4", "--out", tmp_path, *options) for _ in range(2))
    reasons = " ".join(lost["reason"] for lost in first["videos"][0]["dropped"])
    assert all(part in reasons for part in ("4 people", "refused: No.", "answered 413", "only titles"))
    assert [(result["unfinished"], len(result["videos"][0]["scenes"])) for result in (first, second)] == [
        (True, 1),
        (False, 2),
    ]
    page = (tmp_path / "report.html").read_text()
    assert "eyes holds a &lt;script&gt;" in page and "<script>" not in page and "model-labelled, by eye" in page


def test_captioning_with_no_endpoint_is_refused_at_once(refusal, tmp_path):
    assert "--endpoint" in refusal("curate", sample_video("bikes"), "--out", tmp_path / "out", "--until", "caption")
    assert not (tmp_path / "out").exists()


@given(st.sampled_from([10, 24, 25, 48, 60, Fraction(30000, 1001)]), st.integers(0, 10**5), st.integers(60, 300))
def test_an_examples_frames_all_lie_inside_its_shot(fps, start, length):
    found = ticks(Part(shot=0, start=start, stop=start + length), Fraction(fps))
    shown = [(tick + Fraction(1, 2)) / 24 * fps for tick in (found[0], found[-1])]
    assert start < shown[0] and shown[1] < start + length
    assert len(found) % 4 == 1 and len(found) >= length * 24 / fps - 5


@pytest.mark.parametrize(
    ("size", "expected"),
    [((3840, 2160), (960, 544)), ((1080, 1920), (544, 960)), ((1920, 804), (1120, 464)), ((640, 480), (592, 448))],
)
def test_a_bucket_keeps_the_shape_and_does_not_blow_small_footage_up(size, expected):
    assert bucket(*size, (960, 544)) == expected


@given(st.lists(st.integers(0, 1000), min_size=1), st.integers(1, 5))
def test_no_process_has_more_than_one_video_over_its_share(sizes, count):
    takers = shares(sizes, count)
    loads = [sum(size + 1 for size, taker in zip(sizes, takers, strict=True) if taker == n) for n in range(count)]
    assert max(loads) - min(loads) <= max(sizes) + 1
