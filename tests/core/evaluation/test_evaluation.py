import json
from dataclasses import replace
from fractions import Fraction
from itertools import combinations
from math import cos, exp, log, sin

import numpy as np
import open_clip
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from fw_core.evaluation import quality
from fw_core.evaluation.consistency import Group, consistency, shortfalls
from fw_core.evaluation.evaluate import Evaluator
from fw_core.evaluation.finders import EndpointFinder
from fw_core.film.film import Film, Role
from fw_core.media import video
from fw_core.media.pictures import cover
from fw_core.retrieval.clip import load_clip
from fw_core.retrieval.keyframes import with_keyframes
from fw_core.script.formats.reading import open_script, read_script
from fw_core.script.plan import Defaults
from fw_core.store.footage import as_shot, store_file
from fw_core.vision.captioner import Captioner
from tests.painter import Painter, direct, film_of
from tools.paths import PACK
from tools.sample_videos import sample_video
from tools.scene_rules import broken_rules
from tools.stand_ins import Endpoint, completion

RABBIT = "a fat grey cartoon rabbit"


def at_angles(*angles):
    return torch.tensor([[cos(angle), sin(angle)] for angle in angles])


@given(st.lists(st.floats(0, 1.5), min_size=2, max_size=6))
def test_consistency_is_the_mean_cosine_over_pairs(angles):
    expected = 100 * np.mean([cos(a - b) for a, b in combinations(angles, 2)])
    groups = [Group(range(len(angles)), at_angles(*angles)), Group([9], at_angles(3))]
    assert consistency(groups) == pytest.approx(expected, abs=1e-3)


def test_the_odd_shot_falls_shortest_and_of_two_neither_does():
    found = shortfalls([Group([1, 2, 3, 4], at_angles(0, 0.1, 1, 0)), Group([1, 5], at_angles(0, 1.5))])
    assert max(found, key=found.get) == 3 and found[5] == pytest.approx(0, abs=1e-4)
    assert found[3] == pytest.approx(100 * ((2 * cos(0.1) + 1) / 3 - (2 * cos(1) + cos(0.9)) / 3), abs=1e-3)


def test_the_two_aesthetic_scales_are_the_head_on_raw_and_on_unit_embeddings():
    head = torch.tensor([[2.0, -1.0]]), torch.tensor([3.5])
    assert quality.aesthetic_scores(torch.tensor([[3.0, 4.0], [0.0, 2.0]]), head) == pytest.approx((3.5, 3.2))


def test_the_aesthetic_head_is_read_by_its_tensors_names(tmp_path):
    weight, bias = torch.arange(768.0)[None], torch.tensor([4.0])
    torch.save({"bias": bias, "weight": weight, "scale": torch.tensor([9.0])}, tmp_path / "head.pth")
    torch.testing.assert_close(quality.load_head(tmp_path / "head.pth"), (weight, bias))
    for other in ({"gain": weight, "offset": bias}, {"weight": weight[:, :512].clone(), "bias": bias}):
        torch.save(other, tmp_path / "other.pth")
        with pytest.raises(ValueError, match="not LAION's linear head"):
            quality.load_head(tmp_path / "other.pth")


def test_aesthetics_of_real_footage_is_what_open_clips_own_preprocessing_gives():
    path = PACK.parent / "shared" / "data" / "aesthetic" / quality.HEAD_FILE
    if not path.exists():
        pytest.skip("LAION's head is not beside the pack")
    picture = next(video.read_clip(sample_video("bigbuckbunny")))
    ours = quality.aesthetics([picture], path)
    model, _, preprocess = open_clip.create_model_and_transforms("hf-hub:timm/vit_large_patch14_clip_224.openai")
    head = torch.nn.Linear(768, 1)
    head.load_state_dict(torch.load(path, "cpu"))
    with torch.no_grad():
        raw = model.eval().encode_image(preprocess(Image.fromarray(picture))[None])
        print(ours, theirs := (float(head(raw)), float(head(raw / raw.norm()))))
    assert ours == pytest.approx(theirs, rel=0.03) and 3 < ours[1] < 8


def test_the_inception_score_of_known_classes():
    class Sure(torch.nn.Module):
        def forward(self, images):
            assert images.shape == (1, 3, 256, 256) and images.dtype == torch.uint8
            return torch.tensor([[0.9, 0.1]]).log().roll(int(images.max()), 1)

    pictures = [np.full((4, 4, 3), n % 2, np.uint8) for n in range(600)]
    state = torch.get_rng_state()
    # Each frame is 90% sure of one of two classes, which are equally common.
    assert quality.inception_score(pictures, Sure()) == pytest.approx(exp(0.9 * log(1.8) + 0.1 * log(0.2)), rel=0.02)
    assert torch.get_rng_state().equal(state)


def test_on_real_footage_the_scores_are_clips_own_and_fall_when_a_shot_is_swapped(store, tmp_path):
    def shot(name, start):
        made = as_shot(store, store_file(store, sample_video(name), start, 0.12))
        made = replace(made, chunks=(replace(made.chunks[0], prompt="A rabbit on a hill."),))
        return replace(with_keyframes(store, made), roles=(Role(RABBIT, 0, made.frames),))

    clip, shots = load_clip(), [shot("bigbuckbunny", start) for start in (0.4, 1.2, 2)]
    with Endpoint(lambda _: completion({"box_2d": [0, 125, 1000, 500]})) as endpoint:
        evaluator = Evaluator(clip, EndpointFinder(Captioner(endpoint.url, "eye", tmp_path)))
        whole = evaluator.evaluate(store, Film(tuple(shots)))
        swapped = evaluator.evaluate(store, Film((shots[0], shot("carphone_pristine", 0), shots[2])))

    middles = [list(store.frames(keyed.shot))[1] for keyed in shots]
    for kind, pictures, text in (
        ("overall", middles, "A rabbit on a hill."),
        ("character", [m[:, 160:640] for m in middles], RABBIT),
    ):
        vectors = [clip.embed_pictures(picture)[0] for picture in pictures]
        pairs, texts = (
            [float(a @ b) for a, b in combinations(vectors, 2)],
            [float(v @ clip.embed_text(text)[0]) for v in vectors],
        )
        assert whole.metrics[f"{kind}_consistency"] == pytest.approx(100 * np.mean(pairs), abs=0.01)
        assert whole.metrics[f"{kind}_alignment"] == pytest.approx(100 * np.mean(texts), abs=0.01)
        assert swapped.metrics[f"{kind}_consistency"] < whole.metrics[f"{kind}_consistency"] - 15
    assert swapped.weakest.number == 2
    assert whole.metrics["aesthetics"] is None and quality.HEAD_FILE in whole.not_measured["aesthetics"]


def test_another_tools_folder_is_scored_in_its_natural_order_and_prompts_stay_text(run, refusal, tmp_path):
    (tmp_path / "shots").mkdir()
    for number, name in ((1, "bigbuckbunny"), (2, "bigbuckbunny"), (10, "bikes")):
        frames = (cover(frame, 256, 144) for frame in video.read_at(sample_video(name), Fraction(24), number / 4, 0.2))
        video.write(tmp_path / "shots" / f"shot_{number}.mp4", frames, Fraction(24), video.DELIVERY["mp4"])
    (tmp_path / "film.txt").write_text("A <i>rabbit</i>.\n---\nA rabbit.\n---\nA rabbit.")
    assert "add --script" in refusal("evaluate", tmp_path / "shots")
    result = run("evaluate", tmp_path / "shots", "--script", tmp_path / "film.txt")
    assert result["films"][0]["weakest_shot"] == 3 and "no cast" in result["not_measured"]["character_consistency"]
    page = (tmp_path / "shots" / "evaluation.html").read_text()
    assert "The weakest shot is shot 3" in page and "&lt;i&gt;rabbit" in page and "<i>" not in page


def test_a_render_folder_is_scored(run, tmp_path):
    (tmp_path / "film.txt").write_text("A ball circles.\n---\nThe ball bobs.")
    run("render", tmp_path / "film.txt", "--out", tmp_path, "--seconds", 1.5, "--size", 64, 64)
    metrics = run("evaluate", tmp_path)["metrics"]
    assert metrics["overall_consistency"] > 80 and metrics["join_jump"] < 2 and metrics["frozen_shots"] == 0


def test_best_of_n_keeps_the_most_alike_take_that_moves_and_follows_its_prompt(store):
    class Varied(Painter):
        """After a red opening: a frozen red, a blue, a dull red and a full red."""

        def sample(self, job, on_step):
            self.sampled.append(job.prompt)
            colour = [(0.8, 0, 0), (0.8, 0, 0), (0, 0, 0.8), (0.6, 0.1, 0.1), (0.75, 0, 0)][len(self.sampled) - 1]
            grain = torch.rand(1 if len(self.sampled) == 2 else job.frames, 3, 4, 4, generator=job.rng)
            return {"video": (torch.tensor(colour)[:, None, None] + 0.15 * grain).expand(job.frames, -1, -1, -1)}

    script = "seconds: 0.5\nshots: [red, {prompt: more red, best_of: 4}]"
    cards = direct(store, script, painter=Varied())
    assert (cards[1].planned.take, cards[1].sampled, list(cards[1].takes)) == (4, 4, [1, 2, 3, 4])
    assert film_of(direct(store, script)) == film_of(cards)
    overruled = direct(store, script, '{"2": {"take": 2}}')[1]
    assert (overruled.result, overruled.sampled) == (cards[1].takes[2].key, 0)


def test_our_test_set_keeps_the_rules_and_the_checker_finds_each_broken_one():
    path = PACK / "benchmarks" / "test_set.json"
    plans = open_script(path, Defaults())
    assert len(plans) == 20 and not [rule for plan in plans for rule in broken_rules(plan)]
    scene = {
        "captions": ["A tall man meets John, and he waves."],
        "character_dictionary": dict.fromkeys("wxyz", (0,)) | {"a tall man": []},
    }
    broken = " ".join(broken_rules(read_script(json.dumps({"scenes": [scene]}))[0]))
    for rule in (
        "1 shots",
        "5 characters",
        "not listed for a tall man",
        "fully describe, x",
        "pronoun he",
        "name John",
        "no framing",
        "no camera",
        "no lighting",
    ):
        assert rule in broken
