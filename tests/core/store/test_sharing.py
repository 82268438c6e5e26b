"""Two writers of one entry."""

import errno
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import pytest
import torch

from fw_core.store.digest import digest
from fw_core.store.store import Store


def no_links(*_):
    raise OSError(errno.EPERM, "Operation not permitted")


@pytest.mark.parametrize("has_links", [True, False])
def test_writers_who_end_together_all_go_on_with_one_result(store, monkeypatch, has_links):
    if not has_links:
        monkeypatch.setattr(Path, "hardlink_to", no_links)
    together = Barrier(8)

    def write(writer):
        own = Store(store.root)
        results = []
        for entry in range(40):
            together.wait()
            results.append(int(own.put(digest(entry), {"value": torch.tensor(writer)})["value"]))
        return results

    with ThreadPoolExecutor(8) as pool:
        seen = list(pool.map(write, range(8)))
    assert seen == [[int(store.tensors(digest(entry))["value"]) for entry in range(40)]] * 8
    assert not list(store.root.rglob("*.part"))
