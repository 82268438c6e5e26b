import asyncio
import sys
from importlib import import_module
from pathlib import Path

import pytest

from tests.host.in_process import Host
from tools.comfyui import Server
from tools.paths import NO_COMFYUI, PACK, find_comfyui


@pytest.fixture(scope="session")
def comfyui():
    return find_comfyui() or pytest.skip(NO_COMFYUI)


@pytest.fixture(scope="session")
def server(comfyui, tmp_path_factory):
    with Server(comfyui, tmp_path_factory.mktemp("comfyui"), Path(__file__).with_name("tiny_pack")) as running:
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
