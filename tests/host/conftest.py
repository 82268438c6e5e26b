from pathlib import Path

import pytest

from tools.comfyui import Server
from tools.paths import NO_COMFYUI, find_comfyui


@pytest.fixture(scope="session")
def comfyui():
    return find_comfyui() or pytest.skip(NO_COMFYUI)


@pytest.fixture(scope="session")
def server(comfyui, tmp_path_factory):
    with Server(comfyui, tmp_path_factory.mktemp("comfyui"), Path(__file__).with_name("tiny_pack")) as running:
        yield running
