"""Our script format."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from fw_core.digest import digest
from fw_core.footage import MOST_SECONDS
from fw_core.render import checked_prompt

MOST_SHOTS = 5000


class ScriptShot(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    prompt: Annotated[str, AfterValidator(checked_prompt)]
    seconds: float = Field(default=2, gt=0, le=MOST_SECONDS)


class Script(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    title: str = ""
    seed: int = 0
    shots: list[ScriptShot] = Field(min_length=1, max_length=MOST_SHOTS)

    def seed_of(self, shot: ScriptShot) -> int:
        """From the shot's text and not its place, so that inserting or moving a shot changes no other's noise."""
        return int(digest(self.seed, shot.prompt)[:15], 16)
