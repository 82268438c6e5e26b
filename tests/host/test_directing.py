"""Scripts, saved films, footage and editor export, on a real server."""

import json
import shutil
from importlib import import_module
from types import SimpleNamespace
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import av
import pytest
from PIL import Image

from samples.queue_workflow import QueueError
from tools.graphs import Graph, shipped

SHOTS = "seconds: 0.5\ncast: {{a: {member}}}\nshots:\n  - '@a circles {mark}.'\n  - '@a bobs {mark}.'\n"


def scripted(server, script, **inputs):
    graph = Graph()
    inputs = {name: value(graph) if callable(value) else value for name, value in inputs.items()}
    node = graph.add("FWRenderScript", model=graph.demo(), script=script, **inputs)[0]
    return server.run(graph)[node]


def states(report):
    return [(card["state"], card.get("why")) for card in report["storyboard"]]


def post(server, route, body, kind="application/json"):
    with urlopen(
        Request(f"{server.url}/filmweaver/{route}", json.dumps(body).encode(), {"Content-Type": kind})
    ) as reply:
        return json.load(reply)


def test_takes_and_locks_are_set_through_the_api_and_a_lock_survives_pruning(server):
    script = SHOTS.format(member="a ball", mark="api")
    first = scripted(server, script)["storyboard"]
    assert first[1]["drew_on"][0]["shot"] == 1 and server.saved(first[1]["clip"]).is_file()
    retaken = scripted(server, script, storyboard='{"1": {"take": 2}}')
    assert states(retaken) == [("sampled", "take 2"), ("sampled", "keyframe from shot 1 changed")]
    assert list(retaken["storyboard"][0]["takes"]) == ["1", "2"]
    post(server, "lock", {"result": first[1]["result"]})
    assert post(server, "prune", {"days": 0, "remove": True})["unused"] > 0
    choices = {"1": {"take": 3}, first[1]["id"]: {"lock": first[1]["result"]}, "gone": {"take": 2}}
    locked = scripted(server, script, storyboard=json.dumps(choices))
    assert [state for state, _ in states(locked)] == ["sampled", "stale"] and "no shot gone" in locked["notices"][0]
    assert locked["storyboard"][1]["clip"] == first[1]["clip"]


@pytest.mark.parametrize(("route", "body", "kind"), [("lock", {"result": "../x"}, None), ("prune", {}, "text/plain")])
def test_a_bad_request_is_refused(server, route, body, kind):
    with pytest.raises(HTTPError, match=r"400|415"):
        post(server, route, body, kind or "application/json")


def test_a_references_bytes_are_watched_under_the_same_name(server):
    script = SHOTS.format(member="{description: a box, images: cast/box.png}", mark="file")
    (server.input / "cast").mkdir()
    for colour, why in (("red", "new shot"), ("blue", "a reference image changed")):
        Image.new("RGB", (9, 9), colour).save(server.input / "cast" / "box.png")
        assert states(scripted(server, script))[0] == ("sampled", why)


def test_wired_images_go_to_the_cast_in_order_or_where_the_script_names_them(server):
    script = "seconds: 0.25\ncast: {a: a ball}\nshots: [{prompt: '@a bobs.', image: image1}]"
    images = {"images.image0": lambda graph: graph.image(count=2), "images.image1": lambda graph: graph.image(0xFF)}
    (card,) = scripted(server, script, **images)["storyboard"]
    assert (card["beats"][0]["mode"], card["drew_on"][0]["purpose"], card["seconds"]) == (4, "a", 6 / 24)


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("shots: [{prompt: a, image: ../server.log}]", "no file ../server.log in ComfyUI's input folder"),
        ("shots: [{prompt: a, image: image0}]", "nothing is wired to it"),
        ("cast: {keeper: a man}\nshots: [a, '@keper']", r"line 2.*Did you mean @keeper"),
    ],
)
def test_a_bad_script_says_what_to_change(server, script, message):
    with pytest.raises(QueueError, match=message):
        scripted(server, script)


def test_a_saved_film_is_moved_then_extended_and_added_to_with_no_store(server):
    graph = Graph()
    film = graph.add("FWRenderScript", model=graph.demo(), script=SHOTS.format(member="a cone", mark="saved"))
    node = graph.add("FWSaveFilm", film=film, name="a/b \u732b")[0]
    saved = server.run(graph)[node]
    assert (saved["name"], saved["version"]) == ("a_b \u732b", 1) and saved["store_bytes"] > 0
    home = server.output / "filmweaver"
    (home / "films" / saved["name"]).rename(home / "films" / "moved")
    shutil.rmtree(home / "store")

    graph = Graph()
    model, film = graph.demo(), graph.add("FWLoadFilm", name="moved")
    longer = graph.sample(model, "A cone paces.", 1, after=graph.add("FWPickShot", film=film, number=1))
    film = graph.add("FWAppendShot", shot=longer, film=film, replace=1)
    film = graph.add("FWRenderScript", model=model, film=film, script="The cone hops.", seconds=0.5)
    node = graph.add("FWExportFilm", film=film, format="mp4", timeline=True, contact_sheet=True)[0]
    reports = server.run(graph)
    assert [state for state, _ in states(reports[film[0]])] == ["wired", "wired", "sampled"]
    assert reports[node]["cuts"] == [36, 48]
    assert all(server.saved(reports[node][name]).is_file() for name in ("otio", "edl", "contact_sheet"))
    with av.open(server.saved(reports[node]["file"])) as container:
        assert json.loads(container.metadata["prompt"])[node]["inputs"]["timeline"] is True


def test_the_shipped_footage_is_split_at_its_cut_and_drawn_on(server):
    reports = server.run(shipped("continue_footage"))
    assert reports["3"]["cuts"] == [36] and reports["5"]["cuts"] == [36, 72, 120]
    assert reports["4"]["storyboard"][2]["drew_on"][0]["shot"] == 1


@pytest.mark.parametrize("disabled", [False, True])
def test_the_workflow_travels_unless_the_host_disables_metadata(host, monkeypatch, disabled):
    export = import_module(host.module("demo").__package__.removesuffix("backbones") + "export")
    monkeypatch.setattr(export.args, "disable_metadata", disabled)
    tags = export._tags(SimpleNamespace(prompt={"1": {}}, extra_pnginfo={"workflow": {"nodes": []}}))
    assert tags == ({} if disabled else {"workflow": '{"nodes": []}', "prompt": '{"1": {}}'})
