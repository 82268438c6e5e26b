"""Reading a YAML file that a person typed into a strict model, with errors that name the line."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from fw_core.errors import FilmWeaverError

Model = TypeVar("Model", bound=BaseModel)
MOST_BYTES = 4_000_000
# What is in YAML's message or in the file, and what to do about it.
_HINTS = (
    (["character '\\t'"], "Indent with spaces, not tabs"),
    (["character '`'"], "Remove the ``` lines"),
    (["mapping values", ":\u00a0"], "The file has a no-break space after a colon. Type a plain one"),
    (["mapping values"], "Put text that has a colon in quotes"),
)
_PLAINER = {
    "extra_forbidden": "This key is unknown. Correct it or remove it.",
    "missing": "This key is missing. Add it.",
    "model_type": "Write this as `key: value` lines.",
}


class _Loader(yaml.BaseLoader):
    """Leaves every value as text for the model to convert, so a title of `No` or `1984` stays what was typed."""

    def scan_plain(self) -> Any:
        """`#` with a space after it starts a note. In `take #2` it would silently cut off the rest of a prompt."""
        token: Any = super().scan_plain()
        if self.line == token.end_mark.line and self.peek() == "#" and self.peek(1) not in " #\r\n\0":
            lost = self.prefix(30).splitlines()[0].rstrip("\0")
            problem = f"YAML takes `{lost}` for a comment. Put the text in quotes, or a space after the #"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=token.end_mark)
        return token

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                problem = f"`{key.value}` is given twice. Remove one, or start a new item with a dash"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _line(node: Any, location: Sequence[int | str]) -> int:
    line = node.start_mark.line
    for step in location:
        if isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
            node = node.value[step]
            line = node.start_mark.line
        elif isinstance(node, yaml.MappingNode):
            key, node = next((pair for pair in node.value if pair[0].value == step), (node, node))
            line = key.start_mark.line
    return int(line) + 1


def read_yaml(path: Path, model: type[Model]) -> Model:
    if path.stat().st_size > MOST_BYTES:
        raise FilmWeaverError(f"{path} is over {MOST_BYTES // 10**6} MB. Check that it is the right file, or split it.")
    try:
        loader = _Loader(path.read_bytes())
        root = loader.get_single_node()
        if not isinstance(root, yaml.MappingNode):
            raise FilmWeaverError(f"{path} has no `key: value` lines. Its keys are {', '.join(model.model_fields)}.")
        return model.model_validate(loader.construct_document(root))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        seen = f"{error.problem} {error.problem_mark and error.problem_mark.buffer}"
        hint = next((f". {advice}" for signs, advice in _HINTS if all(sign in seen for sign in signs)), "")
        raise FilmWeaverError(f"{path}, line {line}: {error.problem}{hint}.") from error
    except yaml.YAMLError as error:
        raise FilmWeaverError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except ValidationError as error:
        # A misspelt key is both unknown and missing, and the unknown one says more.
        first = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        name = ".".join(step for step in first["loc"] if isinstance(step, str))
        problem = _PLAINER.get(first["type"]) or first["msg"].removeprefix("Value error, ")
        raise FilmWeaverError(f"{path}, line {_line(root, first['loc'])}, `{name}`: {problem}") from error
