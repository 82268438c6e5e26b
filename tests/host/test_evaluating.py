import json
from threading import Event

import pytest

from fw_core.script.formats.reading import read_script
from fw_core.script.plan import Defaults
from samples.queue_workflow import QueueError, queue, wait
from tools.baselines import METHODS, script_for, table
from tools.graphs import Graph
from tools.stand_ins import Endpoint

SCENE = {"captions": ["A red ball circles.", "A red ball bobs."], "character_dictionary": {"a red ball": [0, 1]}}


def test_table_1_is_printed_with_both_baselines_and_the_local_detector(server):
    (plan,), graph = read_script(json.dumps({"scenes": [SCENE]}), Defaults(0.5)), Graph()
    model = graph.demo(steps=10, sampler="lcm", size=128)
    rows = [row.split(" | ") for row in table(server.url, graph, [plan]).splitlines()[2:5]]
    assert [row[:3] for row in rows] == [[f"| {method}", "not measured", "not measured"] for method in METHODS]
    assert all(50 < float(row[3]) <= 100 for row in rows)
    scripts = [graph.add("FWRenderScript", model=model, script=script_for(plan, method))[0] for method in METHODS]
    reports = server.run(graph)
    assert [reports[node]["storyboard"][1]["beats"][0]["mode"] for node in scripts] == [1, 2, 3]


def test_cancel_stops_an_evaluation_whose_endpoint_hangs(server, monkeypatch):
    asked, released, graph = Event(), Event(), Graph()

    def hang(request):
        asked.set()
        released.wait(120)
        return 500, {}

    script = "seconds: 0.25\ncast: {a: a ball}\nshots: ['@a hangs.']"
    graph.add("FWEvaluateFilm", film=graph.add("FWRenderScript", model=graph.demo(), script=script))
    try:
        with Endpoint(hang) as endpoint, monkeypatch.context() as environment:
            environment.setenv("FILMWEAVER_ENDPOINT", endpoint.url)
            environment.setenv("FILMWEAVER_CAPTIONER", "eye")
            server.restart()
            run = queue(server.url, graph)
            assert asked.wait(120)
            server.call("/interrupt", {})
            with pytest.raises(QueueError, match="interrupted"):
                wait(server.url, run)
            assert len(endpoint.requests) == 1  # so it did not wait for the answer and try again
            released.set()
    finally:
        server.restart()
