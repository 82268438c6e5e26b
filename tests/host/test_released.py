"""The API prompts and workflows of each release, kept as they were shipped, still run."""

import pytest

from tests.host.mouse import as_prompt
from tests.host.test_public import RELEASED, released
from tools.comfyui import open_workflow, press_run

PUBLIC = ["vace", "h3", "storymem", "ltx"]
NAMES = sorted(path.stem for path in RELEASED.glob("*.json"))


def has_film(server, reports):
    return any(server.saved(report["file"]).is_file() for report in reports.values() if "file" in report)


@pytest.mark.parametrize("name", [name for name in NAMES if name not in PUBLIC])  # test_public.py runs the others
def test_an_api_prompt_makes_its_film(server, name):
    assert has_film(server, server.run(released(name)))


@pytest.mark.parametrize("browser_page", [False], ids=["canvas"], indirect=True)
@pytest.mark.parametrize("name", NAMES)
def test_a_workflow_opens_with_every_value_and_wire_that_it_had(server, page, name):
    open_workflow(page, RELEASED / f"{name}.json")
    opened = as_prompt(page)
    for number, node in released(name).items():
        assert {key: opened[number]["inputs"].get(key) for key in node["inputs"]} == node["inputs"]
    assert name in PUBLIC or has_film(server, press_run(page, server))
