"""A user's video through each node that takes one, on a real server."""

import pytest

from fw_core.media import video
from tests.core.media.test_colour import COLOURS, write_hdr
from tests.core.media.test_footage_sound import write
from tests.core.media.test_sound import onsets, track
from tools.footage_measures import delta_e
from tools.graphs import Graph


def film_through(graph, node, name):
    loaded = graph.add("LoadVideo", file=name)
    if node == "FWImportFootage":
        return graph.add(node, video=loaded)
    if node == "FWTemporalCache":
        cache = graph.add(node, source=loaded)
        loaded = graph.add(
            "FWSampleChunk", model=graph.demo(), prompt="a ball", seconds=0.1, seed=0, temporal_cache=cache
        )
    return graph.add("FWAppendShot", shot=loaded)


def exported(server, node, name, **settings):
    graph = Graph()
    export = graph.add("FWExportFilm", film=film_through(graph, node, name), format="mp4", **settings)
    return server.run(graph)[export[0]]


@pytest.mark.parametrize("node", ["FWImportFootage", "FWAppendShot", "FWTemporalCache"])
def test_colours_and_sound_are_right_through_each_node(server, node):
    write_hdr(server.input / "hdr.mp4", (COLOURS[[4] * 8] / 255) ** 2.4, "arib-std-b67")
    first = next(video.read_clip(server.saved(exported(server, node, "hdr.mp4")["file"])))
    assert delta_e(first, COLOURS[4]) < 3
    write(server.input / "dropout.mp4", 3, lost=range(30, 50))
    heard = onsets(track(server.saved(exported(server, node, "dropout.mp4")["file"])))
    assert heard == pytest.approx([0.5, 1.5, 2.5], abs=0.005)


def test_a_rate_with_no_timecode_is_exported_with_a_notice(server):
    write(server.input / "plain.mp4", 1)
    report = exported(server, "FWAppendShot", "plain.mp4", fps=7, timeline=True)
    assert server.saved(report["otio"]).exists() and "edl" not in report and "no EDL" in report["notices"][0]
