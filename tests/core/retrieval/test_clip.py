"""Loading CLIP, on the default model's real weights."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from huggingface_hub import hf_hub_download

from fw_core.errors import FilmWeaverError
from fw_core.retrieval.clip import CONFIG_FILE, DEFAULT_CLIP, HUB_PREFIX, WEIGHTS_FILE, load_clip


def test_what_is_at_a_wide_frames_edge_is_seen():
    clip = load_clip()
    empty = np.full((480, 832, 3), 255, np.uint8)
    marked = empty.copy()
    marked[100:380, :170] = (255, 0, 0)  # all outside a centre crop
    red = clip.embed_text("a red rectangle")[0]
    assert red @ clip.embed_pictures(marked)[0] > red @ clip.embed_pictures(empty)[0] + 0.02


def test_embeddings_are_the_same_inside_a_trainers_autocast():
    clip = load_clip()
    picture = np.full((32, 32, 3), 99, np.uint8)

    def embedded():
        return clip.embed_text("a rabbit"), clip.embed_pictures(picture), clip.raw_embedding(picture)

    with torch.autocast("cpu", torch.bfloat16):
        inside = embedded()
    torch.testing.assert_close(inside, embedded(), rtol=0, atol=0)


def test_a_folder_gives_the_same_model_as_the_hub(tmp_path):
    from_hub = load_clip().embed_text("a rabbit")
    folder = Path(hf_hub_download(DEFAULT_CLIP.removeprefix(HUB_PREFIX), CONFIG_FILE)).parent
    assert load_clip(folder).embed_text("a rabbit").equal(from_hub)
    assert not load_clip(folder).multilingual
    with pytest.raises(FilmWeaverError, match=CONFIG_FILE):
        load_clip(tmp_path)


def test_a_multilingual_model_is_known_by_its_tokenizer_which_its_folder_must_hold(tmp_path):
    (tmp_path / WEIGHTS_FILE).touch()
    (tmp_path / CONFIG_FILE).write_text("<html>")
    with pytest.raises(FilmWeaverError, match="not an open_clip config"):
        load_clip(tmp_path)
    config = {"model_cfg": {"text_cfg": {"hf_tokenizer_name": "timm/ViT-B-16-SigLIP2"}}}
    (tmp_path / CONFIG_FILE).write_text(json.dumps(config))
    with pytest.raises(FilmWeaverError, match=r"tokenizer\.json"):
        load_clip(tmp_path)
    for name in ("tokenizer.json", "tokenizer_config.json"):
        (tmp_path / name).touch()
    assert load_clip(tmp_path).multilingual
