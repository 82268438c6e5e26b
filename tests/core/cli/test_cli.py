import json
from pathlib import Path

import yaml
from PIL import Image, ImageDraw

from fw_core.media import video
from fw_core.store.saved import chosen_manifest, read_manifest
from tests.core.training.test_training import short_run
from tools.paths import PACK

DEMO = PACK / "samples" / "demo.yaml"


def test_render_makes_the_demo_film_and_then_samples_only_what_changed(run, tmp_path):
    first = run("render", DEMO, "--out", tmp_path)
    assert [first[key] for key in ("shots", "frames", "chunks_sampled", "chunks_reused")] == [3, 192, 8, 0]
    assert len(list(video.read_clip(tmp_path / first["video"]))) == 192
    edited = yaml.safe_load(DEMO.read_text()) | {"title": "../CON"}
    edited["shots"][2]["prompt"] = "Wide shot. The ball bobs."
    (tmp_path / "edited.yaml").write_text(yaml.dump(edited))
    second = run("render", tmp_path / "edited.yaml", "--out", tmp_path)
    assert (second["chunks_sampled"], second["chunks_reused"]) == (3, 5)
    assert second["video"] == str(tmp_path / "film-con.mp4")


def test_train_makes_a_model_that_render_takes(run, tmp_path):
    (tmp_path / "train.yaml").write_text(yaml.dump(short_run(tmp_path / "run").model_dump(mode="json")))
    trained = run("train", tmp_path / "train.yaml")
    (tmp_path / "film.yaml").write_text("shots: [{prompt: A ball., seconds: 0.5}]")
    assert trained["steps"] == 6
    assert run("render", tmp_path / "film.yaml", "--out", tmp_path, "--model", trained["checkpoint"])["frames"] == 12


def test_retrieve_names_the_images_that_the_prompt_calls_for(run, tmp_path):
    paths = [tmp_path / f"{colour}.png" for colour in ("green", "red", "yellow", "blue")]
    for path in paths:
        image = Image.new("RGB", (200, 200), "white")
        ImageDraw.Draw(image).ellipse((30, 30, 170, 170), path.stem)
        image.save(path)
    assert set(run("retrieve", "A red circle. A blue circle.", *paths, "-k", 2)["picked"]) == set(map(str, paths[1::2]))
    assert run("retrieve", "A blue circle.", *paths, "--strategy", "top_k")["picked"][0] == str(paths[3])


def test_a_bad_script_is_one_line_that_names_the_place(refusal, tmp_path):
    (tmp_path / "bad.yaml").write_text("shots:\n  - prompt: a\n    second: 2\n")
    assert "bad.yaml, line 3" in refusal("render", tmp_path / "bad.yaml", "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_plan_shows_the_reading_and_what_is_rendered_and_pruning_keeps_the_film(run, tmp_path):
    script, options = tmp_path / "film.txt", ("--out", tmp_path, "--seconds", 0.5, "--size", 32, 32)
    script.write_text("A ball.\n---\nThe ball bobs.\n---\nThe ball paces.")
    made = run("render", script, *options, "--stop-after", 2, "--timeline", "--contact-sheet", "--format", "prores")
    assert [Path(made[key]).suffix for key in ("video", "otio", "edl")] == [".mov", ".otio", ".edl"]
    assert Image.open(made["contact_sheet"]).width > 640
    (film,) = run("plan", script, *options)["films"]
    assert [shot["state"] for shot in film["shots"]] == ["rendered", "rendered", "to sample"]
    assert film["shots"][1]["beats"] == [{"prompt": "The ball bobs.", "seconds": 0.5, "starts_at": 0, "cast": []}]
    pruned = run("store", tmp_path, "--prune", 0)
    assert pruned["removed"] > 0 and pruned["total"] == pruned["kept"] > 0
    assert [run("render", script, *options)[key] for key in ("chunks_reused", "chunks_sampled")] == [2, 0]


def test_each_film_of_a_script_gets_its_own_video(run, tmp_path):
    (tmp_path / "two.jsonl").write_text('{"prompts": ["A ball."]}\n{"prompts": ["A box."]}\n')
    made = run("render", tmp_path / "two.jsonl", "--out", tmp_path, "--seconds", 0.25, "--size", 32, 32)
    assert [Path(film["video"]).name for film in made["films"]] == ["film-01-two.mp4", "film-02-two.mp4"]


def test_missing_files_and_a_size_off_the_grid_are_refused(refusal, tmp_path):
    assert "nothing.yaml: No such file" in refusal("render", tmp_path / "nothing.yaml", "--out", tmp_path)
    assert "no model file" in refusal("render", DEMO, "--out", tmp_path, "--model", tmp_path / "nothing")
    assert "96 or 112" in refusal("render", DEMO, "--out", tmp_path, "--size", 100, 100)
    assert "cannot be read as an image" in refusal("retrieve", "a ball", DEMO)


def test_a_script_in_the_out_folder_is_never_saved_over_or_taken_for_a_film(run, tmp_path):
    script, text = tmp_path / "film-rain.json", '{"title": "Rain", "shots": ["A ball."]}'
    script.write_text(text)
    run("render", script, "--out", tmp_path, "--seconds", 0.25, "--size", 32, 32)
    assert script.read_text() == text and run("store", tmp_path)["kept"] > 0


def test_each_title_keeps_its_own_film(run, tmp_path):
    def video_of(title):
        (tmp_path / "film.json").write_text(json.dumps({"title": title, "shots": ["A ball."]}))
        return run("render", tmp_path / "film.json", "--out", tmp_path, "--seconds", 0.1, "--size", 16, 16)["video"]

    titles = [
        "a" * 60 + "1",
        "a" * 60 + "2",
        "\u0926\u093f\u0932",
        "\u0926\u093e\u0932",
        "C",
        "C++",
        "c",
        "\U0001f3ac",
        "?",
    ]
    videos = list(map(video_of, titles))
    assert len({name.lower() for name in videos}) == len(titles) and video_of("C++") == videos[5]


def test_stopping_early_leaves_the_finished_film(run, tmp_path):
    (tmp_path / "film.txt").write_text("A ball.\n---\nThe ball bobs.")
    arguments = "render", tmp_path / "film.txt", "--out", tmp_path, "--seconds", 0.25, "--size", 32, 32
    whole, part = run(*arguments), run(*arguments, "--stop-after", 1)
    assert [len(list(video.read_clip(Path(made["video"])))) for made in (whole, part)] == [12, 6]
    assert len(read_manifest(chosen_manifest(tmp_path)).film.shots) == 2
