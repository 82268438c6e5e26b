"""A node pack for the tests: HunyuanVideo's text encoders and VAE in the host's real classes, tiny and random.

The stock loaders build these only at full size.
"""

import comfy.model_patcher
import comfy.sd
import comfy.sd1_clip
import comfy.supported_models_base
import torch
from comfy.ldm.models.autoencoder import AutoencoderKL
from comfy.text_encoders.hunyuan_video import HunyuanVideoClipModel


class Tokenizer:
    """CLIP's vocabulary for both encoders, since some checkouts lack Llama's."""

    def __init__(self, **options):
        self.words = comfy.sd1_clip.SDTokenizer(**options)

    def tokenize_with_weights(self, text, *_, **__):
        tokens = self.words.tokenize_with_weights(text)
        return {"l": tokens, "llama": [[*tokens[0][:8], (128258, 1.0)]]}  # one padding token, to be masked


def randomised(module):
    rng = torch.Generator().manual_seed(0)
    for weight in module.parameters():
        values = torch.randn(weight.shape, generator=rng)
        weight.data.copy_(values / weight[0].numel() ** 0.5 if weight.ndim > 1 else 0.5 + 0.1 * values)
    return module.eval()


class TinyHunyuanParts:
    RETURN_TYPES, FUNCTION = ("CLIP", "VAE"), "load"

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {}}

    def load(self):
        small = {"intermediate_size": 8, "num_attention_heads": 1}
        options = {
            "dtype": torch.float32,
            "llama_model_config": {"hidden_size": 32, "num_hidden_layers": 4, "num_key_value_heads": 1, **small},
            "clip_l_model_config": {"num_hidden_layers": 1, **small},
        }
        clip = comfy.sd.CLIP(
            comfy.supported_models_base.ClipTarget(Tokenizer, HunyuanVideoClipModel), model_options=options
        )
        randomised(clip.cond_stage_model)

        shapes = {"decoder.conv_in.conv.weight": (512, 16, 3, 3, 3), "post_quant_conv.weight": (16, 16, 1, 1, 1)}
        vae = comfy.sd.VAE({name: torch.zeros(shape) for name, shape in shapes.items()})
        sizes = {"z_channels": 16, "ch": 32, "ch_mult": [1, 1, 1, 1], "num_res_blocks": 1, "attn_resolutions": []}
        config = {
            "double_z": True,
            "resolution": 256,
            "in_channels": 3,
            "out_ch": 3,
            "conv3d": True,
            "time_compress": 4,
        }
        vae.first_stage_model = randomised(AutoencoderKL(ddconfig=sizes | config, embed_dim=16))
        vae.patcher = comfy.model_patcher.ModelPatcher(vae.first_stage_model, vae.device, vae.device)
        return clip, vae


NODE_CLASS_MAPPINGS = {"TinyHunyuanParts": TinyHunyuanParts}
