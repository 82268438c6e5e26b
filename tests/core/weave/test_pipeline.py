"""A full-size checkpoint's path on the command line, with tiny random weights in diffusers' real classes."""

import json

from tokenizers import Tokenizer, models, pre_tokenizers

from fw_core.cli.main import main
from fw_core.media import video
from fw_core.weave.hunyuan.pipeline import Base
from fw_core.weave.recipe import Recipe
from tests import tiny
from tools.stand_ins import save_base


def test_a_checkpoint_with_no_codec_renders_with_the_bases_vae_and_text_encoders(tmp_path, capsys):
    save_base(tmp_path / "base", tiny.transformer())
    tiny.checkpoint(Recipe()).save(tmp_path / "model.safetensors")
    (tmp_path / "film.yaml").write_text("shots: [{prompt: a dog, seconds: 2}, {prompt: a photo, seconds: 1}]")
    arguments = ["render", tmp_path / "film.yaml", "--out", tmp_path, "--size", 32, 16, "--json"]
    assert (
        main(list(map(str, [*arguments, "--model", tmp_path / "model.safetensors", "--base", tmp_path / "base"]))) == 0
    )
    assert json.loads(capsys.readouterr().out)["chunks_sampled"] == 3
    assert [frame.shape for frame in video.read_clip(tmp_path / "film-film.mp4")] == [(16, 32, 3)] * 72
    long = Base(str(tmp_path / "base")).text("a dog " * 300)
    assert long.tokens.shape[1] > 300  # past diffusers' own limit


def test_a_byte_level_tokenizer_under_llamas_name_keeps_its_spaces(tmp_path):
    save_base(tmp_path)
    letters = Tokenizer(models.BPE({"?": 0, "a": 1, "\u0120": 2}, [], unk_token="?"))  # U+0120 is a space
    letters.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    letters.save(str(tmp_path / "tokenizer" / "tokenizer.json"))
    config = {
        "tokenizer_class": "LlamaTokenizerFast",
        "pad_token": "?",
        "unk_token": "?",
        "bos_token": "?",
        "eos_token": "?",
    }
    (tmp_path / "tokenizer" / "tokenizer_config.json").write_text(json.dumps(config))
    index = json.loads((tmp_path / "model_index.json").read_text()) | {
        "tokenizer": ["transformers", "LlamaTokenizerFast"]
    }
    (tmp_path / "model_index.json").write_text(json.dumps(index))
    assert Base(str(tmp_path)).text("a " * 300).tokens.shape[1] >= 600
