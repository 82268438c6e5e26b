"""Making the host refuse a whole prompt in which one of our nodes has a bad value.

Left alone, it runs whichever outputs are valid and reports a success: hours of sampling, and no film.
"""

from collections.abc import Callable, Iterable
from inspect import signature
from typing import Any

from comfy_execution.graph_utils import is_link


def _is_refused(node: Any, checks: dict[str, Callable[..., bool | str]]) -> bool:
    if not isinstance(node, dict) or (check := checks.get(str(node.get("class_type")))) is None:
        return False
    inputs = node.get("inputs", {})
    typed = {name: inputs[name] for name in signature(check).parameters if name in inputs}
    return check(**{name: None if is_link(value) else value for name, value in typed.items()}) is not True


def refuser(node_types: Iterable[Any]) -> Callable[[dict[str, Any]], dict[str, Any]]:
    """A handler for the host's `add_on_prompt_handler`. Each of `node_types` that validates is an output node."""
    checks = {kind.__name__: kind.validate_inputs for kind in node_types if "validate_inputs" in vars(kind)}

    def only_the_refused(request: dict[str, Any]) -> dict[str, Any]:
        """With those as the only outputs to run, the host finds none valid and names what is wrong with each."""
        if request.get("partial_execution_targets") is not None:
            return request
        refused = [id for id, node in request.get("prompt", {}).items() if _is_refused(node, checks)]
        return request | {"partial_execution_targets": refused} if refused else request

    return only_the_refused
