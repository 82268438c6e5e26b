import json

from benchmarks.table1 import METHODS, script_for, table
from fw_core.script.plan import Defaults
from fw_core.script.reading import read_script
from tools.graphs import Graph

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
