"""The file that `filmweaver train` reads. docs/research/training.md lists its keys."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal, Self

import yaml
from pydantic import AfterValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt, ValidationError, model_validator

from fw_core.errors import FilmWeaverError, LineError
from fw_core.script.formats.yaml_file import read_text
from fw_core.strict import Strict, first_problem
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
    """How a training step fills and noises the caches. The noise ranges are the paper's, which gives no shares."""

    with_shot_cache: Share = 0.6
    with_temporal_cache: Share = 0.55
    negatives: Share = 0.15
    shot_noise: Timesteps = (100, 400)
    temporal_noise: Timesteps = (0, 100)
    shift: PositiveFloat = defaults.SHIFT
    # Below this noise level the loss is on the clean latents, since an x0 model's velocity error has no bound there.
    full_weight_above: Share = 0.0


class StillsConfig(Strict):
    """Training on chunks of one picture, with keyframes: in the first `steps`, and in a `share` of stage 2.

    They teach a model that starts from nothing whose colour to copy, at a third of the cost of whole chunks.
    """

    steps: NonNegativeInt = 0
    share: Share = 0.0
    shift: PositiveFloat = 12.0  # only under heavy noise does a picture not give away its own colours


class OptimizerConfig(Strict):
    """The learning rates and their schedule: they warm up, hold, then fall linearly to zero.

    With a `muon_rate`, Muon trains the blocks' matrices, and otherwise AdamW does. `weight_decay` applies to those
    matrices under either, and never to biases, norms or the input and output layers.
    """

    adamw_rate: PositiveFloat = 1e-4
    muon_rate: PositiveFloat | None = None
    weight_decay: float = Field(default=0.02, ge=0)
    warmup_steps: PositiveInt = 100
    decay_share: float = Field(default=0.5, gt=0, le=1)


class TrainConfig(Strict):
    """All that decides a training run."""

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
        """The transformer's steps, over all stages."""
        return self.stills.steps + self.stage1_steps + self.stage2_steps

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        for problem in self._problems():
            raise ValueError(problem)
        return self

    def _problems(self) -> Iterator[str]:
        """Yields a message for each pair of settings that cannot work together."""
        if not self.steps:
            yield "There are no steps. Raise `stage1_steps` or `stage2_steps`."
        if self.batch % self.micro_batch:
            yield "Make `batch` a multiple of `micro_batch`."
        yield from self._demo_problems() if self.dataset == DEMO else self._fine_tune_problems()
        if self.fsdp and (self.lora_rank or self.optimizer.muon_rate):
            yield "`fsdp` is for a full fine-tune with AdamW."
        for name in ("shot_noise", "temporal_noise"):
            lowest, highest = getattr(self.step, name)
            if not lowest <= getattr(self.recipe, name) <= highest:
                yield f"Set `recipe.{name}` from {lowest} to {highest}, as the model will see no other."

    def _demo_problems(self) -> Iterator[str]:
        from_scratch = self.architecture and self.codec_steps and not self.start_from
        from_checkpoint = self.start_from and not self.architecture and not self.codec_steps
        if not (from_scratch or from_checkpoint):
            yield "The demo needs `architecture` and `codec_steps`, or else `start_from`."
        if self.lora_rank or self.fsdp:
            yield "The demo trains every weight, so remove `lora_rank` and `fsdp`."

    def _fine_tune_problems(self) -> Iterator[str]:
        if self.architecture or self.codec_steps or self.start_from or self.stills != StillsConfig():
            yield "Only the demo takes `architecture`, `codec_steps`, `start_from` and `stills`."
        if self.micro_batch > 1:
            yield "Captions differ in length, so set `micro_batch` to 1."
        if self.recipe.prediction != "velocity":
            yield "The base predicts velocity. Remove `recipe.prediction`."


def read_config(path: Path) -> TrainConfig:
    """Reads a training config from a file of standard YAML. An invalid value is refused by its key."""
    text = read_text(path)
    try:
        settings = yaml.safe_load(text)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise LineError(str(path), line, f"{error.problem}. Correct the YAML there.") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:  # an impossible date is a ValueError
        raise FilmWeaverError(f"{path} is not valid YAML ({error}). Correct it.") from error
    if not isinstance(settings, dict):
        keys = ", ".join(TrainConfig.model_fields)
        raise FilmWeaverError(f"{path} has no `key: value` lines. Its keys are {keys}.")
    try:
        return TrainConfig.model_validate(settings)
    except ValidationError as error:
        location, problem = first_problem(error)
        key = ".".join(map(str, location))
        where = f"{path}, `{key:.80}`" if key else str(path)
        raise FilmWeaverError(f"{where}: {problem}") from error
