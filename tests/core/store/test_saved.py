import json
import os
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fw_core.errors import FilmWeaverError
from fw_core.export.joining import preview
from fw_core.film.caches import TemporalCache
from fw_core.sampling.backbone import Model
from fw_core.sampling.render import render
from fw_core.sampling.request import Request
from fw_core.store.files import safe_name
from fw_core.store.pruning import usage
from fw_core.store.saved import chosen_manifest, load_film, save_film
from fw_core.store.store import Store
from fw_core.store.takes import lock
from tests.painter import Painter, direct, film_of

SCRIPT = "seconds: 0.5\ncast: {r: a red fox}\nshots: ['@r sits.', '@r hops.']"


@pytest.fixture
def saved(store, tmp_path):
    film, folder = film_of(direct(store, SCRIPT)), tmp_path / "films" / "fox"
    assert save_film(store, film, folder) == 1
    return film, folder


def test_a_moved_film_is_continued_as_it_would_have_been_at_home(store, saved, tmp_path):
    def continued(store, film):
        model, past = Model(Painter(), correct_drift=False), TemporalCache(film.shot(1).shot)
        extended = render(model, store, Request("more", 1, 0, temporal_cache=past)).shot
        (card,) = direct(store, "cast: {fox: a red fox}\nshots: [{prompt: '@fox runs.', seconds: 1}]", before=film)
        assert card.slots[0][0].purpose == "fox"
        return np.array([*store.frames(extended), *store.frames(card.keyed.shot)])

    film, folder = saved
    at_home, moved = continued(store, film), shutil.move(folder, tmp_path / "elsewhere")
    shutil.rmtree(store.root)
    other = Store(tmp_path / "other")
    assert load_film(other, chosen_manifest(moved)) == film
    assert np.array_equal(continued(other, film), at_home)


def test_saving_again_adds_a_version_only_for_a_change_and_loses_none(store, saved):
    film, folder = saved
    assert save_film(store, film, folder) == 1
    retaken = film_of(direct(store, SCRIPT, '{"2": {"take": 2}}'))
    assert save_film(store, retaken, folder) == 2
    assert [load_film(store, chosen_manifest(folder, version)) for version in (0, 1)] == [retaken, film]


def test_pruning_removes_only_what_is_old_and_in_no_saved_film(store, saved):
    other = "seconds: 0.5\nshots: [green]"
    direct(store, other)
    assert usage(store, 7, remove=True).unused == 0
    for path in store.root.rglob("*.*"):
        os.utime(path, (0, 0))
    assert usage(store, 7, remove=True).unused > 0 and Store(store.root).id != store.id
    assert [card.sampled for card in (*direct(store, SCRIPT), *direct(store, other))] == [0, 0, 1]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder, _: next(folder.rglob("*.video")).unlink(), "lost or damaged store/clips"),
        (lambda folder, _: next(folder.rglob("*.png")).write_bytes(b"half"), "lost or damaged store/images"),
        (lambda _, manifest: manifest.update(version=3), "newer FilmWeaver"),
        (lambda _, manifest: manifest["film"]["shots"][0]["shot"].update(frames=999), "damaged at shot 1"),
        (lambda _, manifest: manifest["film"]["shots"][0]["shot"]["chunks"][0].update(clip="../x"), "not the key"),
    ],
)
def test_a_damaged_film_says_what_is_wrong(saved, tmp_path, spoil, message):
    path = chosen_manifest(saved[1])
    manifest = json.loads(path.read_bytes())
    spoil(saved[1], manifest)
    path.write_text(json.dumps(manifest))
    with pytest.raises(FilmWeaverError, match=message):
        load_film(Store(tmp_path / "other"), path)


@given(st.text() | st.sampled_from(["CON", "nul.txt", "a/b", "..", "C:\\x", "\u732b's film", "a" * 59 + " b"]))
def test_any_name_becomes_one_folder_that_windows_takes(text):
    name = safe_name(text)
    assert safe_name(name) == name and name[-1] not in ". " and not set(name) & set('<>:"/\\|?*\0')
    assert name.split(".")[0].upper() not in ("CON", "NUL")


@pytest.mark.parametrize("suffix", ["video", "png", "safetensors"])
def test_a_cut_file_is_refused(saved, tmp_path, suffix):
    path, cut = chosen_manifest(saved[1]), next(saved[1].rglob(f"*.{suffix}"))
    cut.write_bytes(cut.read_bytes()[:-40])
    with pytest.raises(FilmWeaverError, match="lost or damaged"):
        load_film(Store(tmp_path / "other"), path)


def test_versions_keep_their_numbers_when_one_is_deleted(store, saved):
    films = [saved[0], *(film_of(direct(store, SCRIPT, f'{{"2": {{"take": {take}}}}}')) for take in (2, 3))]
    assert [save_film(store, film, saved[1]) for film in films] == [1, 2, 3]
    (saved[1] / "film_0001.json").unlink()
    assert load_film(store, chosen_manifest(saved[1], 2)) == films[1]
    assert save_film(store, films[0], saved[1]) == 4
    with pytest.raises(FilmWeaverError, match=r"no version 1\..* one of 2, 3, 4"):
        chosen_manifest(saved[1], 1)


def test_long_names_that_differ_late_stay_apart():
    assert safe_name("a" * 70 + "1") != safe_name("a" * 70 + "2")


def test_a_damaged_film_and_a_users_own_json_stop_no_save_and_no_pruning(store, saved, tmp_path):
    film, folder = saved
    (folder / "film_0001.json").write_text('{"version": 1, "fi')
    for place in (folder, tmp_path):
        (place / "film-notes.json").write_text('{"todo": []}')
        (place / "film_list.json").write_text("[]")
    assert save_film(store, film, folder) == 2 and load_film(store, chosen_manifest(folder)) == film
    direct(store, "seconds: 0.5\nshots: [green]")
    pruned = usage(store, 0, remove=True)
    assert pruned.unused and not pruned.notices and direct(store, "seconds: 0.5\nshots: [green]")[0].sampled


@pytest.mark.parametrize("damaged", [["locks"], ["locks", "takes"], ["manifest"]], ids="+".join)
def test_pruning_keeps_all_that_an_unreadable_record_may_need(store, tmp_path, damaged):
    (card,) = direct(store, "seconds: 0.5\nshots: [red]")
    (other,) = direct(store, "seconds: 0.5\nshots: [green]")
    spare = preview(store, other.keyed.shot)
    if damaged == ["manifest"]:
        paths = [tmp_path / "film-red.json"]
    else:
        lock(store, card.take)
        paths = [store.path(kind, card.result) for kind in damaged]
    for path in paths:
        path.write_text('{"keyed": {"sh')
    notices = usage(store, 0, remove=True).notices
    assert len(list(store.frames(card.keyed.shot))) == 12 and not spare.exists()
    assert store.holds(other.keyed.shot.chunks[0]) == bool(notices) == (damaged != ["locks"])
    assert all(paths[0].name in notice for notice in notices)


def test_a_locked_takes_preview_outlasts_pruning(store):
    (card,) = direct(store, "seconds: 0.5\nshots: [red]")
    lock(store, card.take)
    shown = preview(store, card.keyed.shot)
    usage(store, 0, remove=True)
    assert shown.exists()
