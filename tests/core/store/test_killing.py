"""A process that is killed outright, with no chance to tidy up."""

import multiprocessing
import os
import signal

import pytest

from fw_core.export.joining import export
from fw_core.media import video
from fw_core.store.store import Store
from tests.painter import Painter, direct

SCRIPT = "seconds: 2\nshots: [red, green, more red]"


def make(folder, painter):
    store = Store(folder / "store")
    export(store, [card.keyed.shot for card in direct(store, SCRIPT, painter=painter)], folder / "film.mp4")
    return (folder / "film.mp4").read_bytes()


def killed(folder, name, calls):
    """After that many calls, so that what the last one made is not yet in its place."""
    painter = Painter()
    owner = video if hasattr(video, name) else painter
    original, left = getattr(owner, name), iter(range(1, calls))

    def fatal(*arguments):
        result = original(*arguments)
        return result if next(left, None) else os.kill(os.getpid(), signal.SIGKILL)

    setattr(owner, name, fatal)
    make(folder, painter)


@pytest.mark.skipif(os.name == "nt", reason="Windows has neither fork nor SIGKILL")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(
    ("name", "calls", "left"), [("sample", 4, 3), ("decode", 4, 2), ("write", 4, 2), ("write", 8, 0), ("join", 1, 0)]
)
def test_a_kill_loses_at_most_the_chunk_in_flight(tmp_path, name, calls, left):
    process = multiprocessing.get_context("fork").Process(target=killed, args=(tmp_path / "killed", name, calls))
    process.start()
    process.join(60)
    assert process.exitcode == -signal.SIGKILL and not (tmp_path / "killed" / "film.mp4").exists()
    painter = Painter()
    assert make(tmp_path / "killed", painter) == make(tmp_path / "whole", Painter())
    assert len(painter.sampled) == left
