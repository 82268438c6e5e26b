"""The file that `filmweaver train` reads. docs/training.md lists its keys."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from fw_core.strict import Strict
from fw_core.weave.checkpoint import Architecture
from fw_core.weave.hunyuan import defaults
from fw_core.weave.recipe import Recipe

DEMO = "demo"


def _rising(pair: tuple[int, int]) -> tuple[int, int]:
    if not 0 <= pair[0] <= pair[1] <= 1000:
        raise ValueError("give the lowest timestep and then the highest, each from 0 to 1000")
    return pair


Timesteps = Annotated[tuple[int, int], AfterValidator(_rising)]
Share = Annotated[float, Field(ge=0, le=1)]


class StepConfig(Strict):
    """The noise ranges are the paper's. It gives no shares."""

    with_shot_cache: Share = 0.6
    with_temporal_cache: Share = 0.55
    negatives: Share = 0.15
    shot_noise: Timesteps = (100, 400)
    temporal_noise: Timesteps = (0, 100)
    shift: PositiveFloat = defaults.SHIFT
    # Below this noise level the loss is on the clean latents, since an x0 model's velocity error has no bound there.
    full_weight_above: Share = 0.0


class StillsConfig(Strict):
    """Chunks of one picture, with keyframes, in the first `steps` and in a `share` of stage 2.

    They teach a model that starts from nothing whose colour to copy, at a third of the cost of whole chunks.
    """

    steps: NonNegativeInt = 0
    share: Share = 0.0
    shift: PositiveFloat = 12.0  # only under heavy noise does a picture not give away its own colours


class OptimizerConfig(Strict):
    """With a `muon_rate`, Muon trains the blocks' matrices. Rates warm up, hold, then fall linearly to zero."""

    adamw_rate: PositiveFloat = 1e-4
    muon_rate: PositiveFloat | None = None
    weight_decay: float = Field(default=0.02, ge=0)
    warmup_steps: PositiveInt = 100
    decay_share: float = Field(default=0.5, gt=0, le=1)


class TrainConfig(Strict):
    out: Path
    dataset: str
    base: str = defaults.BASE
    lora_rank: PositiveInt | None = None
    architecture: Architecture | None = None
    recipe: Recipe = Recipe()
    step: StepConfig = StepConfig()
    stills: StillsConfig = StillsConfig()
    optimizer: OptimizerConfig = OptimizerConfig()
    seed: NonNegativeInt = 0
    batch: PositiveInt = 16  # over all processes
    micro_batch: PositiveInt = 1
    precision: Literal["bf16", "fp32"] = "bf16"
    gradient_checkpointing: bool = True
    fsdp: bool = False
    codec_steps: NonNegativeInt = 0
    start_from: Path | None = None
    stage1_steps: NonNegativeInt
    stage2_steps: NonNegativeInt
    save_every: PositiveInt = 250
    sample_every: NonNegativeInt = 1000

    @property
    def steps(self) -> int:
        return self.stills.steps + self.stage1_steps + self.stage2_steps

    @model_validator(mode="after")
    def _fits_together(self) -> "TrainConfig":
        demo, recipe = self.dataset == DEMO, self.recipe
        for_demo = self.architecture or self.codec_steps or self.start_from or self.stills != StillsConfig()
        fresh = [bool(self.architecture), bool(self.codec_steps)]
        faults = {
            "There are no steps. Raise `stage1_steps` or `stage2_steps`.": not self.steps,
            "Make `batch` a multiple of `micro_batch`.": self.batch % self.micro_batch,
            "The demo needs `architecture` and `codec_steps`, or else `start_from`.": demo
            and fresh != [not self.start_from] * 2,
            "The demo trains every weight, so remove `lora_rank` and `fsdp`.": demo and (self.lora_rank or self.fsdp),
            "Only the demo takes `architecture`, `codec_steps`, `start_from` and `stills`.": not demo and for_demo,
            "Captions differ in length, so set `micro_batch` to 1.": not demo and self.micro_batch > 1,
            "The base predicts velocity. Remove `recipe.prediction`.": not demo and recipe.prediction != "velocity",
            "`fsdp` is for a full fine-tune with AdamW.": self.fsdp and (self.lora_rank or self.optimizer.muon_rate),
        }
        for name in ("shot_noise", "temporal_noise"):
            least, most = getattr(self.step, name)
            unseen = not least <= getattr(recipe, name) <= most
            faults[f"Set `recipe.{name}` from {least} to {most}, as the model will see no other."] = unseen
        if fault := next((message for message, found in faults.items() if found), None):
            raise ValueError(fault)
        return self
