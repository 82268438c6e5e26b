"""The full-size HunyuanVideo's defaults, for the nodes and the command line alike."""

NAME = "HunyuanVideo"
BASE = "hunyuanvideo-community/HunyuanVideo"  # a diffusers repository
WIDTH = 960
HEIGHT = 544
STEPS = 25
SHIFT = 7.0
GUIDANCE = 6.0
# No window makes this VAE's decode equal a whole shot's. Three latents is one more than its own tiling overlaps.
DECODE_LATENTS = 3


def latent_shape(width: int, height: int) -> tuple[int, int, int]:
    """The channels, height and width of a latent, for frames of this size."""
    return 16, height // 8, width // 8
