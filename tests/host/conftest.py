import asyncio
import os
import sys
from importlib import import_module
from pathlib import Path

import pytest
from playwright.sync_api import Error, expect

from tests.host.in_process import Host
from tools.comfyui import PACK_NAME, WAITING_PACK, Server, frontend
from tools.paths import NO_COMFYUI, PACK, find_comfyui


@pytest.fixture(scope="session")
def comfyui():
    return find_comfyui() or pytest.skip(NO_COMFYUI)


@pytest.fixture(scope="session")
def server(comfyui, tmp_path_factory):
    with Server(
        comfyui, tmp_path_factory.mktemp("comfyui"), Path(__file__).with_name("tiny_pack"), WAITING_PACK
    ) as running:
        yield running


@pytest.fixture(scope="session")
def host(comfyui, tmp_path_factory):
    """The real ComfyUI with the pack in it, imported into this process so that tests can see tensors."""
    base = tmp_path_factory.mktemp("comfyui")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(comfyui)  # first, or the pack's `nodes` would hide the host's
        arguments = import_module("comfy.cli_args").args
        arguments.cpu, arguments.base_directory = True, str(base)
        assert asyncio.run(import_module("nodes").load_custom_node(str(PACK)))
        yield Host(next(name for name in sys.modules if name.endswith(".nodes.backbones")), base)


@pytest.fixture(scope="module", params=[False, True], ids=["canvas", "vue"])
def browser_page(server, request):
    try:
        with frontend(server, vue_nodes=request.param, size=(1920, 1080)) as opened:
            yield opened
    except Error as error:
        if "Executable doesn't exist" not in str(error) or os.environ.get("CI"):
            raise
        pytest.skip("there is no Chromium on PATH, at $CHROMIUM_PATH or from `playwright install chromium`")


@pytest.fixture
def page(server, browser_page):
    """The real frontend, in each of its renderers. An error in the pack's scripts fails the test."""
    errors = []

    def note(error):
        errors.extend([error.stack] if PACK_NAME in (error.stack or "") else [])

    def note_logged(message):  # the frontend catches and logs what a listener or an extension throws
        errors.extend([message.text] if "Uncaught error in" in message.text or "'FilmWeaver." in message.text else [])

    browser_page.on("console", note_logged)
    expect.set_options(timeout=60_000)
    browser_page.on("pageerror", note)
    yield browser_page
    browser_page.remove_listener("pageerror", note)
    browser_page.remove_listener("console", note_logged)
    server.call("/interrupt", {})
    assert not errors
