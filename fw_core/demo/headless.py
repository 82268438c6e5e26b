"""The demo model with no ComfyUI, on diffusers."""

from fw_core.demo import backbone as demo
from fw_core.weave.backbone import WeaveBackbone
from fw_core.weave.checkpoint import Checkpoint
from fw_core.weave.hunyuan.diffusers_sampler import DiffusersSampler


def headless_demo(checkpoint: Checkpoint | None = None, size: int = demo.SIZE) -> WeaveBackbone:
    """A backbone of a demo checkpoint, by default the one that ships with the pack."""
    checkpoint = checkpoint or Checkpoint.load(demo.BUILT_IN)
    sampler = DiffusersSampler.of(checkpoint, demo.STEPS, demo.SHIFT, demo.SAMPLER)
    return demo.demo_backbone(checkpoint, sampler, size)
