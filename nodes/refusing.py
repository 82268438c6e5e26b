"""Making the host refuse a whole prompt in which one of our nodes has a bad value.

Left alone, it runs whichever outputs are valid and reports a success: hours of sampling, and no film.
"""

from collections.abc import Callable, Iterable
from inspect import signature
from typing import Any

from comfy_execution.graph_utils import is_link


def _is_refused(node: Any, checks: dict[str, Callable[..., bool | str]]) -> bool:
    """Whether a node of a prompt is one of ours, and fails its own `validate_inputs`."""
    if not isinstance(node, dict):
        return False
    check = checks.get(str(node.get("class_type")))
    if check is None:
        return False
    inputs = node.get("inputs", {})
    given = {name: inputs[name] for name in signature(check).parameters if name in inputs}
    values = {name: None if is_link(value) else value for name, value in given.items()}
    return check(**values) is not True


def refuser(node_types: Iterable[Any]) -> Callable[[dict[str, Any]], dict[str, Any]]:
    """A handler for the host's `add_on_prompt_handler`. Each of `node_types` that validates is an output node."""
    checks = {
        node_type.__name__: node_type.validate_inputs
        for node_type in node_types
        if "validate_inputs" in vars(node_type)
    }

    def only_the_refused(request: dict[str, Any]) -> dict[str, Any]:
        """Makes the refused nodes the only outputs to run. The host then finds none valid, and says why of each."""
        if request.get("partial_execution_targets") is not None:
            return request
        refused = [node_id for node_id, node in request.get("prompt", {}).items() if _is_refused(node, checks)]
        return request | {"partial_execution_targets": refused} if refused else request

    return only_the_refused
