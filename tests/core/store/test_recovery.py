"""Each fault ends in recovery or a clear message. No finished work is lost, and nothing bad is stored as good."""

import errno
import os
import shutil
import socket
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count
from pathlib import Path
from threading import Barrier

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from fw_core.errors import FilmWeaverError
from fw_core.export.joining import export
from fw_core.media import video
from fw_core.media.trailer import is_sealed
from fw_core.sampling.backbone import Model
from fw_core.sampling.render import render
from fw_core.sampling.request import Request
from fw_core.script.running import Observer
from fw_core.script.running import run as run_script
from fw_core.store.pruning import usage
from fw_core.store.saved import chosen_manifest, load_film, save_film
from fw_core.store.store import Store
from tests.painter import Painter, direct, film_of, production
from tools.paths import PACK

SCRIPT = "cast: {r: a red fox}\nshots: [{prompt: '@r sits.', seconds: 1.2}, {prompt: '@r hops.', seconds: 0.3}]"
CHUNKS = 3


def filmed(store, painter=None, progress=lambda *_: None):
    cards = run_script(production(store, SCRIPT, painter=painter), Observer(progress))
    export(store, [card.keyed.shot for card in cards], store.root.parent / "film.mp4", progress=progress)
    return np.array(list(video.read_clip(store.root.parent / "film.mp4")))


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("clean") / "store")
    return store, filmed(store)


def flipped(data):
    middle = len(data) * 3 // 4
    return data[:middle] + bytes([data[middle] ^ 16]) + data[middle + 1 :]


SPOILS = {"deleted": None, "empty": lambda data: b"", "cut": lambda data: data[: len(data) // 2], "flipped": flipped}


@pytest.mark.parametrize("spoil", SPOILS)
def test_any_one_file_of_the_store_can_be_lost_or_damaged(clean, tmp_path, spoil):
    for number, original in enumerate(sorted(clean[0].root.rglob("*.*"))):
        if spoil == "flipped" and original.suffix == ".json":
            continue
        root = shutil.copytree(clean[0].root, tmp_path / str(number) / "store")
        path, painter = root / original.relative_to(clean[0].root), Painter()
        path.write_bytes(SPOILS[spoil](path.read_bytes())) if SPOILS[spoil] else path.unlink()
        try:
            pictures = filmed(Store(root), painter)
        except FilmWeaverError as error:
            assert "Run again" in str(error)
            pictures = filmed(Store(root), painter)
        assert np.array_equal(pictures, clean[1]) and len(painter.sampled) <= 1, path


def test_a_flipped_bit_is_noticed_in_a_clip_and_in_latents(store):
    (chunk,) = (shot := render(Model(Painter()), store, Request("red", 1, 0)).shot).chunks
    for path in (store.path("clips", chunk.clip), store.path("tensors", chunk.latents)):
        path.write_bytes(flipped(path.read_bytes()))
    with pytest.raises(FilmWeaverError, match="deleted or damaged"):
        next(store.frames(shot))
    assert store.find(chunk.latents) is None and Store(store.root).id != store.id


def test_a_disk_that_fills_at_any_write_says_so_and_keeps_what_was_finished(clean, tmp_path, monkeypatch):
    for room in count(1, 3):
        store, painter, writes = Store(tmp_path / str(room) / "store"), Painter(), count()

        def fsync(_, writes=writes, room=room):
            if next(writes) >= room:
                raise OSError(errno.ENOSPC, "No space left on device")

        with monkeypatch.context() as full:
            full.setattr(os, "fsync", fsync)
            try:
                filmed(store, painter)
                break
            except FilmWeaverError as error:
                assert "The disk is full" in str(error) and not list(tmp_path.rglob("*.part"))
        assert np.array_equal(filmed(store, painter), clean[1]) and len(painter.sampled) <= CHUNKS + 1
    assert room > 15


def test_cancel_at_any_moment_loses_at_most_the_chunk_in_flight(clean, tmp_path):
    for moment in (*range(20), 30, 45):
        store, painter, calls = Store(tmp_path / str(moment) / "store"), Painter(), count()

        def progress(*_, calls=calls, moment=moment):
            if next(calls) == moment:
                raise KeyboardInterrupt  # the host's Cancel is no Exception either

        with pytest.raises(KeyboardInterrupt):
            filmed(store, painter, progress)
        assert not list(tmp_path.rglob("*.part")) and not (store.root.parent / "film.mp4").exists()
        assert np.array_equal(filmed(store, painter), clean[1]) and len(painter.sampled) <= CHUNKS + 1


def test_two_that_sample_one_chunk_at_once_both_end_with_the_same_result(store):
    together = Barrier(2)

    class Unrepeatable(Painter):  # as a GPU may be
        def sample(self, job, on_step):
            together.wait(10)
            return {"video": torch.rand(job.frames, 3, 4, 4)}

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(
            lambda _: render(Model(Unrepeatable()), Store(store.root), Request("a", 2, 0)).shot, "ab"
        )
    assert first == second and len(list(store.frames(first))) == 48


@pytest.mark.parametrize(
    ("fault", "raised"),
    [
        (lambda _: torch.empty(2**60, dtype=torch.uint8), RuntimeError),
        (lambda frames: frames * torch.nan, FilmWeaverError),
    ],
    ids=["out of memory", "NaN"],
)
def test_a_decode_that_fails_stores_no_clip_and_keeps_the_latents(store, fault, raised):
    class Failing(Painter):
        def decode(self, *arguments):
            decoded = super().decode(*arguments)
            return replace(decoded, frames=fault(decoded.frames))

    with pytest.raises(raised):
        render(Model(Failing()), store, Request("red", 1, 0))
    assert not list(store.root.rglob("*.video"))
    assert render(Model(Painter()), store, Request("red", 1, 0)).sampled == 0


def test_running_out_of_memory_is_one_line(refusal, monkeypatch):
    monkeypatch.setattr("fw_core.cli.scripts.load_model", lambda _: torch.empty(2**60, dtype=torch.uint8))
    assert "not enough memory" in refusal("plan", PACK / "samples" / "demo.yaml")


def test_with_no_network_clip_is_named_before_any_sampling(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # and never listens
        offline = {"HF_HUB_CACHE": str(tmp_path), "HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        offline["HF_HUB_ETAG_TIMEOUT"] = "1500000000"  # as it is set behind a mirror
        command = [sys.executable, "-m", "fw_core", "render", "samples/demo.yaml", "--out", tmp_path]
        ended = subprocess.run(command, cwd=PACK, env=os.environ | offline, capture_output=True, text=True)
    assert ended.returncode == 2 and "could not be downloaded" in ended.stderr.splitlines()[-1]
    assert not list(tmp_path.rglob("*.video"))


@pytest.mark.skipif(not Path("/proc/self/fd").is_dir(), reason="it needs Linux to see which files are open")
def test_no_open_or_mapped_file_is_renamed_or_deleted_as_windows_forbids_that(tmp_path, monkeypatch):
    def guarded(act):
        def run(*paths, **options):
            held = {os.path.realpath(fd) for fd in Path("/proc/self/fd").iterdir()}
            maps = Path("/proc/self/maps").read_text()
            assert not [path for path in map(str, paths) if path in held or path in maps]
            return act(*paths, **options)

        return run

    for name in ("replace", "unlink"):
        monkeypatch.setattr(Path, name, guarded(getattr(Path, name)))
    store, folder = Store(tmp_path / "store"), tmp_path / "elsewhere" / "fox"
    for _ in range(2):
        filmed(store)
        save_film(store, film_of(direct(store, SCRIPT)), folder)
        assert usage(store, 0, remove=True).unused
        load_film(store, chosen_manifest(folder))
        next(store.root.rglob("*.video")).write_bytes(b"")
    paths = list(tmp_path.rglob("*"))
    assert not any(path.is_symlink() for path in paths) and max(len(str(p.relative_to(tmp_path))) for p in paths) < 90


def test_a_film_that_a_player_holds_open_is_named(store, monkeypatch):
    def in_use(*_):
        raise PermissionError

    shots = [card.keyed.shot for card in direct(store, SCRIPT)]
    export(store, shots, store.root / "film.mp4")
    monkeypatch.setattr(Path, "replace", in_use)
    with pytest.raises(FilmWeaverError, match=r"film\.mp4 is in use"):
        export(store, shots, store.root / "film.mp4")


def test_ten_times_the_shots_hold_no_more_pictures_in_memory(store, tmp_path):
    def peak(shots):
        tracemalloc.start()  # it sees NumPy's arrays, and so every picture
        script = f"seconds: 0.2\nshots: {[f'red {shots} {n}' for n in range(shots)]}"
        export(
            store, [card.keyed.shot for card in direct(store, script, painter=Painter(size=(256, 256)))], tmp_path / "f"
        )
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(20) - peak(2) < 256 * 256 * 3 * 5  # one shot's frames


def test_questions_change_nothing_even_in_a_damaged_store(store):
    chunks = render(Model(Painter()), store, Request("red", 3)).shot.chunks
    entries = [entry for chunk in chunks for entry in (("clips", chunk.clip), ("tensors", chunk.latents))]
    for entry, spoil in zip(entries, ["cut", "cut", "flipped", "flipped"], strict=False):
        store.path(*entry).write_bytes(SPOILS[spoil](store.path(*entry).read_bytes()))

    def files():
        return {path: path.stat().st_mtime_ns for path in store.root.rglob("*")}

    before = files()
    assert [store.has(*entry) for entry in entries] == [False] * 2 + [True] * 4
    assert [store.is_intact(*entry) for entry in entries] == [False] * 4 + [True] * 2
    assert [store.holds(chunk) for chunk in chunks] == [False, True, True]
    assert [store.find(chunk.latents) is None for chunk in chunks] == [True, True, False]
    assert files() == before


def test_a_tensor_file_has_the_same_trailer_as_any_other_and_is_still_safetensors(store):
    tensors = {"z": torch.tensor([True]), "a": torch.ones(3, dtype=torch.uint8), "b": torch.ones(2).bfloat16()}
    store.put("a" * 32, tensors)
    path = store.path("tensors", "a" * 32)
    assert is_sealed(path) and all(load_file(path)[name].equal(tensor) for name, tensor in tensors.items())
