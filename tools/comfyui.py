"""A real ComfyUI with this pack in it, and its frontend in Chromium. For host tests and building workflows."""

import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self
from urllib.error import URLError

import yaml
from playwright.sync_api import Page, sync_playwright

from samples.queue_workflow import call, queue, wait
from tools.paths import PACK, find_chromium

PACK_NAME = "ComfyUI-FilmWeaver"
WAITING_PACK = PACK / "tools" / "waiting_pack"
_START_SECONDS = 300
_CHROMIUM_FLAGS = [
    "--disable-gpu",  # an emulated one is far slower than drawing on the CPU
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",  # Playwright's own routing would turn the cache off
]
# With no GPU, the blur behind a dialog and the spinners of a run each keep a core busy.
_NO_DECORATION = """
const sheet = new CSSStyleSheet();
sheet.replaceSync("*, ::before, ::after { backdrop-filter: none !important; animation-iteration-count: 1 !important }");
document.adoptedStyleSheets.push(sheet);
"""


def install_pack(folder: Path) -> None:
    """Copies all that a clone would hold. The host gives some folders a meaning by their names alone."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(command, cwd=PACK, encoding="utf-8").split("\0")
    for name in names:
        if (PACK / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(PACK / name, folder / name)


def model_links() -> list[dict[str, str]]:
    """Every model that a workflow names, as the frontend wants it described."""
    folders = yaml.safe_load((PACK / "tools" / "model_links.yaml").read_bytes())
    return [
        {"name": url.rsplit("/")[-1], "url": url, "directory": name} for name, urls in folders.items() for url in urls
    ]


class Server:
    """A ComfyUI process on loopback, with its own folders under `base`. It runs inside a `with` block.

    It starts with the flags in $COMFYUI_FLAGS, or with --cpu if that is unset.
    The workflows' models are there as empty files, which is enough for a workflow to load and to pass validation.
    With `output`, that is its output folder, which it may share with others.
    """

    def __init__(self, comfyui: Path, base: Path, *other_packs: Path, output: Path | None = None) -> None:
        self._comfyui = comfyui
        self.base = base
        self.output = output or base / "output"
        self.input = base / "input"
        self.models = base / "models"
        for link in model_links():
            (self.models / link["directory"]).mkdir(parents=True, exist_ok=True)
            (self.models / link["directory"] / link["name"]).touch()
        for pack in other_packs:
            shutil.copytree(pack, base / "custom_nodes" / pack.name)
        install_pack(base / "custom_nodes" / PACK_NAME)

    def __enter__(self) -> Self:
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        command = [sys.executable, "main.py", *shlex.split(os.environ.get("COMFYUI_FLAGS", "--cpu"))]
        command += ["--listen", "127.0.0.1", "--port", str(port)]
        command += ["--base-directory", str(self.base), "--database-url", "sqlite:///:memory:", "--disable-api-nodes"]
        command += ["--output-directory", str(self.output)]
        log = self.base / "server.log"
        with log.open("ab") as file:
            self.process = subprocess.Popen(command, cwd=self._comfyui, stdout=file, stderr=subprocess.STDOUT)
        deadline = time.monotonic() + _START_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                self.call("/system_stats")
            except URLError:
                time.sleep(0.2)
            else:
                return self
        self.__exit__()
        raise RuntimeError(f"ComfyUI did not start:\n{log.read_text()[-3000:]}")

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def restart(self) -> None:
        """Kills the server, and starts it again on the same folders and a new port."""
        self.__exit__()
        self.__enter__()

    def call(self, route: str, body: Any = None) -> Any:
        """Gets a route's JSON, or posts `body` to it."""
        return call(self.url, route, body)

    def run(self, prompt: dict[str, Any]) -> dict[str, Any]:
        """Queues an API prompt, waits for it, and gives each FilmWeaver node's report by node id."""
        return wait(self.url, queue(self.url, prompt))

    def chunk_log(self, event: str) -> list[str]:
        """The keys of the chunks that the waiting pack's model has `started` or `ended` here."""
        log = self.base / "chunks.log"
        lines = log.read_text().splitlines() if log.exists() else []
        return [line.split()[1] for line in lines if line.startswith(event)]

    def saved(self, file: dict[str, str]) -> Path:
        """The path of a file that a node's report names."""
        return self.output / file["subfolder"] / file["filename"]


@contextmanager
def frontend(server: Server, vue_nodes: bool = False, size: tuple[int, int] = (1600, 1000)) -> Iterator[Page]:
    """Opens the frontend in Chromium. The page can reach nothing but this machine's loopback."""
    server.call("/settings", {"Comfy.TutorialCompleted": True, "Comfy.VueNodes.Enabled": vue_nodes})
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=_CHROMIUM_FLAGS)
        page = browser.new_page(viewport={"width": size[0], "height": size[1]})
        page.set_default_timeout(120_000)
        page.add_init_script(_NO_DECORATION)
        page.goto(server.url)
        page.wait_for_function("!!window.app?.extensionManager?.workflow?.activeWorkflow")
        page.wait_for_function("!document.querySelector('.p-blockui-mask, #splash-loader')")
        yield page
        browser.close()


def open_workflow(page: Page, path: Path) -> None:
    """Loads a UI workflow's file into the page."""
    page.evaluate("([ui, name]) => app.loadGraphData(ui, true, true, name)", [json.loads(path.read_bytes()), path.stem])


def open_template(page: Page, name: str) -> None:
    """Opens one of the pack's workflows as a newcomer does: by mouse, through the Templates dialog."""
    page.get_by_role("button", name="Templates").first.click()
    page.get_by_role("dialog").get_by_text(PACK_NAME, exact=True).first.click()
    card = page.get_by_test_id(f"template-workflow-{name}")
    card.scroll_into_view_if_needed()
    page.wait_for_function("(image) => image.naturalWidth > 0", arg=card.locator("img").first.element_handle())
    tabs = page.evaluate("app.extensionManager.workflow.openWorkflows.length")
    card.click()
    page.wait_for_function(f"app.extensionManager.workflow.openWorkflows.length > {tabs}")
    page.wait_for_selector("[role=dialog]", state="detached")


def start_run(page: Page) -> str:
    """Presses Run, and gives the run's id. A refusal is a `RuntimeError`."""
    with page.expect_response(
        lambda response: response.url.endswith("/prompt") and response.request.method == "POST"
    ) as sent:
        page.get_by_test_id("queue-button").click()
    reply = sent.value.json()
    if reply["node_errors"] or "error" in reply:
        raise RuntimeError(f"ComfyUI refused the workflow: {reply}")
    return str(reply["prompt_id"])


def press_run(page: Page, server: Server) -> dict[str, Any]:
    """Presses Run, and gives each FilmWeaver node's report by node id. A failed node is a `QueueError`."""
    return wait(server.url, start_run(page))
