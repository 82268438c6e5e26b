"""The shipped templates and the nodes' own widgets, in the real frontend in Chromium, by mouse."""

import json
from datetime import date
from uuid import uuid4
from zipfile import ZipFile

import pytest
from playwright.sync_api import expect

from samples.queue_workflow import QueueError
from tests.host.mouse import (
    as_prompt,
    choose,
    click_canvas,
    fit,
    load,
    switch_tab,
    toggle,
    type_into,
    undo,
    widget_value,
)
from tools.comfyui import PACK_NAME, open_template, open_workflow, press_run
from tools.graphs import PUBLIC, WORKFLOWS, Graph, shipped
from tools.paths import PACK

READABLE = 0.68  # the canvas draws no text below 0.57


def in_the_renderers(names, also_in_vue):
    cases = [*((False, name) for name in names), (True, also_in_vue)]
    return pytest.mark.parametrize(("browser_page", "name"), cases, indirect=["browser_page"], scope="module")


def playing(page, file):
    return page.locator(f"video[src*='{file['filename']}']").last


def test_every_workflow_is_a_template(server):
    assert sorted(server.call("/workflow_templates")[PACK_NAME]) == sorted(WORKFLOWS + PUBLIC)


@pytest.mark.parametrize("name", WORKFLOWS + PUBLIC)
def test_no_template_hides_text_under_a_wire(name):
    nodes = json.loads((PACK / "workflows" / f"{name}.json").read_bytes())["nodes"]
    wired = [node for node in nodes if any(one["name"] == "prompt" and one["link"] for one in node.get("inputs", []))]
    assert [node["widgets_values"][0] for node in wired] == [""] * len(wired)


@in_the_renderers(PUBLIC, also_in_vue="h3")
def test_a_public_models_template_opens_readable_and_is_accepted(server, page, name):
    open_template(page, name)
    assert page.evaluate("app.canvas.ds.scale") > READABLE
    assert as_prompt(page) == shipped(name)
    with pytest.raises(QueueError, match=r"node 1[1-7]:"):  # it gets as far as a loader, whose file is empty
        press_run(page, server)
    page.keyboard.press("Escape")


@in_the_renderers(WORKFLOWS, also_in_vue="three_shot_film")
def test_a_demo_template_opens_readable_runs_and_plays(server, page, name):
    open_template(page, name)
    assert page.evaluate("app.canvas.ds.scale") > READABLE
    assert as_prompt(page) == shipped(name)
    saved = next(report["file"] for report in press_run(page, server).values() if "file" in report)
    expect(page.locator(".fw-report", has_text=f"Saved as {saved['filename']}")).to_be_visible()
    film = playing(page, saved)
    expect(film).to_have_js_property("readyState", 4)
    film.click(position={"x": 60, "y": 40})
    page.wait_for_function("(film) => film.currentTime > 0.2", arg=film.element_handle())
    assert as_prompt(page) == shipped(name)  # so no seed moved, and no report became an input


def test_the_drafts_are_finished_by_one_click_and_the_larger_film_plays(server, page):
    open_template(page, "draft_and_finish")
    for node, name, value in ((1, "backbone.size", "32"), (5, "backbone.size", "64")):
        type_into(page, node, name, value)
    press_run(page, server)
    expect(page.locator(".fw-report", has_text="Turn on finish")).to_be_visible()
    toggle(page, 6, "finish")
    saved = press_run(page, server)["10"]["file"]
    expect(page.locator(".fw-report", has_text="3 shots, 64x64 at 24 fps")).to_be_visible()
    expect(playing(page, saved)).to_have_js_property("videoWidth", 64)


def test_the_nodes_show_the_mode_and_the_picks_and_a_prompt_stays_text(server, page):
    open_workflow(page, PACK / "workflows" / "four_modes.json")
    page.evaluate("app.graph.getNodeById(6).widgets[0].value = 'The <b>cone</b> bobs'")
    press_run(page, server)
    expect(page.locator(".fw-report", has_text="Mode 4 (full)")).to_be_attached()
    expect(page.locator(".fw-sent pre", has_text="The <b>cone</b> bobs")).to_be_attached()
    picks = page.locator(".fw-report", has_text="Picked")
    expect(picks.locator("figcaption").first).to_contain_text("shot 1")
    expect(picks.locator("img").first).to_have_js_property("naturalWidth", 256)
    assert page.locator(".fw-report b").count() == 0


def test_a_new_node_has_a_fixed_seed(page):
    values = page.evaluate("LiteGraph.createNode('FWSampleChunk').widgets.map((widget) => widget.value)")
    assert values[:4] == ["", 2, 0, "fixed"]


def test_a_backbone_has_its_wires_and_values_again_after_a_switch_and_back(page):
    open_template(page, "vace")
    choose(page, 1, "backbone.recipe", "standard")
    type_into(page, 1, "backbone.width", "640")
    before = as_prompt(page)["1"]["inputs"]
    assert [before[f"backbone.{name}"] for name in ("recipe.steps", "width", "model")] == [20, 640, ["17", 0]]
    choose(page, 1, "backbone", "demo")
    assert "backbone.model" not in as_prompt(page)["1"]["inputs"]
    switch_tab(page, 0)
    switch_tab(page, -1)
    choose(page, 1, "backbone", "vace")
    assert as_prompt(page)["1"]["inputs"] == before


def test_a_lora_that_is_downloaded_late_is_listed_after_r(server, page):
    lora = server.models / "loras" / "backbone_high_noise.safetensors"
    listed = "app.graph.getNodeById(1).widgets.find((w) => w.name === 'backbone.high_noise_lora').options.values"
    lora.unlink()
    try:
        page.reload()
        page.wait_for_function("!!window.app?.extensionManager?.workflow?.activeWorkflow")
        open_template(page, "storymem")
        assert lora.name not in page.evaluate(listed)
        page.wait_for_function("app.graph.getNodeById(1).has_errors")
    finally:
        lora.touch()
    click_canvas(page)
    page.keyboard.press("r")
    page.wait_for_function(f"{listed}.includes('{lora.name}') && !app.graph.getNodeById(1).has_errors")


def test_an_export_keeps_a_typed_rate_and_a_date_plays_prores_and_offers_every_file(server, page):
    graph = Graph()
    film = graph.add("FWAppendShot", shot=graph.sample(graph.demo(), seconds=0.25))
    options = {"filename_prefix": "%date:yyyy-MM-dd%/%FW Load Model.backbone%", "timeline": True, "contact_sheet": True}
    (node, _) = graph.add("FWExportFilm", film=film, format="mp4", **options)
    load(page, graph)
    type_into(page, node, "fps", "29.97")
    type_into(page, 2, "seconds", "0.75")
    assert (widget_value(page, node, "fps"), widget_value(page, 2, "seconds")) == (29.97, 0.75)
    days = {date.today().isoformat()}
    first = press_run(page, server)[node]
    assert first["file"]["subfolder"] in days | {date.today().isoformat()} and "29.97 fps" in first["lines"][0]
    assert first["file"]["filename"].startswith("demo_")
    expect(playing(page, first["file"])).to_be_attached()

    choose(page, node, "format", "prores")
    type_into(page, 2, "seconds", "0.5")
    press_run(page, server)
    expect(playing(page, first["file"])).not_to_be_attached()
    fit(page)
    files = {}
    for label in ("the film", "the contact sheet", "the edit folder"):
        with page.expect_download() as download:
            page.get_by_role("link", name=f"Download {label}").click()
        files[download.value.suggested_filename.rsplit(".")[-1]] = download.value.path()
    assert list(files) == ["mov", "png", "zip"] and all(path.stat().st_size > 100 for path in files.values())
    names = [name.split("/")[-1] for name in ZipFile(files["zip"]).namelist()]
    assert names == ["film.otio", "film_29.97fps.edl", "shot_001.mov"]


def test_a_report_outlasts_an_undo_and_a_switch_of_tab_and_claims_no_work_twice(server, page):
    graph = Graph()
    graph.sample(graph.demo(), f"A ball, {uuid4()}.")
    load(page, graph)
    report = page.locator(".fw-report", has_text="Mode 1")
    press_run(page, server)
    expect(report).to_contain_text("1 chunk sampled, 0 reused")
    type_into(page, 2, "seed", "5")
    undo(page)
    page.wait_for_function("app.graph.getNodeById(2)?.widgets[2].value === 0")
    expect(report).to_contain_text("1 chunk sampled")
    switch_tab(page, 0)
    expect(report).not_to_be_attached()
    switch_tab(page, -1)
    expect(report).to_be_visible()
    expect(page.locator("video").last).to_have_js_property("readyState", 4)  # on the canvas, its player is an input
    type_into(page, 2, "seed", "6")
    press_run(page, server)
    assert press_run(page, server)["2"]["chunks_sampled"] == 1  # the host repeats the last report
    expect(report).to_contain_text("0 chunks sampled, 1 reused")


@pytest.mark.parametrize("browser_page", [False], indirect=True, scope="module", ids=["canvas"])
def test_a_node_that_grew_for_its_report_shows_it_after_an_undo_and_adds_no_step_to_undo(server, page):
    graph = Graph()
    graph.sample(graph.demo(), seconds=0.25)
    load(page, graph)
    for seed in ("4", "5"):
        type_into(page, 2, "seed", seed)
    press_run(page, server)
    expect(page.locator("video").last).to_have_js_property("readyState", 4)
    for seed in (4, 0):  # each from when the node was small
        undo(page)
        page.wait_for_function(f"app.graph.getNodeById(2)?.widgets[2].value === {seed}")
        expect(page.get_by_text("The shot is")).to_be_in_viewport(ratio=0.9)
    page.keyboard.press("Control+y")
    page.wait_for_function("app.graph.getNodeById(2)?.widgets[2].value === 4")


def test_load_film_with_nothing_chosen_says_what_to_do(server, page):
    load(page, {"1": {"class_type": "FWLoadFilm", "inputs": {}}})
    page.evaluate("app.graph.getNodeById(1).widgets[0].value = undefined")
    with pytest.raises(QueueError, match=r"No film is chosen\. Save one with FW Save Film"):
        press_run(page, server)
    page.keyboard.press("Escape")


CONTRASTS = """() => {
  const paint = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
  const luminance = (colour) => {
    paint.fillStyle = colour;
    paint.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...paint.getImageData(0, 0, 1, 1).data].map((value) => ((value / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const contrast = (...colours) => Math.max(...colours.map(luminance)) / Math.min(...colours.map(luminance));
  const edges = Object.entries(LGraphCanvas.link_type_colors).filter(([type]) => /^FW_\\w+$/.test(type));
  const card = document.querySelector(".fw-card");
  const texts = ["sampled", "locked", "stale", "reused"].map((state) => {
    card.className = `fw-card fw-${state}`;
    return contrast(getComputedStyle(card.querySelector(".fw-why")).color, getComputedStyle(card).backgroundColor);
  });
  return [edges.map(([, colour]) => contrast(colour, app.canvas.clear_background_color)), texts];
}"""


def test_wires_and_status_text_meet_wcag_contrast_in_both_themes(server, page):
    graph = Graph()
    graph.add("FWRenderScript", model=graph.demo(), script="A ball.", seconds=0.25)
    load(page, graph)
    press_run(page, server)
    expect(page.locator(".fw-card video")).to_be_attached()
    for theme in ("light", "dark"):
        before = page.evaluate("LGraphCanvas.link_type_colors.FW_SHOT")
        page.evaluate("(theme) => app.extensionManager.setting.set('Comfy.ColorPalette', theme)", theme)
        page.wait_for_function("(old) => ![old, ''].includes(LGraphCanvas.link_type_colors.FW_SHOT)", arg=before)
        wires, texts = page.evaluate(CONTRASTS)
        assert len(wires) == 7 and min(wires) >= 3 and min(texts) >= 4.5
