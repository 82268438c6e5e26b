import json

import pytest
import yaml
from PIL import Image, ImageDraw

from fw_core import video
from fw_core.cli.main import main
from fw_core.script.schema import Script
from fw_core.yaml_file import read_yaml
from tests.core.test_training import short_run
from tools.paths import PACK

DEMO = PACK / "examples" / "demo.yaml"


@pytest.fixture
def run(capsys):
    def run(*arguments):
        assert main([*map(str, arguments), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


@pytest.fixture
def refusal(capsys):
    def refusal(*arguments):
        assert main(list(map(str, arguments))) == 2
        printed = capsys.readouterr()
        assert not printed.out and printed.err.count("\n") == 1
        return printed.err

    return refusal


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


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("shots:\n  - prompt: a\n  - prompt: ' '\n", "line 3, `shots.prompt`: The prompt is empty"),
        ("shots:\n  - prompt: a\n    second: 2\n", "line 3, `shots.second`: This key is unknown"),
        ("shots:\n  - prompt: a\n    prompt: b\n", "line 3: `prompt` is given twice"),
        ("shots:\n  - prompt: Close-up: a ball\n", "line 2: mapping values are not allowed here. Put text"),
        ("shots:\n  - prompt: The #2 ball bobs\n", "line 2: YAML takes `#2 ball bobs` for a comment"),
        ("shots:\n  - prompt: a\n    seconds: -1\n", "line 3, `shots.seconds`"),
        ("shots:\n\t- prompt: a\n", "Indent with spaces"),
        ("title:\u00a0a\nshots: []\n", "no-break space"),
        ("", "Its keys are title, seed, shots"),
    ],
)
def test_a_bad_script_is_one_line_that_names_the_place(refusal, tmp_path, text, message):
    (tmp_path / "bad.yaml").write_text(text, "utf-8")
    assert message in refusal("render", tmp_path / "bad.yaml", "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_missing_files_and_a_size_off_the_grid_are_refused(refusal, tmp_path):
    assert "nothing.yaml: No such file" in refusal("render", tmp_path / "nothing.yaml", "--out", tmp_path)
    assert "no model file" in refusal("render", DEMO, "--out", tmp_path, "--model", tmp_path / "nothing")
    assert "96 or 112" in refusal("render", DEMO, "--out", tmp_path, "--size", 100, 100)
    assert "cannot be read as an image" in refusal("retrieve", "a ball", DEMO)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_script_saved_on_windows_reads_as_typed(tmp_path, encoding):
    text = "title: No\r\nshots:\r\n  - prompt: \u732b 1984  # a note\r\n    seconds: 2\r\n"
    (tmp_path / "film.yaml").write_bytes(text.encode(encoding))
    assert read_yaml(tmp_path / "film.yaml", Script) == Script(title="No", shots=[{"prompt": "\u732b 1984"}])
