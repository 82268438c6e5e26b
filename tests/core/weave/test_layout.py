import torch
from hypothesis import given
from hypothesis import strategies as st

from fw_core.weave.layout import context_tokens, pack, unpack
from tests import tiny

even = st.integers(1, 9).map(lambda half: 2 * half)


def test_full_caches_and_a_chunk_make_the_papers_eleven_latents():
    per_latent = 16 * 8
    context = context_tokens(tiny.latents(3, 0, 32, 16), tiny.latents(19, 1, 32, 16), -21)
    assert len(context) + len(pack(tiny.latents(6, 2, 32, 16), 1)) == 11 * per_latent


def test_each_tier_holds_the_mean_of_the_latents_that_it_covers():
    past = torch.arange(-18.0, 1).view(1, 1, 19, 1, 1).expand(1, 16, 19, 8, 8)  # each latent holds its own time
    context = context_tokens(None, past, -21)
    times = [*torch.arange(-17.5, -3, 2).tolist(), *[-2.0] * 4, *[-1.0] * 4, *[0.0] * 16]
    assert context.positions[:, 0].tolist() == times
    assert context.patches[0, 0, :, 0, 0].tolist() == times
    assert context.positions[0, 1:].tolist() == [1.5, 1.5]


def test_latents_older_than_the_window_are_left_out():
    past = tiny.latents(30, 0)
    assert context_tokens(None, past, -21).patches.equal(context_tokens(None, past[:, :, -19:], -21).patches)


def test_empty_slots_have_no_tokens():
    assert context_tokens(None, None, -21) is None
    assert len(context_tokens(tiny.latents(1, 0, 4, 4), tiny.latents(1, 0, 4, 4), -21)) == 8


@given(st.integers(1, 7), even, even)
def test_unpacking_undoes_packing(length, height, width):
    latents = tiny.latents(length, 0, height, width)
    assert unpack(pack(latents, 0).patches, latents).equal(latents)


@given(st.integers(1, 3), st.integers(1, 25), even, even)
def test_context_tokens_have_distinct_places_before_the_chunk(keyframes, past, height, width):
    context = context_tokens(tiny.latents(keyframes, 0, height, width), tiny.latents(past, 1, height, width), -21)
    assert len(context.positions.unique(dim=0)) == len(context) == context.patches.shape[2]
    assert (context.positions.amax(0) <= torch.tensor([0, height / 2 - 1, width / 2 - 1])).all()
