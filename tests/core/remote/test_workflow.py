"""Reading a user's workflow, and the options that go with it. tests/host/test_servers.py runs them."""

import json

import pytest

from fw_core.remote.server import Server
from fw_core.remote.tasks import Task
from fw_core.remote.workflow import SENDER, Workflow
from tools.graphs import Graph, shipped
from tools.paths import PACK

SCRIPT = PACK / "samples" / "demo.yaml"


def read(tmp_path, data, encoding="utf-8"):
    (tmp_path / "mine.json").write_text(json.dumps(data), encoding)
    return Workflow.read(tmp_path / "mine.json")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_it_reads_the_same_however_it_was_saved_or_wrapped(tmp_path, encoding):
    assert read(tmp_path, {"prompt": shipped("vace"), "client_id": "a"}, encoding) == read(tmp_path, shipped("vace"))


def test_the_film_is_the_farthest_that_is_exported_and_side_branches_are_left_out(tmp_path):
    graph = Graph()
    drafts = graph.add("FWRenderScript", model=graph.demo(), script="")
    graph.add("FWExportFilm", film=drafts)
    refined = graph.add("FWFinishFilm", film=drafts)
    off = graph.add("FWFinishFilm", film=refined, finish=False)
    upscaled = graph.add("FWFinishFilm", film=off)
    last = graph.add("FWFinishFilm", film=graph.add("FWAppendShot", film=upscaled))
    song = graph.add("LoadAudio")
    graph.add("FWExportFilm", film=last, soundtrack=song, width=100)
    graph.add("FWExportFilm", film=graph.add("FWLoadFilm"))
    workflow = read(tmp_path, graph)
    prompt = workflow.prompt(Task(kind="film", id="1"))
    assert prompt[SENDER]["inputs"] == {"film": last, "soundtrack": song, "width": 100}
    assert not {"FWExportFilm", "FWLoadFilm", "FWRenderScript"} & {node["class_type"] for node in prompt.values()}
    assert workflow.shot_finishers == [refined[0], upscaled[0]]  # the last one's film has more than the shot


@pytest.mark.parametrize("typed", ["127.0.0.1:8188", " http://127.0.0.1:8188/ ", "http://127.0.0.1:8188/#a1-b2"])
def test_an_address_may_be_typed_or_copied_from_the_browser(typed):
    assert Server.at(typed) == Server.at("http://127.0.0.1:8188")


def test_a_password_is_never_shown():
    assert str(Server.at("https://me:secret@127.0.0.1:9/comfy/")) == "https://127.0.0.1:9/comfy"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--workflow", PACK / "workflows" / "vace.json"], "for the page, and not for the API"),
        (["--workflow", PACK / "workflows" / "api" / "four_modes.json"], "has 0 FW Render Script nodes"),
        (["--workflow", SCRIPT], "line 1: it is not JSON"),
        (["--workflow", PACK / "workflows" / "api" / "script_to_film.json", "--finish"], "has no FW Finish Film"),
        (["--workflow", PACK / "workflows" / "api" / "vace.json", "--server", "ftp://a"], "not an address"),
        (["--workflow", "any.json", "--size", 64, 64], "--size does nothing with --workflow"),
        (["--server", "127.0.0.1:8188"], "--server needs --workflow"),
    ],
)
def test_a_mistake_is_named_before_any_server_is_asked(refusal, tmp_path, options, message):
    assert message in refusal("render", SCRIPT, "--out", tmp_path, *options)
