"""The API prompts and workflows of each release, kept as they were shipped, still run."""

import json

import pytest

from tests.host.mouse import as_prompt
from tests.host.test_public import on_tiny_parts
from tools.comfyui import open_workflow, press_run
from tools.graphs import PUBLIC
from tools.paths import PACK

RELEASED = PACK / "tests" / "formats" / "v1-workflows"
NAMES = sorted(path.stem for path in RELEASED.glob("*.json"))


def released(name):
    return json.loads((RELEASED / "api" / f"{name}.json").read_bytes())


def has_film(server, reports):
    return any(server.saved(report["file"]).is_file() for report in reports.values() if "file" in report)


@pytest.mark.parametrize("name", NAMES)
def test_an_api_prompt_makes_its_film(server, name):
    prompt = on_tiny_parts(server, name, prompt=released(name)) if name in PUBLIC else released(name)
    assert has_film(server, server.run(prompt))


@pytest.mark.parametrize("browser_page", [False], ids=["canvas"], indirect=True)
@pytest.mark.parametrize("name", NAMES)
def test_a_workflow_opens_with_every_value_and_wire_that_it_had(server, page, name):
    open_workflow(page, RELEASED / f"{name}.json")
    opened = as_prompt(page)
    for number, node in released(name).items():
        assert {key: opened[number]["inputs"].get(key) for key in node["inputs"]} == node["inputs"]
    assert name in PUBLIC or has_film(server, press_run(page, server))
