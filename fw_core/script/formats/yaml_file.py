"""Reading a script's YAML or JSON into a strict model, with errors that name the line.

A script differs from standard YAML in two ways. Every value stays text, so a title of `No` or `1984` is what was typed.
And there are no tags or anchors, so a prompt may start with `@`, `!` or `&`.
"""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from fw_core.errors import FilmWeaverError, LineError
from fw_core.script.formats.yaml_typos import check_scalar, error_at_line
from fw_core.strict import first_problem, plain_key

Location = Sequence[int | str]
MAX_BYTES = 4_000_000
MAX_ITEMS = 5000
_MAX_NESTING = 50
_TOO_MANY = f"a list has over {MAX_ITEMS} items. Split the film into parts"
_CURLY_QUOTED = re.compile("\u201c([^\u201c\u201d]+)\u201d|\u2018([^\u2018]+)\u2019")
# What is in YAML's message or on its line, and what to do about it.
_HINTS = (
    (["character '\\t'"], "Indent with spaces, not tabs"),
    (["character '`'"], "Remove the ``` lines"),
    (["mapping values", "\u201c"], "Put text that has a colon in straight quotes, as curly ones are only text"),
    (["mapping values"], "Put text that has a colon in quotes"),
    (["alias"], "Put text that starts with * in quotes"),
    (["expected ':'"], "Put a colon after a key and a dash before an item, and indent any further lines of a text"),
    (["quoted scalar", "end of stream"], "Close the quote that opens here"),
    (["while parsing a flow"], "Close the bracket that opens here, and put text that has a bracket in quotes"),
    (["another document"], "`---` parts shots only in a plain text script, which has no keys"),
    (["expected <block end>"], "Check the indentation, and put text that starts with a quote or a bracket in quotes"),
)
# With these, YAML notices a fault only on a later line than the one where it began.
_BEGUN_EARLIER = ("simple key", "quoted scalar", "while parsing a flow")
_NOT_BLANK = re.compile(r"\S")


class _Composer(yaml.BaseLoader):
    """Turns text into PyYAML's nodes, and checks each node as it is made."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._text = text
        self._ancestors: list[Any] = []

    def check_plain(self) -> bool:
        return self.peek() == "@" or bool(super().check_plain())

    fetch_tag = fetch_anchor = yaml.BaseLoader.fetch_plain

    def compose_node(self, parent: Any, index: Any) -> Any:
        if len(self._ancestors) > _MAX_NESTING:  # the scanner slows with each level
            raise RecursionError
        if parent and len(parent.value) >= MAX_ITEMS:
            raise error_at_line(parent.start_mark.line, _TOO_MANY)
        self._ancestors.append(parent)
        node = super().compose_node(parent, index)
        if isinstance(node, yaml.ScalarNode):
            blocks = [one for one in self._ancestors if one and not one.flow_style]
            indent = blocks[-1].start_mark.column if blocks else -1
            check_scalar(self._text, node, indent, in_brackets=bool(parent and parent.flow_style))
        self._ancestors.pop()
        return node


def _scalar_value(node: yaml.ScalarNode) -> str | None:
    text: str = node.value
    if node.style is not None:
        return text
    if text in ("null", "~"):
        return None
    if quoted := _CURLY_QUOTED.fullmatch(text):  # word processors turn straight quotes into these
        return quoted[1] or quoted[2]
    return text


def _node_value(node: Any) -> Any:
    """The text, list or dict that a node stands for. A key that is given twice is refused."""
    if isinstance(node, yaml.ScalarNode):
        return _scalar_value(node)
    if isinstance(node, yaml.SequenceNode):
        return [_node_value(item) for item in node.value]
    mapping = {}
    for key_node, value_node in node.value:
        line = key_node.start_mark.line
        if not isinstance(key_node, yaml.ScalarNode):
            raise error_at_line(line, "this key is in brackets. Put text that starts with a bracket in quotes")
        key = _scalar_value(key_node)
        if key in mapping:
            raise error_at_line(line, f"`{key_node.value}` is given twice. Remove one, or start a new item with a dash")
        mapping[key] = _node_value(value_node)
    return mapping


@dataclass(frozen=True)
class Document:
    """Parsed YAML or JSON that can still find the line of each value.

    `data` is what `text` holds. `text` starts at line `first_line` of the file called `name`.
    """

    name: str
    text: str
    data: Any
    first_line: int = 1

    @cached_property
    def _root(self) -> Any:
        """The root node, or None if there is none. JSON is read as YAML too, but only to find places in it."""
        try:
            return _Composer(self.text.replace("\t", " ")).get_single_node()
        except (yaml.YAMLError, RecursionError):
            return None

    def _find(self, location: Location) -> tuple[Any, Any]:
        """The key's node and the value's at a location, or as near to it as the text has them.

        The root, and an item of a list, are their own keys.
        """
        key = value = self._root
        for step in location:
            if isinstance(value, yaml.SequenceNode) and isinstance(step, int) and step < len(value.value):
                key = value = value.value[step]
            elif isinstance(value, yaml.MappingNode):
                matching = (pair for pair in value.value if plain_key(pair[0].value) == plain_key(step))
                key, value = next(matching, (key, value))
        return key, value

    def error(self, location: Location, problem: str) -> FilmWeaverError:
        """An error that names the line and the keys of a location."""
        key, _ = self._find(location)
        line = self.first_line + (key.start_mark.line if key else 0)
        path = ".".join(step for step in location if isinstance(step, str))
        return LineError(self.name, line, problem, path)

    def lines(self, *locations: Location) -> tuple[int, int]:
        """The first line of what is at the first location, and the last line of what is at the last."""
        if self._root is None:
            return self.first_line, self.first_line + self.text.count("\n")
        _, first = self._find(locations[0])
        _, last = self._find(locations[-1])
        start_line = self.first_line + first.start_mark.line
        spanned = self.text[first.start_mark.index : last.end_mark.index].rstrip()
        return start_line, start_line + spanned.count("\n")

    def validated[Model: BaseModel](self, model: type[Model]) -> Model:
        """The data as an instance of `model`. An invalid value is refused by its line."""
        try:
            return model.model_validate(self.data)
        except ValidationError as error:
            location, problem = first_problem(error)
            raise self.error(location, problem) from error


def _explained(name: str, text: str, error: yaml.MarkedYAMLError) -> LineError:
    """PyYAML's error at the line where the mistake began, with a hint at what to do."""
    begun_earlier = any(sign in (error.context or "") for sign in _BEGUN_EARLIER)
    mark = error.context_mark if begun_earlier else error.problem_mark
    line = mark.line if mark else 0
    typed = "".join(text.splitlines()[line : line + 1])
    evidence = f"{error.context} {error.problem} {typed}"
    for signs, advice in _HINTS:
        if all(sign in evidence for sign in signs):
            return LineError(name, line + 1, f"{error.problem}. {advice}.")
    return LineError(name, line + 1, f"{error.problem}.")


def parse_yaml(name: str, text: str) -> Document:
    """Parses a script's YAML. `name` is what errors call the file."""
    text = text.replace("\u00a0", " ")  # which pasting from a web page brings
    dashes_by_indent = Counter(re.findall(r"^( *)- ", text, re.M))
    if dashes_by_indent and dashes_by_indent[min(dashes_by_indent)] > MAX_ITEMS:  # PyYAML takes seconds to get that far
        raise FilmWeaverError(f"{name}: {_TOO_MANY}.")
    try:
        root = _Composer(text).get_single_node()
        return Document(name, text, _node_value(root) if root else None)
    except yaml.MarkedYAMLError as error:
        raise _explained(name, text, error) from error
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise LineError(name, line, "there is an unprintable character. Remove it.") from error
    except RecursionError as error:
        raise FilmWeaverError(f"{name} is nested too deeply. Check that it is the right file.") from error


def parse_json(name: str, text: str) -> list[Document]:
    """Parses each of the JSON values that follow one another in the text, as in JSON Lines."""

    def refuse_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        seen = set()
        for key, _ in pairs:
            if key in seen:
                raise FilmWeaverError(f"{name}: `{key:.80}` is given twice in one object. Remove one.")
            seen.add(key)
        return dict(pairs)

    decoder = json.JSONDecoder(object_pairs_hook=refuse_repeated_keys, strict=False)
    documents: list[Document] = []
    line = 1
    previous_start = end = 0
    while found := _NOT_BLANK.search(text, end):
        try:
            data, end = decoder.raw_decode(text, found.start())
        except json.JSONDecodeError as error:
            advice = "JSON has straight double quotes, no comments and no comma after a last item"
            raise LineError(name, error.lineno, f"{error.msg}. {advice}.") from error
        except RecursionError as error:
            raise FilmWeaverError(f"{name} is nested too deeply. Check that it is the right file.") from error
        if len(documents) == MAX_ITEMS:
            raise FilmWeaverError(f"{name} holds over {MAX_ITEMS} films. Split it.")
        line += text.count("\n", previous_start, found.start())
        previous_start = found.start()
        documents.append(Document(name, text[found.start() : end], data, line))
    return documents


def read_text(path: Path) -> str:
    """Reads a text file of at most `MAX_BYTES`, in UTF-8, UTF-16 or UTF-32."""
    if path.stat().st_size > MAX_BYTES:
        raise FilmWeaverError(f"{path} is over {MAX_BYTES // 10**6} MB. Check that it is the right file, or split it.")
    data = path.read_bytes()
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise FilmWeaverError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
