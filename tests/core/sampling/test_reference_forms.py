"""Each model is shown and told its references as it was trained to be."""

from fractions import Fraction

import numpy as np
import pytest

from fw_core.film.caches import ShotCache
from fw_core.film.cast import SETTING, Subject
from fw_core.film.prompt import Mentions, Prompt
from fw_core.film.references import Reference
from fw_core.film.shot import Format
from fw_core.sampling.reference_forms import CutOuts, MemoryBank, Sheet, WholeFrames
from fw_core.sampling.request import Request
from fw_core.sampling.sections import Sections

CANVAS = Format(768, 448, Fraction(24))
MARA, TOM = Subject("a woman in a green coat", name="mara"), Subject("a tall man", name="tom")
KITCHEN = Subject("a narrow kitchen", "place", name="kitchen")
PROMPT = Mentions([MARA, TOM, KITCHEN]).prompt("@mara waves to @tom in @kitchen, and @mara smiles.").with_style("Noir")


def asking(prompt, references):
    return Request(prompt, 1, shot_cache=ShotCache(tuple(references)))


@pytest.fixture
def masked(store):
    """A red figure on a blue frame, and its mask."""
    figure = np.zeros((90, 160, 1), bool)
    figure[20:80, 100:130] = True
    picture = np.where(figure, (200, 0, 0), (0, 0, 200)).astype(np.uint8)
    mask = np.where(figure, (255,) * 3, 0).astype(np.uint8)
    return Reference(store.put_image(picture), subject=MARA, mask=store.put_image(mask))


def test_vace_gets_the_setting_first_and_each_subject_large_and_alone_on_white(store, masked):
    references = CutOuts().in_order([masked, Reference(masked.image, subject=SETTING)])
    setting, subject = CutOuts().pictures(store, references, CANVAS)
    assert setting[224, 50].tolist() == [0, 0, 200]
    assert subject.shape == (448, 768, 3) and (subject[:, :200] == 255).all()
    is_red = (subject[..., 0] > 150) & (subject[..., 2] < 50)
    assert is_red.any(1).mean() > 0.85 and not (subject[..., 2].astype(int) - subject[..., 0] > 50).any()


def test_the_papers_model_gets_a_masked_picture_whole_on_white(store, masked):
    picture = WholeFrames().picture(store, masked)
    assert (picture.shape, picture[0, 0].tolist(), picture[50, 110].tolist()) == ((90, 160, 3), [255] * 3, [200, 0, 0])


def test_storymem_gets_its_bank_in_the_order_of_the_film():
    references = [Reference("a", 3, 0), Reference("b", 1, 9), Reference("c"), Reference("d", 1, 2)]
    assert [reference.image for reference in MemoryBank().in_order(references)] == list("cdba")


@pytest.mark.parametrize("count", range(1, 7))
def test_an_ltx_sheet_shows_every_picture_whole_on_black_and_none_fills_it(store, count):
    greys = range(10, 10 + count)
    references = [Reference(store.put_image(np.full((48, 83, 3), grey, np.uint8))) for grey in greys]
    (sheet,) = Sheet().pictures(store, references, CANVAS)
    assert np.unique(sheet).tolist() == [0, *greys]
    for grey in greys:
        height, width = np.ptp(np.argwhere(sheet[..., 0] == grey), axis=0) + 1
        assert width / height == pytest.approx(83 / 48, rel=0.02) and width * height < 768 * 448 / 2


def test_each_ltx_panel_is_described_where_it_is(store, masked):
    references = [masked, Reference(masked.image, subject=KITCHEN)]
    (sheet,) = Sheet().pictures(store, references, CANVAS)
    assert sheet[:, :384, 2].max() < 50 < sheet[:, 384:, 2].max()
    assert Sheet().wording(asking(PROMPT, references)) == (
        "Reference sheet: Left Panel (Character): A woman in a green coat. Right Panel (Setting): A narrow kitchen.\n\n"
        "Generated video: Noir. a woman in a green coat waves to a tall man in a narrow kitchen, and a woman in a "
        "green coat smiles."
    )


def sections(prompt, *subjects):
    text = Sections().wording(asking(prompt, [Reference("image", subject=subject) for subject in subjects]))
    return {name: body.split("\n") for name, body in (part.split(":\n", 1) for part in text.split("\n\n"))}


def test_a_member_is_one_h3_subject_across_her_pictures_and_a_place_is_only_a_setting():
    found = sections(PROMPT, MARA, KITCHEN, MARA)
    assert (
        list(found)
        == (
            "subject_definitions summary retention_analysis detailed_description overall_soundscape non_diegetic_music"
        ).split()
    )
    assert found["subject_definitions"] == [
        "<Subject 1> is the character in <Picture 1> and <Picture 3>: a woman in a green coat.",
        "<Subject 2> is the setting in <Picture 2>, without the people in it: a narrow kitchen.",
    ]
    assert [": fully_preserved - " in line for line in found["retention_analysis"]] == [True, True]
    assert found["detailed_description"] == [
        "The target video is in this style: Noir.",
        "[Shot 1] <Subject 1> (a woman in a green coat) waves to a tall man in <Subject 2> (a narrow kitchen), "
        "and <Subject 1> smiles.",
    ]


def test_every_h3_subject_is_cited_though_the_prompt_does_not_name_it():
    (description,) = sections(Prompt.of("She waits."), MARA, SETTING, None)["detailed_description"]
    assert all(f"<Subject {number}>" in description for number in (1, 2, 3))


def test_twins_are_two_h3_subjects():
    assert len(sections(PROMPT, MARA, Subject(MARA.description, twin=1))["subject_definitions"]) == 2


def test_hand_written_sections_pass_untouched_whatever_the_style():
    text = "subject_definitions:\n<Subject 1> is mine.\n\ndetailed_description:\n[Shot 1] It waits."
    assert Sections().wording(asking(Prompt.of(text).with_style("Noir"), [Reference("image", subject=MARA)])) == text
