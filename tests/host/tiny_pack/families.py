"""Each family as (model, a second model, CLIP, VAE, audio VAE)."""

import io
import json
from collections import namedtuple
from contextlib import nullcontext
from functools import cache, partial
from unittest.mock import patch

import comfy.ldm.lightricks.av_model
import comfy.ldm.lightricks.vae.audio_vae
import comfy.ldm.lightricks.vae.causal_video_autoencoder
import comfy.ldm.minimax.audio_vae
import comfy.ldm.minimax.model
import comfy.ldm.minimax.vae
import comfy.ldm.models.autoencoder
import comfy.ldm.seedvr.vae
import comfy.ldm.wan.model
import comfy.ldm.wan.vae
import comfy.model_patcher
import comfy.ops
import comfy.sd
import comfy.sd1_clip
import comfy.supported_models
import sentencepiece
import torch
from comfy.supported_models_base import ClipTarget
from comfy.text_encoders import hunyuan_video, llama, lt, minimax, qwen3vl, wan

Parts = namedtuple("Parts", "model second clip vae audio_vae", defaults=[None] * 5)
loading = nullcontext  # the context in which the stock loaders run
FP32 = {"dtype": torch.float32}
ONE_HEAD = {"intermediate_size": 8, "num_attention_heads": 1, "num_key_value_heads": 1}


def randomised(module, seed=0):
    """The host leaves weights uninitialised, with those buffers that it loads from files."""
    rng = torch.Generator().manual_seed(seed)
    loaded = [
        (name, buffer)
        for name, buffer in module.named_buffers()
        if any(map(name.__contains__, ("mean", "std", "freq")))
    ]
    for name, weight in [*module.named_parameters(), *loaded]:
        values = torch.randn(weight.shape, generator=rng)
        if name.endswith("bias") or ("mean" in name and "std" not in name and weight.ndim == 1):
            values *= 0.05
        elif weight.squeeze().ndim > 1 or (weight.ndim > 1 and name.endswith("weight")):
            values /= weight[0].numel() ** 0.5
        else:
            values = 0.7 + 0.05 * values
        weight.data.copy_(values)
    for name, buffer in module.named_buffers():
        if name.endswith("zero_k_bias"):  # in H3's audio encoder
            buffer.zero_()
    return module.eval()


def model(network, config, seed=0, dtype=torch.float32):
    """Through the stock loader, which takes from the metadata whatever it cannot tell from the shapes."""
    weights = randomised(network(**config, **FP32, operations=comfy.ops.disable_weight_init), seed).state_dict()
    with loading():
        return comfy.sd.load_diffusion_model_state_dict(
            weights, {"dtype": dtype}, {"config": json.dumps({"transformer": config})}
        )


def clip(tokenizer, encoder, options, **arguments):
    made = comfy.sd.CLIP(ClipTarget(tokenizer, encoder), model_options=FP32 | options, **arguments)
    randomised(made.cond_stage_model)
    return made


def vae(network, metadata=None):
    weights = randomised(network).state_dict()
    with loading():
        return comfy.sd.VAE(weights, metadata=metadata, **FP32)


def shrunk(module, name, **sizes):
    """While it lasts, the host builds this class at these sizes."""
    real = getattr(module, name)
    return patch.object(module, name, lambda *arguments, **given: real(*arguments, **given | sizes))


@cache
def letters():
    file = io.BytesIO()
    text = iter(["the quick brown fox jumps over a lazy dog"])
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=text, model_writer=file, model_type="char", vocab_size=30, minloglevel=2
    )
    return {"spiece_model": file.getvalue()}


class HunyuanTokenizer:
    """CLIP's vocabulary for both encoders, since some checkouts lack Llama's."""

    def __init__(self, **options):
        self.words = comfy.sd1_clip.SDTokenizer(**options)

    def tokenize_with_weights(self, text, *_, **__):
        tokens = self.words.tokenize_with_weights(text)
        return {"l": tokens, "llama": [[*tokens[0][:8], (128258, 1.0)]]}  # one padding token, to be masked


def hunyuan():
    options = {
        "llama_model_config": {"hidden_size": 32, "num_hidden_layers": 4, **ONE_HEAD},
        "clip_l_model_config": {"num_hidden_layers": 1, **ONE_HEAD},
    }
    sizes = {"z_channels": 16, "ch": 32, "ch_mult": [1, 1, 1, 1], "num_res_blocks": 1, "attn_resolutions": []}
    config = sizes | {
        "double_z": True,
        "resolution": 256,
        "in_channels": 3,
        "out_ch": 3,
        "conv3d": True,
        "time_compress": 4,
    }
    with shrunk(comfy.sd, "AutoencoderKL", ddconfig=config):
        codec = vae(comfy.sd.AutoencoderKL(embed_dim=16))
    return Parts(clip=clip(HunyuanTokenizer, hunyuan_video.HunyuanVideoClipModel, options), vae=codec)


def wan_family(network, seed, **sizes):
    config = {"dim": 24, "ffn_dim": 16, "num_heads": 1, "num_layers": 1, "text_dim": 16, **sizes}
    text = {"d_model": 16, "d_ff": 16, "d_kv": 4, "num_heads": 1, "num_layers": 1, "vocab_size": 64}
    shape = {"dim_mult": [1, 2, 4, 4], "attn_scales": [], "temperal_downsample": [False, True, True]}
    return Parts(
        model(network, config, seed),
        model(network, config, seed + 1),
        clip(wan.WanT5Tokenizer, wan.WanT5Model, {"umt5xxl_model_config": text}, tokenizer_data=letters()),
        vae(comfy.ldm.wan.vae.WanVAE(dim=2, z_dim=16, **shape)),
    )


def h3():
    config = {"hidden_size": 16, "num_layers": 1, "token_refiner_num_layers": 1, "num_attention_heads": 1}
    config |= {"attention_head_dim": 16, "ffn_hidden_size": 16, "text_dim": 8, "rope_inv_freq_len": 2}
    config |= {"timestep_input_dim": 8, "time_embed_hidden_size": 8, "time_embed_dim": 8}
    vision = {"hidden_size": 64, "intermediate_size": 8, "depth": 1, "deepstack_visual_indexes": [0]}
    text = {"qwen3vl_32b_model_config": {"hidden_size": 8, "num_hidden_layers": 1, **ONE_HEAD}}
    pictures, sounds = comfy.ldm.minimax.vae, comfy.ldm.minimax.audio_vae
    with (
        patch.dict(qwen3vl.QWEN3VL_VISION, qwen3vl_32b=vision),
        shrunk(pictures, "MiniMaxH3VideoVAE", ch=32, ch_mult=(1,) * 6, num_res_blocks=1),
        shrunk(pictures, "ViT3DDecoder", num_layers=1, heads=1, dim_head=16),
        shrunk(sounds, "MiniMaxH3AudioVAE", encoder_dim=2, latent_dim=256, decoder_dim=128),
    ):
        return Parts(
            model(comfy.ldm.minimax.model.MiniMaxH3Model, config),
            clip=clip(minimax.MiniMaxH3Tokenizer, minimax.MiniMaxH3TEModel, text),
            vae=vae(pictures.MiniMaxH3VideoVAE()),
            audio_vae=vae(sounds.MiniMaxH3AudioVAE()),
        )


def ltx():
    config = {"num_layers": 1, "num_attention_heads": 2, "attention_head_dim": 16, "cross_attention_dim": 32}
    config |= {"audio_num_attention_heads": 2, "audio_attention_head_dim": 8, "audio_cross_attention_dim": 16}
    config |= {"connector_num_attention_heads": 2, "connector_attention_head_dim": 8, "connector_num_layers": 1}
    config |= {"caption_channels": 16}
    with (
        shrunk(llama, "Gemma3_12B_Config", hidden_size=8, num_hidden_layers=1, vocab_size=64, **ONE_HEAD),
        patch.dict(llama.GEMMA3_VISION_CONFIG, hidden_size=8, num_hidden_layers=1, **ONE_HEAD),
    ):
        encoder = partial(lt.LTXAVTEModel, dtype_llama=torch.float32, video_projection_dim=16)
        words = clip(lt.LTXAVGemmaTokenizer, encoder, {}, tokenizer_data=letters())
    pictures = {
        "dims": 3,
        "latent_channels": 128,
        "patch_size": 4,
        "norm_layer": "pixel_norm",
        "latent_log_var": "uniform",
    }
    pictures |= {
        "blocks": [["compress_all", 1]] * 3 + [["res_x", 1]],
        "encoder_base_channels": 8,
        "decoder_base_channels": 8,
    }
    mels = {
        "double_z": True,
        "z_channels": 8,
        "resolution": 256,
        "in_channels": 2,
        "out_ch": 2,
        "ch": 4,
        "ch_mult": [1, 1, 1],
    }
    mels |= {"num_res_blocks": 1, "attn_resolutions": [], "norm_type": "pixel", "causality_axis": "height"}
    mels |= {"mid_block_add_attention": False}
    vocoder = {"upsample_initial_channel": 32, "resblock_kernel_sizes": [3], "upsample_kernel_sizes": [15, 16, 8, 4, 4]}
    metadata = {
        "config": json.dumps(
            {"vae": pictures, "audio_vae": {"model": {"params": {"ddconfig": mels}}}, "vocoder": vocoder}
        )
    }
    return Parts(
        model(comfy.ldm.lightricks.av_model.LTXAVModel, config),
        clip=words,
        vae=vae(comfy.ldm.lightricks.vae.causal_video_autoencoder.VideoVAE(config=pictures), metadata),
        audio_vae=vae(comfy.ldm.lightricks.vae.audio_vae.AudioVAE(metadata), metadata),
    )


def seedvr2():
    """The stock loader knows SeedVR2 only at its real sizes, so its class is built here."""
    sizes = {"vid_dim": 24, "heads": 1, "head_dim": 24, "rope_dim": 24, "num_layers": 2, "mm_layers": 1}
    config = comfy.supported_models.SeedVR2({"image_model": "seedvr2", "norm_eps": 1e-5, "mlp_type": "swiglu", **sizes})
    config.set_inference_dtype(torch.float32, None)
    network = config.get_model({})
    randomised(network.diffusion_model)
    for prompt in (network.diffusion_model.positive_conditioning, network.diffusion_model.negative_conditioning):
        prompt.fill_(0.1)
    with patch.object(comfy.ldm.seedvr.vae, "BYTEDANCE_BLOCK_OUT_CHANNELS", (32,) * 4):
        codec = vae(comfy.ldm.seedvr.vae.VideoAutoencoderKLWrapper())
    return Parts(comfy.model_patcher.ModelPatcher(network, torch.device("cpu"), torch.device("cpu")), vae=codec)


FAMILIES = {
    "hunyuan": hunyuan,
    "vace": partial(wan_family, comfy.ldm.wan.model.VaceWanModel, 0, vace_layers=1, vace_in_dim=96),
    "wan_i2v": partial(wan_family, comfy.ldm.wan.model.WanModel, 2, in_dim=36),
    "wan_t2v": partial(wan_family, comfy.ldm.wan.model.WanModel, 4),
    "h3": h3,
    "ltx": ltx,
    "seedvr2": seedvr2,
}
