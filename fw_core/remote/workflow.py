"""A user's API prompt, as the models and wiring that a script is run with."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from fw_core.errors import FilmWeaverError, LineError
from fw_core.remote.tasks import SENT_INPUTS, Task

SENDER = "filmweaver-send"  # the id of the node that is added to hand the film over
_MAX_BYTES = 10**8
_HOW = "In ComfyUI, save it with File > Export (API)."


class _Node(BaseModel):
    class_type: str
    inputs: dict[str, Any]


def _source(value: Any) -> str | None:
    """The id of the node that an input is wired to, or None for a plain value."""
    is_link = isinstance(value, list) and len(value) == 2 and isinstance(value[0], str) and isinstance(value[1], int)
    return value[0] if is_link else None


def _read_nodes(path: Path) -> dict[str, _Node]:
    if path.stat().st_size > _MAX_BYTES:
        raise FilmWeaverError(f"{path} is over {_MAX_BYTES // 10**6} MB, so it is not a workflow.")
    try:
        data = json.loads(path.read_bytes())
    except json.JSONDecodeError as error:
        raise LineError(str(path), error.lineno, f"it is not JSON ({error.msg}). {_HOW}") from error
    except (UnicodeDecodeError, RecursionError) as error:
        raise FilmWeaverError(f"{path} is not JSON in UTF-8. {_HOW}") from error
    if isinstance(data, dict) and "links" in data:
        raise FilmWeaverError(f"{path} is a workflow for the page, and not for the API. {_HOW}")
    try:
        return TypeAdapter(dict[str, _Node]).validate_python(
            data.get("prompt", data) if isinstance(data, dict) else data
        )
    except ValidationError as error:
        raise FilmWeaverError(f"{path} is not a workflow for the API. {_HOW}") from error


@dataclass(frozen=True)
class Workflow:
    """The nodes of an API prompt by id, of which one is an FW Render Script."""

    nodes: dict[str, _Node]

    @classmethod
    def read(cls, path: Path) -> "Workflow":
        workflow = cls(_read_nodes(path))
        count = len(workflow._of_type("FWRenderScript"))
        if count != 1:
            raise FilmWeaverError(f"{path} has {count} FW Render Script nodes. Give a workflow that has one.")
        return workflow

    def _of_type(self, class_type: str) -> list[str]:
        return [id for id, node in self.nodes.items() if node.class_type == class_type]

    def _with_all_upstream(self, id: str) -> set[str]:
        found: set[str] = set()
        unvisited = [id]
        while unvisited:
            if (current := unvisited.pop()) in self.nodes and current not in found:
                found.add(current)
                unvisited += filter(None, map(_source, self.nodes[current].inputs.values()))
        return found

    @cached_property
    def script_node(self) -> str:
        return self._of_type("FWRenderScript")[0]

    @cached_property
    def _last_node(self) -> str:
        """The node whose film is delivered: of those that export or finish the script's, the farthest from it."""
        ends = [*self._of_type("FWExportFilm"), *self._of_type("FWFinishFilm"), self.script_node]
        upstream = {id: self._with_all_upstream(id) for id in ends}
        return max((id for id in ends if self.script_node in upstream[id]), key=lambda id: len(upstream[id]))

    @cached_property
    def _needed(self) -> set[str]:
        return self._with_all_upstream(self._last_node)

    @cached_property
    def finish_nodes(self) -> list[str]:
        """The FW Finish Film nodes that the delivered film goes through."""
        return [id for id in self._of_type("FWFinishFilm") if id in self._needed]

    @cached_property
    def shot_finishers(self) -> list[str]:
        """Those of `finish_nodes` that are on and get the script's film straight, and so can finish one shot alone."""
        chain = [self.script_node]
        for _ in self.finish_nodes:
            chain += [id for id in self.finish_nodes if _source(self.nodes[id].inputs.get("film")) == chain[-1]][:1]
        return [id for id in chain[1:] if self.nodes[id].inputs.get("finish", True)]

    def with_inputs(self, changes: Mapping[str, Mapping[str, Any]]) -> "Workflow":
        """A copy with these inputs of these nodes set."""
        return Workflow(
            {
                id: _Node(class_type=node.class_type, inputs={**node.inputs, **changes.get(id, {})})
                for id, node in self.nodes.items()
            }
        )

    def prompt(self, task: Task) -> dict[str, Any]:
        """An API prompt in which the script's node does the task, and a `SENDER` takes the place of any export."""
        prompt = {id: self.nodes[id].model_dump() for id in self._needed}
        script = prompt[self.script_node]
        script["class_type"] = "FWScriptTask"
        script["inputs"]["task"] = task.model_dump_json()
        sent: dict[str, Any] = {"film": [self._last_node, 0]}
        if self.nodes[self._last_node].class_type == "FWExportFilm":
            sent = {name: value for name, value in prompt.pop(self._last_node)["inputs"].items() if name in SENT_INPUTS}
        return prompt | {SENDER: {"class_type": "FWSendFilm", "inputs": sent}}
