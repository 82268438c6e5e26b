"""A full-size checkpoint's path on the command line, with tiny random weights in diffusers' real classes."""

import json

import torch
from diffusers import AutoencoderKLHunyuanVideo, FlowMatchEulerDiscreteScheduler, HunyuanVideoPipeline
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import CLIPTextConfig, CLIPTextModel, LlamaConfig, LlamaModel, PreTrainedTokenizerFast

from fw_core import video
from fw_core.cli.main import main
from fw_core.weave.recipe import Recipe
from tests import tiny


def save_base(folder):
    letters = {letter: index for index, letter in enumerate("?abcdefghijklmnopqrstuvwxyz")}
    by_letter = Tokenizer(models.BPE(letters, [], unk_token="?"))
    by_letter.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=by_letter, pad_token="?")
    small = {"vocab_size": 27, "intermediate_size": 8, "num_attention_heads": 2, "bos_token_id": 1, "eos_token_id": 2}
    torch.manual_seed(0)
    HunyuanVideoPipeline(
        transformer=tiny.transformer(),
        vae=AutoencoderKLHunyuanVideo(block_out_channels=(8, 8, 8, 8), layers_per_block=1, norm_num_groups=4),
        text_encoder=LlamaModel(LlamaConfig(hidden_size=32, num_hidden_layers=3, **small)),
        text_encoder_2=CLIPTextModel(CLIPTextConfig(hidden_size=768, num_hidden_layers=1, **small)),
        tokenizer=tokenizer,
        tokenizer_2=tokenizer,
        scheduler=FlowMatchEulerDiscreteScheduler(),
    ).save_pretrained(folder)


def test_a_checkpoint_with_no_codec_renders_with_the_bases_vae_and_text_encoders(tmp_path, capsys):
    save_base(tmp_path / "base")
    tiny.checkpoint(Recipe()).save(tmp_path / "model.safetensors")
    (tmp_path / "film.yaml").write_text("shots: [{prompt: a dog, seconds: 2}, {prompt: a photo, seconds: 1}]")
    arguments = ["render", tmp_path / "film.yaml", "--out", tmp_path, "--size", 32, 16, "--json"]
    assert (
        main(list(map(str, [*arguments, "--model", tmp_path / "model.safetensors", "--base", tmp_path / "base"]))) == 0
    )
    assert json.loads(capsys.readouterr().out)["chunks_sampled"] == 3
    assert [frame.shape for frame in video.read_clip(tmp_path / "film.mp4")] == [(16, 32, 3)] * 72
