"""The storyboard and the script's box, in the real frontend in Chromium, by mouse."""

import json
from uuid import uuid4

import pytest
from playwright.sync_api import expect

from samples.queue_workflow import QueueError, queue, wait
from tests.host.mouse import load, switch_tab, undo, widget_value
from tools.comfyui import press_run, start_run
from tools.graphs import Graph

NODE = "2"


class Board:
    """A new tab with one FW Render Script. Its seed is its own, so that no other test has sampled its shots."""

    def __init__(self, page, server, script, **inputs):
        self.page, self.server, graph = page, server, Graph()
        inputs = {"seconds": 0.25, "seed": uuid4().int % 10**9} | inputs
        graph.add("FWRenderScript", model=graph.demo(size=32, steps=1), script=script, **inputs)
        load(page, graph)
        self.box, self.cards = page.get_by_label("Script", exact=True), page.locator(".fw-card")
        self.root = page.locator(".fw-board")

    def card(self, number):
        return self.cards.nth(number - 1)

    def click(self, number, name):
        self.card(number).get_by_role("button", name=name, exact=True).first.click()

    def lock(self, number):
        self.click(number, "Lock")
        expect(self.card(number).get_by_role("button", name="Locked")).to_be_visible()

    def run(self):
        report = press_run(self.page, self.server)[NODE]
        shown = f"JSON.stringify(app.graph.getNodeById({NODE}).properties.storyboard?.cards.map((c) => c.why))"
        whys = json.dumps([card["why"] for card in report["storyboard"]], separators=(",", ":"))
        self.page.wait_for_function(f"(whys) => {shown} === whys", arg=whys)
        expect(self.root.locator("header").first).to_contain_text("reused")
        return report

    def selected(self):
        return self.box.evaluate("(box) => box.value.slice(box.selectionStart, box.selectionEnd)")


def test_a_shot_is_retaken_pinned_and_locked_and_is_still_so_after_a_reload(server, page):
    html = "<img src=x onerror=alert(1)><b>ball</b> \U0001f3ac"
    script = f"title: One\nshots:\n  - prompt: A {html} circles.\n  - The ball bobs.\n"
    board = Board(page, server, script)
    board.run()
    first, second = board.card(1), board.card(2)
    expect(first).to_contain_text(html)
    assert first.locator("img, b").count() == 0

    board.click(2, "Retake")
    expect(second).to_contain_text("Press Run to use take 2")
    assert second.locator("video").count() == 0  # take 1's clip is not take 2's
    board.box.fill(script.replace("One", "Two"))
    takes = board.run()["storyboard"][1]["takes"]
    expect(first).to_contain_text("Reused: nothing changed")
    second.get_by_title("The take before").click()
    assert takes["1"]["clip"]["filename"] in second.locator("video").get_attribute("src")
    second.get_by_title("The next take").click()
    board.click(2, "Pin")

    page.wait_for_timeout(1500)  # the frontend saves its draft a moment after a change
    page.reload()
    expect(second).to_contain_text("Press Run to apply")
    board.lock(2)
    board.box.fill(script.replace("bobs", "paces"))
    assert board.run()["chunks_sampled"] == 0
    expect(second).to_contain_text("the prompt changed")


def test_a_lock_made_during_a_run_follows_its_shot_and_cancel_marks_what_was_not_reached(server, page):
    def script(*shots):
        return json.dumps({"shots": shots}, indent=1)

    board = Board(page, server, script("A red ball circles.", "A blue box bobs.", "A green cone paces."))
    board.run()
    endless = {"prompt": "A blue box bobs.", "seconds": 3000}
    board.box.fill(script("A pink ball circles.", endless, "A green cone paces."))
    run = start_run(page)
    expect(board.card(1)).to_contain_text("Sampled: the prompt changed")
    board.lock(1)
    server.call("/interrupt", {})
    with pytest.raises(QueueError, match="interrupted"):
        wait(server.url, run)
    expect(board.root).to_contain_text("Stopped after 1 of 3 shots")
    expect(board.card(3)).to_contain_text("Not reached yet. This is from an earlier run")

    board.box.fill("A blue box bobs.\n---\nA green cone paces.\n---\nA pink ball hops and circles.")
    cards = board.run()["storyboard"]
    assert [card["state"] == "stale" for card in cards] == [False, False, True]


def test_a_deleted_shots_lock_is_named_by_its_words_and_can_be_forgotten(server, page):
    board = Board(page, server, "A red ball circles.\n---\nA blue box bobs.")
    board.run()
    board.box.fill("A red ball circles.\n---\nA blue box rests.")  # an edit that is never run
    board.lock(2)
    board.box.fill("A red ball circles.")
    board.run()
    notice = board.root.locator(".fw-notice", has_text="A blue box bobs.")
    notice.get_by_role("button", name="Forget it").click()
    expect(notice).not_to_be_attached()
    assert not board.run()["notices"]


def test_opening_a_script_starts_another_film_and_an_undo_brings_the_first_back(server, page, tmp_path):
    films = "".join(json.dumps({"prompts": [prompt]}) + "\n" for prompt in ("A cone.", "A red ball circles."))
    board = Board(page, server, films, film_number=2)
    board.run()
    board.lock(1)
    (tmp_path / "other.txt").write_text("A red ball circles.\n---\nA box.")

    def open_script():
        with page.expect_file_chooser() as chooser:
            page.get_by_role("button", name="Open a script").click()
        chooser.value.set_files(tmp_path / "other.txt")
        expect(board.cards).to_have_count(0)

    open_script()
    undo(page)
    expect(board.card(1).get_by_role("button", name="Locked")).to_be_visible()
    open_script()
    assert widget_value(page, NODE, "film_number") == 1
    report = board.run()
    assert "lock" not in str(report["choices"]) and report["storyboard"][0]["why"].startswith("new shot")


def test_a_run_lands_on_its_own_tab_and_one_that_did_nothing_says_so(server, page):
    board, blocker = Board(page, server, "A red ball circles.\n---\nA blue box bobs."), Graph()
    place = page.evaluate("app.extensionManager.workflow.openWorkflows.length") - 1
    blocker.sample(blocker.demo(steps=200), seconds=3000, seed=uuid4().int % 10**9)
    blocking = queue(server.url, blocker)
    run = start_run(page)
    other = Board(page, server, "A cone.")
    server.call("/interrupt", {"prompt_id": blocking})
    assert wait(server.url, run)[NODE]["chunks_sampled"] == 2
    page.evaluate("(id) => app.api.fetchApi(`/history/${id}`)", run)
    expect(other.root).to_contain_text("Press Run to see the storyboard.")
    assert other.cards.count() == 0

    switch_tab(page, place)
    expect(board.root).to_contain_text("2 chunks sampled")
    undo(page)
    expect(board.card(2)).to_contain_text("Sampled: new shot")
    press_run(page, server)
    expect(board.root).to_contain_text("0 chunks sampled, 2 reused")
    expect(board.card(2)).to_contain_text("Reused: nothing changed")
    switch_tab(page, -1)
    assert other.cards.count() == 0


def test_a_fault_is_shown_with_its_line_and_the_box_goes_there(server, page):
    shots = [f"  - A ball, {number}." for number in range(60)]
    board = Board(page, server, "\n".join(["shots:", *shots, '  - "A <b>box</b>.', "  - A cone."]))
    with pytest.raises(QueueError, match="line 62"):
        press_run(page, server)
    expect(board.root.locator(".fw-mistake code")).to_have_text('62    - "A <b>box</b>.')
    expect(page.locator(".fw-mistaken")).to_be_in_viewport()
    assert board.selected() == '  - "A <b>box</b>.'
    page.keyboard.press("Escape")

    board.box.fill("shots:\n  - A ball.\n  - {prompt: A box., pin: [5]}")
    expect(board.root.locator(".fw-mistake")).to_be_empty()
    with pytest.raises(QueueError, match="No shot 5"):
        press_run(page, server)
    expect(board.root.get_by_role("button", name="Go to line 3")).to_be_visible()
    page.keyboard.press("Escape")
    height = page.locator(".fw-script").evaluate("(box) => box.offsetHeight")
    page.evaluate(f"app.graph.getNodeById({NODE}).setSize([1020, 1500]); app.canvas.setDirty(true, true)")
    page.wait_for_function(f"document.querySelector('.fw-script').offsetHeight > {height} + 50")


def test_a_board_of_fifty_is_got_about_in(server, page):
    script = "shots:\n" + "".join(f"  - A ball, number {number}.\n" for number in range(1, 51))
    board = Board(page, server, script, seconds=0.1)
    board.run()
    page.get_by_label("Go to shot").fill("37")
    card = board.card(37)
    expect(card.locator("header")).to_be_in_viewport()
    expect(board.card(1)).not_to_be_in_viewport()

    board.box.fill(f"title: An edit that has not been run\n{script}")
    board.click(37, "Script")
    page.wait_for_function("document.activeElement.selectionEnd > document.activeElement.selectionStart")
    assert board.selected() == "  - A ball, number 37."

    board.click(37, "View")
    large = page.locator(".fw-viewer video")
    expect(large).to_have_js_property("readyState", 4)
    assert large.bounding_box()["height"] > 700 and large.evaluate(
        "(clip) => clip.controls && clip.seekable.end(0) > 0"
    )
    page.keyboard.press("Escape")
    expect(large).not_to_be_attached()

    card.get_by_text("Other keyframes").click()
    pin = card.locator("details").get_by_role("button", name="Pin").nth(20)
    pin.scroll_into_view_if_needed()
    place = pin.bounding_box()
    pin.click()
    expect(pin).to_have_attribute("aria-pressed", "true")
    assert pin.bounding_box()["y"] == pytest.approx(place["y"], abs=2)


def test_a_fault_shows_as_it_is_sampled_and_the_storyboard_flags_its_shot_as_the_weakest(server, page):
    graph = Graph()
    model, orange = graph.demo(steps=8), graph.image()  # the demo cannot go on from a blank picture without a jump
    seed = 2 if page.evaluate("LiteGraph.vueNodesMode") else 1  # so that the shot has not been sampled
    script = f"seed: {seed}\nseconds: 0.25\nshots: [A red ball., {{prompt: A blue box., image: image0, exclude: 1}}]"
    film = graph.add("FWRenderScript", model=model, script=script, **{"images.image0": orange})
    node = graph.add("FWEvaluateFilm", film=film)[0]
    chunk = graph.sample(model, seconds=0.25, seed=seed, after=orange)[0]
    load(page, graph)
    expect(page.locator(".fw-board .fw-flag")).to_be_attached()
    page.evaluate("""() => {
        window.told = [];
        app.api.addEventListener("progress_text", ({ detail }) => told.push(`${detail.nodeId}: ${detail.text}`));
        const board = document.querySelector(".fw-board .fw-flag");
        new MutationObserver(() => told.push(board.textContent)).observe(board, { childList: true });
    }""")
    reports = press_run(page, server)
    assert "Evaluation" in server.saved(reports[node]["page"]).read_text() and reports[node]["weakest_shot"] == 2
    (wired,), (scripted,) = reports[chunk]["faults"], reports[film[0]]["storyboard"][1]["faults"]
    assert {wired, scripted} <= {"jumps at a join", "flashes at a join"}
    flagged = page.locator(".fw-card", has_text=f"Weakest shot. It {scripted} at 0.0 s.")
    expect(flagged).to_contain_text("Shot 2")
    assert {f"{chunk}: It {wired} at 0.0 s.", f"Shot 2: It {scripted} at 0.0 s."} <= set(page.evaluate("told"))
