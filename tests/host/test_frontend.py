"""The shipped UI workflows, in the real frontend in Chromium."""

import json
import os
from uuid import uuid4

import pytest
from playwright.sync_api import Error, expect

from samples.queue_workflow import QueueError
from tools.comfyui import frontend, open_workflow, press_run
from tools.graphs import PUBLIC, WORKFLOWS, Graph, shipped
from tools.paths import PACK


@pytest.fixture(scope="module", params=[False, True], ids=["canvas", "vue"])
def page(server, request):
    try:
        with frontend(server, vue_nodes=request.param) as opened:
            yield opened
    except Error as error:
        if "Executable doesn't exist" not in str(error) or os.environ.get("CI"):
            raise
        pytest.skip("there is no Chromium on PATH, at $CHROMIUM_PATH or from `playwright install chromium`")


def as_prompt(page):
    nodes = page.evaluate("async () => (await app.graphToPrompt()).output")
    for node in nodes.values():  # the stock video player is a widget with no value
        node["inputs"].pop("video-preview", None)
    return {number: {"class_type": node["class_type"], "inputs": node["inputs"]} for number, node in nodes.items()}


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_models_workflow_is_its_api_prompt_and_is_accepted(server, page, name):
    open_workflow(page, PACK / "workflows" / f"{name}.json")
    assert as_prompt(page) == shipped(name)
    with pytest.raises(QueueError, match=r"node 1[1-6]:"):  # it gets as far as a loader, whose file is empty
        press_run(page, server)
    page.keyboard.press("Escape")


def test_choosing_the_few_step_recipe_fills_in_its_settings(page):
    open_workflow(page, PACK / "workflows" / "vace.json")
    page.evaluate("app.graph.getNodeById(1).widgets.find((w) => w.name === 'backbone.recipe').value = 'few-step LoRA'")
    inputs = as_prompt(page)["1"]["inputs"]
    assert (inputs["backbone.recipe.steps"], inputs["backbone.recipe.cfg"], inputs["backbone.model"]) == (
        4,
        1,
        ["11", 0],
    )


@pytest.mark.parametrize("name", WORKFLOWS)
def test_a_workflow_is_its_api_prompt_and_runs_from_the_run_button(server, page, name):
    open_workflow(page, PACK / "workflows" / f"{name}.json")
    assert as_prompt(page) == shipped(name)
    saved = next(report["file"] for report in press_run(page, server).values() if "file" in report)
    expect(page.locator(".fw-report", has_text=f"Saved as {saved['filename']}")).to_be_attached(timeout=30_000)
    assert as_prompt(page) == shipped(name)  # so no seed moved, and no report became an input


def test_the_nodes_show_the_mode_and_the_picks_and_a_prompt_stays_text(server, page):
    open_workflow(page, PACK / "workflows" / "four_modes.json")
    page.evaluate("app.graph.getNodeById(6).widgets[0].value = 'The <b>cone</b> bobs'")
    press_run(page, server)
    expect(page.locator(".fw-report", has_text="Mode 4 (full)")).to_be_attached(timeout=30_000)
    picks = page.locator(".fw-report", has_text="The <b>cone</b> bobs")
    expect(picks.locator("figcaption").first).to_contain_text("shot 1")
    expect(picks.locator("img").first).to_have_js_property("naturalWidth", 256)
    assert picks.locator("b").count() == 0


def test_a_new_node_has_a_fixed_seed(page):
    values = page.evaluate("LiteGraph.createNode('FWSampleChunk').widgets.map((widget) => widget.value)")
    assert values[:4] == ["", 2, 0, "fixed"]


def test_the_workflows_are_offered_as_templates_with_thumbnails(server, page):
    assert sorted(server.call("/workflow_templates")["ComfyUI-FilmWeaver"]) == sorted(WORKFLOWS + PUBLIC)
    assert all(
        page.request.get(f"{server.url}/api/workflow_templates/ComfyUI-FilmWeaver/{name}.jpg").ok
        for name in WORKFLOWS + PUBLIC
    )


def test_a_shot_is_retaken_and_locked_and_is_still_locked_after_a_reload(server, page):
    def board():
        node = "app.graph.getNodeById(2)"
        return page.evaluate(f"Object.fromEntries({node}.widgets.map((widget) => [widget.name, widget.value]))")

    def set_script(text):
        page.evaluate("(text) => { app.graph.getNodeById(2).widgets[0].value = text; }", text)

    open_workflow(page, PACK / "workflows" / "script_to_film.json")
    html = "<img src=x onerror=alert(1)><b>ball</b> \U0001f3ac"
    set_script(f"title: {uuid4()}\nseconds: 0.5\nshots:\n  - prompt: A {html} circles.\n  - The ball bobs.\n")
    press_run(page, server)
    first, second = (page.locator(".fw-card").nth(index) for index in range(2))
    expect(first).to_contain_text(html, timeout=30_000)
    assert first.locator("img, b").count() == 0

    second.get_by_role("button", name="Retake").click()
    expect(second).to_contain_text("Press Run to use take 2")
    press_run(page, server)
    expect(first).to_contain_text("Reused: nothing changed", timeout=30_000)
    second.get_by_title("The take before").click()
    expect(second).to_contain_text("Take 1")
    second.get_by_title("The next take").click()
    second.get_by_role("button", name="Pin").first.click()
    second.get_by_role("button", name="Lock").click()
    expect(second.get_by_role("button", name="Locked")).to_be_visible()
    (choice,) = json.loads(board()["storyboard"]).values()
    assert choice["take"] == 2 and f"id: {choice['pin'][0]['shot']}\n    prompt: A" in board()["script"]

    page.wait_for_timeout(1500)  # the frontend saves its draft a moment after a change
    page.reload()
    expect(second.get_by_role("button", name="Locked")).to_have_attribute("aria-pressed", "true", timeout=60_000)
    set_script(board()["script"].replace("bobs", "paces"))
    assert press_run(page, server)["2"]["chunks_sampled"] == 0
    expect(second).to_contain_text("the prompt changed", timeout=30_000)


def test_the_storyboard_flags_the_shot_that_evaluation_finds_weakest(server, page):
    graph = Graph()
    script = "seconds: 0.25\nshots: [A red ball., The ball bobs., {prompt: Close-up. A blue box., exclude: [1, 2]}]"
    node = graph.add("FWEvaluateFilm", film=graph.add("FWRenderScript", model=graph.demo(steps=8), script=script))[0]
    page.evaluate("(prompt) => app.loadApiJson(prompt, 'evaluate')", graph)
    report = press_run(page, server)[node]
    assert "Evaluation" in server.saved(report["page"]).read_text()
    flagged = page.locator(".fw-card", has_text="Weakest shot")
    expect(flagged).to_contain_text(f"Shot {report['weakest_shot']}", timeout=30_000)
