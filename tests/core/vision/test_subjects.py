"""The finder's own logic, on painted rectangles. The three models are replaced by rules about colour."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image

from fw_core.errors import FilmWeaverError
from fw_core.evaluation.finders import LocalFinder
from fw_core.film.cast import Subject
from fw_core.store.store import Store
from fw_core.vision.detector import Detector
from fw_core.vision.matcher import Matcher
from fw_core.vision.model_files import ModelFiles
from fw_core.vision.segmenter import Segmenter
from fw_core.vision.subjects import MAX_PICTURES, SubjectFinder, View

COLOURS = {"red": (255, 0, 0), "green": (0, 255, 0), "blue": (0, 0, 255)}
RED, GREEN, BLUE = (Subject(f"a man in {colour}") for colour in COLOURS)
SIDE = 64
LEFT, RIGHT, SMALL, CLOSE = (4, 16, 28, 64), (36, 16, 60, 64), (40, 48, 48, 64), (0, 0, 60, 64)


def painted(ground=0, **boxes):
    picture = np.full((SIDE, SIDE, 3), ground, np.uint8)
    for colour, (left, top, right, bottom) in boxes.items():
        picture[top:bottom, left:right] = COLOURS[colour]
    return picture


@pytest.fixture
def models(monkeypatch):
    """Counts each model's passes. With `ragged` set, the segmenter is unsure of everything."""
    calls = Counter()

    def proposals(self, image):
        calls["detector"] += 1
        boxes, weights = [torch.zeros(4)], [[0.0, 0.0]]
        for colour in COLOURS.values():
            if extent := Image.fromarray((self._store.image(image) == colour).all(2)).getbbox():
                left, top, right, bottom = extent
                boxes += [torch.tensor(extent) / SIDE, torch.tensor([left, top, right, (2 * top + bottom) / 3]) / SIDE]
                weights += [[10.0, 0.0], [0.0, 10.0]]
        return {
            "boxes": torch.stack(boxes),
            "weights": torch.tensor(weights),
            "biases": torch.full((len(boxes), 1), -9),
        }

    def embed_crop(self, image, box):
        calls["matcher"] += 1
        crop = self._store.image(image)[box.slices((SIDE, SIDE))]
        return F.normalize(torch.tensor(crop).float().mean((0, 1)), dim=0)

    def embed_caption(self, caption):
        calls["matcher"] += 1
        return {"weights": torch.tensor([20.0 * (name in caption) for name in COLOURS]), "bias": torch.tensor([-20.0])}

    def segment(self, image, figure):
        calls["segmenter"] += 1
        logits = torch.full((SIDE, SIDE), -8.0)
        logits[figure.box.slices(logits.shape)] = 0.5 if calls["ragged"] else 8
        return logits

    monkeypatch.setattr(Detector, "_proposals", proposals)
    monkeypatch.setattr(Detector, "_embed", lambda self, query: torch.eye(2)[int("face" in query)])
    monkeypatch.setattr(Matcher, "_embed_crop", embed_crop)
    monkeypatch.setattr(Matcher, "_embed_caption", embed_caption)
    monkeypatch.setattr(Segmenter, "_segment", segment)
    return calls


def marked(store, mask):
    return Image.fromarray(store.image(mask) > 127).getbbox()


def test_each_member_gets_their_own_figure_from_a_shared_picture(store, models):
    image = store.put_image(painted(red=LEFT, green=RIGHT))
    finder = SubjectFinder(store)
    assert marked(store, finder.best_view(RED, [RED, GREEN], [image]).mask) == LEFT
    assert marked(store, finder.best_view(GREEN, [RED], [image]).mask) == RIGHT


def test_the_larger_face_wins_and_of_equal_ones_the_earlier(store, models):
    images = [store.put_image(picture) for picture in (painted(red=SMALL), painted(red=LEFT), painted(red=RIGHT))]
    assert SubjectFinder(store).best_view(RED, [], images).image == images[1]


def test_a_member_who_is_not_seen_gets_nothing_and_no_outline_is_made(store, models):
    images = [store.put_image(painted(red=LEFT)), store.put_image(painted())]
    assert SubjectFinder(store).best_view(BLUE, [RED], images) is None
    assert SubjectFinder(store).best_view(BLUE, [], []) is None
    assert not models["segmenter"]


def test_a_ragged_outline_gives_way_to_a_crop(store, models):
    models["ragged"] = 1
    view = SubjectFinder(store).best_view(RED, [], [store.put_image(painted(red=LEFT))])
    assert view.is_crop and marked(store, view.mask) == LEFT


def test_a_place_is_a_whole_frame_and_needs_no_detector(store, models):
    images = [store.put_image(painted(ground)) for ground in ((0, 0, 200), (0, 200, 0))]
    field = Subject("a green field", "place")
    assert SubjectFinder(store).best_view(field, [RED], images) == View(images[1], is_clear=True)
    assert SubjectFinder(store).mask_of(field, images[1]) is None
    assert not models["detector"] and not models["segmenter"]


def test_a_prop_that_the_detector_cannot_name_is_shown_by_its_whole_frame(store, models):
    images = [store.put_image(painted(red=LEFT)), store.put_image(painted((0, 200, 0)))]
    assert SubjectFinder(store).best_view(Subject("a green mist", "prop"), [], images) == View(images[1])


def test_a_close_portrait_keeps_the_person_whatever_the_description(store, models):
    mask = SubjectFinder(store).mask_of(BLUE, store.put_image(painted(red=CLOSE)))
    assert marked(store, mask) == CLOSE and not models["matcher"]


def test_in_their_own_picture_the_description_tells_a_member_from_a_bystander(store, models):
    assert marked(store, SubjectFinder(store).mask_of(GREEN, store.put_image(painted(red=LEFT, green=SMALL)))) == SMALL


def test_a_rerun_uses_no_model_and_a_second_member_no_detector(store, models):
    images = [store.put_image(painted(red=LEFT, green=RIGHT)), store.put_image(painted(red=SMALL))]

    def find():
        finder = SubjectFinder(Store(store.root))
        return finder.best_view(RED, [GREEN], images), finder.mask_of(RED, images[0])

    first = find()
    models.clear()
    assert find() == first and not models
    assert SubjectFinder(store).best_view(GREEN, [RED], images) and not models["detector"]


def test_a_pruned_mask_is_made_again(store, models):
    images = [store.put_image(painted(red=LEFT))]
    view = SubjectFinder(store).best_view(RED, [], images)
    store.path("images", view.mask).unlink()
    assert SubjectFinder(store).best_view(RED, [], images) == view and marked(store, view.mask) == LEFT


def test_in_long_footage_only_the_likeliest_pictures_are_searched(store, models):
    images = [store.put_image(painted(ground, green=LEFT)) for ground in range(2 * MAX_PICTURES)]
    images.append(store.put_image(painted(red=LEFT)))
    assert SubjectFinder(store).best_view(RED, [], images).image == images[-1]
    assert models["detector"] == MAX_PICTURES


def test_the_evaluator_gets_a_box_for_each_member_who_is_there(store, models):
    boxes = LocalFinder()(store, painted(red=LEFT, green=RIGHT), [one.description for one in (GREEN, BLUE, RED)])
    assert [box and tuple(edge * SIDE for edge in box) for box in boxes] == [RIGHT, None, LEFT]


def test_retrieve_writes_a_cut_out_for_each_member_and_names_those_it_missed(run, models, tmp_path):
    paths = [tmp_path / "one.png", tmp_path / "two.png"]
    Image.fromarray(painted(red=LEFT)).save(paths[0])
    Image.fromarray(painted(green=RIGHT)).save(paths[1])
    members = [word for one in (GREEN, BLUE, RED) for word in ("--member", one.description)]
    arguments = "retrieve", "They meet.", *paths, *members, "-k", 1, "--out", tmp_path / "cast"
    result = run(*arguments)
    assert result["picked"] == [str(paths[1]), str(paths[0])] and result["not_found"] == [BLUE.description]
    for pick, subject, colour in zip(result["picks"], (GREEN, RED), ("green", "red"), strict=True):
        picture = np.array(Image.open(pick["cut_out"]))
        assert pick["member"] == subject.description and Path(pick["cut_out"]).parent == tmp_path / "cast"
        assert tuple(picture[0, 0]) == (255, 255, 255) and tuple(picture[30, 14]) == COLOURS[colour]
    models.clear()
    assert run(*arguments) == result and not models


def test_retrieve_refuses_an_empty_member_and_cut_outs_of_nobody(refusal, tmp_path):
    assert "--member is empty" in refusal("retrieve", "A fox.", tmp_path / "a.png", "--member", " ")
    assert "no --member" in refusal("retrieve", "A fox.", tmp_path / "a.png", "--out", tmp_path)


def test_a_folder_takes_the_place_of_a_download_and_says_what_it_lacks(tmp_path):
    files = ModelFiles("maker/eye", ("config.json", "model.safetensors"))
    (tmp_path / "eye").mkdir()
    (tmp_path / "eye" / "config.json").touch()
    with pytest.raises(FilmWeaverError, match=r"lacks model\.safetensors"):
        files.located(tmp_path)
    (tmp_path / "eye" / "model.safetensors").touch()
    assert files.located(tmp_path) == tmp_path / "eye"
