"""FW Cast Member, in wired graphs and with scripts, on a real server."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

from fw_core.media import video
from fw_core.retrieval.clip import DEFAULT_CLIP
from samples.queue_workflow import QueueError
from tools.demo_probes import characters
from tools.graphs import Graph


def member(graph, name, description="", **inputs):
    return graph.add("FWCastMember", name=name, description=description, kind="character", **inputs)


def portrait(server, graph, ground, colour=(60, 250, 90)):
    """Load Image, on a ball in front of a plain or clear ground."""
    image = Image.new("RGBA", (96, 96), ground)
    ImageDraw.Draw(image).ellipse((24, 30, 72, 78), colour)
    image.save(server.input / (name := f"ball {ground}.png"))
    return graph.add("LoadImage", image=name)


@pytest.mark.parametrize("ground", [(255, 255, 255, 255), (200, 200, 200, 255), (250, 120, 220, 255), (9, 9, 9, 255)])
def test_the_demo_takes_a_members_colour_from_any_plain_ground(server, ground):
    graph = Graph()
    cast = member(graph, "pip", "a ball", images=portrait(server, graph, ground))
    shot = graph.sample(graph.demo(steps=20, size=128), "Close-up. @pip bobs.", shot_cache=graph.references(cast=cast))
    node = graph.add("FWExportFilm", film=graph.add("FWAppendShot", shot=shot), format="mp4")[0]
    reports = server.run(graph)
    (ball,) = characters(list(video.read_clip(server.saved(reports[node]["file"])))[12])
    assert np.abs(np.array(ball.colour) - (60, 250, 90)).mean() < 25
    assert reports[shot[0]]["sent"][0]["prompt"] == "Close-up. a ball bobs."


def test_a_clear_ground_is_cut_away_and_the_node_shows_what_is_left(server):
    graph = Graph()
    image = portrait(server, graph, (255, 0, 0, 0))
    cast = member(graph, "pip", "a ball", images=image, mask=[image[0], 1])
    graph.sample(graph.demo(), "@pip", 0.1, shot_cache=graph.references(cast=cast))
    shown = np.array(Image.open(server.saved(server.run(graph)[cast[0]]["pictures"][0]["file"])))
    assert len(shown) < 60 and (shown[0, 0].tolist(), shown[27, 27].tolist()) == ([255] * 3, [60, 250, 90])


def test_a_wired_film_finds_a_member_in_the_shot_that_named_them(server):
    graph = Graph()
    model, film = graph.demo(steps=8), {}
    cast = member(graph, "bo", "a blue box", cast=member(graph, "pip", "a red ball"))
    for prompt in ("@pip bobs.", "@bo bobs.", "@bo paces."):
        cache = graph.add(
            "FWShotCacheRetrieve", prompt=prompt, k=3, strategy="coverage", clip_model=DEFAULT_CLIP, cast=cast, **film
        )
        shot = graph.sample(model, [cache[0], 1], 0.25, shot_cache=cache)
        film = {"film": graph.add("FWAppendShot", shot=shot, **film)}
    report = server.run(graph)[shot[0]]
    assert (report["keyframes"][0]["shot"], report["sent"][0]["prompt"]) == (2, "a blue box paces.")


def test_a_script_takes_a_wired_members_picture_by_name(server):
    graph = Graph()
    cast = member(graph, "@Bo", images=graph.image())
    script = "seconds: 0.25\ncast: {pip: a ball, bo: a box}\nshots: ['@pip meets @bo.']"
    node = graph.add("FWRenderScript", model=graph.demo(), script=script, cast=cast)[0]
    assert [one["purpose"] for one in server.run(graph)[node]["storyboard"][0]["drew_on"]] == ["bo"]


def test_sockets_that_may_have_slid_are_refused(server):
    graph = Graph()
    script = "cast: {pip: a ball, bo: a box}\nshots: ['@pip']"
    graph.add("FWRenderScript", model=graph.demo(), script=script, **{"images.image0": graph.image()})
    with pytest.raises(QueueError, match="wire it through FW Cast Member"):
        server.run(graph)
    graph = Graph()
    mask = graph.add("SolidMask", value=1, width=8, height=8)
    graph.sample(graph.demo(), shot_cache=graph.references(graph.image(), graph.image(), **{"masks.mask0": mask}))
    with pytest.raises(QueueError, match="1 mask for 2 images"):
        server.run(graph)
