"""Files of the real upscaling and interpolation classes, tiny and random, for the stock loaders to read."""

import json
from importlib import import_module

from safetensors.torch import save_file
from spandrel.architectures.Compact import Compact

LATENT_UPSCALER = "tiny-spatial-x2.safetensors"
UPSCALER = "tiny-x2.safetensors"
INTERPOLATOR = "tiny-rife.safetensors"


def write_enhancers(models):
    """Needs the host in this process."""
    randomised = import_module("tests.host.tiny_pack.families").randomised
    config = {"in_channels": 128, "mid_channels": 32, "num_blocks_per_stage": 1, "dims": 3}
    upsampler = import_module("comfy.ldm.lightricks.latent_upsampler").LatentUpsampler
    networks = {
        f"latent_upscale_models/{LATENT_UPSCALER}": upsampler.from_config(
            config, import_module("comfy.ops").disable_weight_init
        ),
        f"upscale_models/{UPSCALER}": Compact(num_feat=4, num_conv=1, upscale=2),
        f"frame_interpolation/{INTERPOLATOR}": import_module("comfy_extras.frame_interpolation_models.ifnet").IFNet(
            channels=(4,) * 5
        ),
    }
    for name, network in networks.items():
        (models / name).parent.mkdir(exist_ok=True)
        if not (models / name).exists():
            save_file(randomised(network).state_dict(), models / name, {"config": json.dumps(config)})
