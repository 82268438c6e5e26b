import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save_file

from fw_core.errors import FilmWeaverError
from fw_core.weave.checkpoint import Checkpoint
from fw_core.weave.hunyuan.weight_names import to_diffusers
from fw_core.weave.recipe import Recipe, read_stamp, stamp
from tests import tiny

recipes = st.builds(
    Recipe,
    attention=st.sampled_from(["cached", "joint"]),
    prediction=st.sampled_from(["velocity", "x0"]),
    keyframes_at=st.integers(-128, 127),
    shot_noise=st.integers(0, 1000),
    temporal_noise=st.integers(0, 1000),
)


@given(recipes, st.sampled_from([torch.float32, torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2]))
def test_a_stamp_survives_any_precision(recipe, dtype):
    assert read_stamp(stamp(torch.randn(384), recipe).to(dtype)) == recipe


def test_other_weights_have_no_stamp():
    assert read_stamp(torch.randn(384, generator=torch.Generator().manual_seed(0))) is None


def test_a_saved_checkpoint_gives_back_its_recipe_and_the_same_model(tmp_path):
    recipe = Recipe(attention="joint", shot_noise=250)
    tiny.checkpoint(recipe).save(tmp_path / "model.safetensors")
    loaded, model, text = Checkpoint.load(tmp_path / "model.safetensors"), tiny.transformer(), tiny.text()
    inputs = (tiny.latents(2, 0), torch.tensor([500.0]), text.tokens, torch.ones(1, 5), text.pooled, torch.ones(1))
    before = model(*inputs).sample
    model.load_state_dict(to_diffusers(loaded.transformer, loaded.header.architecture))
    assert loaded.recipe == recipe
    torch.testing.assert_close(model(*inputs).sample, before)  # so the stamp has no effect


def test_a_missing_foreign_or_cut_off_file_is_refused(tmp_path):
    path = tmp_path / "model.safetensors"
    with pytest.raises(FilmWeaverError, match="no model file"):
        Checkpoint.load(path)
    save_file({"weight": torch.zeros(100)}, path)
    with pytest.raises(FilmWeaverError, match="not a checkpoint"):
        Checkpoint.load(path)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(FilmWeaverError, match="not a checkpoint"):
        Checkpoint.load(path)
