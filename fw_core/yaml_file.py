"""Reading YAML or JSON that a person typed into a strict model, with errors that name the line."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from fw_core.errors import FilmWeaverError
from fw_core.strict import plain_key

Model = TypeVar("Model", bound=BaseModel)
Location = Sequence[int | str]
MOST_BYTES, MOST_ITEMS, _MOST_NESTING = 4_000_000, 5000, 50
_TOO_MANY = f"a list has over {MOST_ITEMS} items. Split the film into parts"
_CURLY = re.compile("\u201c([^\u201c\u201d]+)\u201d|\u2018([^\u2018]+)\u2019")
# What is in YAML's message or on its line, and what to do about it.
_HINTS = (
    (["character '\\t'"], "Indent with spaces, not tabs"),
    (["character '`'"], "Remove the ``` lines"),
    (["mapping values", "\u201c"], "Put text that has a colon in straight quotes, as curly ones are only text"),
    (["mapping values"], "Put text that has a colon in quotes"),
    (["alias"], "Put text that starts with * in quotes"),
    (["expected ':'"], "Start each item of a list with a dash, and indent any further lines of its text"),
    (["another document"], "`---` parts shots only in a plain text script, which has no keys"),
    (["expected <block end>"], "Check the indentation, and put text that starts with a quote or a bracket in quotes"),
)
_PLAINER = {
    "missing": "This key is missing. Add it.",
    "model_type": "Write this as `key: value` lines.",
    "list_type": "Write this as a list, with a dash in front of each item.",
    "string_type": "This should be text. Put it in quotes.",
}


class _Loader(yaml.BaseLoader):
    """Leaves every value as text for the model to convert, so a title of `No` or `1984` stays what was typed."""

    def check_plain(self) -> bool:
        return self.peek() == "@" or bool(super().check_plain())  # YAML reserves it, but a prompt may start with a name

    def fetch_tag(self) -> None:
        self.fetch_plain()  # or a first word that starts with ! or & would be dropped

    fetch_anchor = fetch_tag

    def scan_plain(self) -> Any:
        """A `#` that may be part of the text, as in `take #2` or `Room # 5`, would silently cut off the rest."""
        token: Any = super().scan_plain()
        if self.peek() != "#":
            return token
        lost, words = self.prefix(30).splitlines()[0].rstrip("\0"), " " in token.value
        spaced = re.match(r"#+(\s|$)", lost)
        if self.line == token.end_mark.line:
            set_off = self.column - token.end_mark.column > 1
            comment = bool(spaced) and (set_off or not (words or re.match(r"# \d", lost)))
        else:  # on a line of its own, it can be text only where the text could go on
            comment = bool(spaced) or not words or self.column <= self.indent
        if not comment:
            problem = (
                f"YAML takes `{lost}` for a comment. Put the text in quotes or, if it is a comment, "
                "two spaces before the # and one after"
            )
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=self.get_mark())
        return token

    def fetch_flow_collection_start(self, kind: Any) -> None:
        if self.flow_level > _MOST_NESTING:  # the scanner slows with each level
            raise RecursionError
        super().fetch_flow_collection_start(kind)

    def compose_node(self, parent: Any, index: Any) -> Any:
        if parent and len(parent.value) >= MOST_ITEMS:
            raise yaml.MarkedYAMLError(problem=_TOO_MANY, problem_mark=parent.start_mark)
        return super().compose_node(parent, index)

    def construct_scalar(self, node: Any) -> Any:
        if node.style is not None:
            return super().construct_scalar(node)
        quoted = _CURLY.fullmatch(node.value)  # word processors turn straight quotes into these
        return None if node.value in ("null", "~") else quoted[1] or quoted[2] if quoted else node.value

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                problem = f"`{key.value}` is given twice. Remove one, or start a new item with a dash"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


@dataclass(frozen=True)
class Document:
    """`data` is what `text` holds. `text` starts at line `first_line` of the file called `name`."""

    name: str
    text: str
    data: Any
    first_line: int = 1

    @cached_property
    def _root(self) -> Any:
        """JSON is read as YAML too, but only to find places in it."""
        try:
            return _Loader(self.text.replace("\t", " ")).get_single_node()
        except yaml.YAMLError:
            return None

    def nodes(self, location: Location) -> list[Any]:
        """The root, then the key (or item) and the value at each step, as far as the text has them."""
        found = [self._root] if self._root else []
        for step in location if found else ():
            node = found[-1]
            if isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
                found += [node.value[step]] * 2
            elif isinstance(node, yaml.MappingNode):
                found += next((pair for pair in node.value if plain_key(pair[0].value) == plain_key(step)), ())
        return found

    def error(self, location: Location, problem: str) -> FilmWeaverError:
        line = self.first_line + sum(node.start_mark.line for node in self.nodes(location)[-2:][:1])
        path = ".".join(step for step in location if isinstance(step, str))
        return FilmWeaverError(f"{self.name}, line {line}{f', `{path:.80}`' if path else ''}: {problem}")

    def validated(self, model: type[Model]) -> Model:
        try:
            return model.model_validate(self.data)
        except ValidationError as error:
            first = error.errors()[0]
            location = (*first["loc"], first["ctx"]["key"]) if first["type"] == "key" else first["loc"]
            problem = _PLAINER.get(first["type"]) or first["msg"].removeprefix("Value error, ")
            raise self.error(location, problem) from error


def unfenced(text: str) -> str:
    """Without the ``` lines around a chat model's reply. They become spaces, so that nothing moves."""
    return re.sub(r"\A\s*```\w*|```\s*\Z", lambda fence: re.sub(r"\S", " ", fence[0]), text.removeprefix("\ufeff"))


def parse_yaml(name: str, text: str) -> Document:
    text = text.replace("\u00a0", " ")  # which pasting from a web page brings
    dashes = Counter(re.findall(r"^( *)- ", text, re.M))
    if dashes and dashes[min(dashes)] > MOST_ITEMS:  # the loader takes seconds to get that far
        raise FilmWeaverError(f"{name}: {_TOO_MANY}.")
    try:
        return Document(name, text, _Loader(text).get_single_data())
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        seen = f"{error.problem} {text.splitlines()[line : line + 1] or ''}"
        hint = next((f". {advice}" for signs, advice in _HINTS if all(sign in seen for sign in signs)), "")
        raise FilmWeaverError(f"{name}, line {line + 1}: {error.problem}{hint}.") from error
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise FilmWeaverError(f"{name}, line {line}: there is an unprintable character. Remove it.") from error
    except RecursionError as error:
        raise FilmWeaverError(f"{name} is nested too deeply. Check that it is the right file.") from error


def parse_json(name: str, text: str) -> list[Document]:
    """Each of the values that follow one another, as in JSON Lines."""

    def once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        seen = set()
        for key, _ in pairs:
            if key in seen:
                raise FilmWeaverError(f"{name}: `{key:.80}` is given twice in one object. Remove one.")
            seen.add(key)
        return dict(pairs)

    decoder, documents = json.JSONDecoder(object_pairs_hook=once_each, strict=False), list[Document]()
    end, line, counted, value = 0, 1, 0, re.compile(r"\S")
    while found := value.search(text, end):
        try:
            data, end = decoder.raw_decode(text, found.start())
        except json.JSONDecodeError as error:
            advice = "JSON has straight double quotes, no comments and no comma after a last item"
            raise FilmWeaverError(f"{name}, line {error.lineno}: {error.msg}. {advice}.") from error
        except RecursionError as error:
            raise FilmWeaverError(f"{name} is nested too deeply. Check that it is the right file.") from error
        if len(documents) == MOST_ITEMS:
            raise FilmWeaverError(f"{name} holds over {MOST_ITEMS} films. Split it.")
        line, counted = line + text.count("\n", counted, found.start()), found.start()
        documents.append(Document(name, text[found.start() : end], data, line))
    return documents


def read_text(path: Path) -> str:
    if path.stat().st_size > MOST_BYTES:
        raise FilmWeaverError(f"{path} is over {MOST_BYTES // 10**6} MB. Check that it is the right file, or split it.")
    data = path.read_bytes()
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise FilmWeaverError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def read_yaml(path: Path, model: type[Model]) -> Model:
    document = parse_yaml(str(path), read_text(path))
    if not isinstance(document.data, dict):
        raise FilmWeaverError(f"{path} has no `key: value` lines. Its keys are {', '.join(model.model_fields)}.")
    return document.validated(model)
