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

from fw_core.errors import FilmWeaverError, LineError
from fw_core.strict import plain_key

Model = TypeVar("Model", bound=BaseModel)
Location = Sequence[int | str]
MAX_BYTES, MAX_ITEMS, _MAX_NESTING = 4_000_000, 5000, 50
_TOO_MANY = f"a list has over {MAX_ITEMS} items. Split the film into parts"
_CURLY = re.compile("\u201c([^\u201c\u201d]+)\u201d|\u2018([^\u2018]+)\u2019")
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
_NEXT_ENTRY = re.compile(r"\n( *)(?:- |[\w ]+:(?:\s|$))")
_KEY_WITHOUT_COLON = re.compile(r"(?:\A(?=prompt )|\n *(?=(?:seconds|seed|take) [\d.]+s? *$))\w+", re.M)
_PLAINER = {
    "missing": "This key is missing. Add it.",
    "model_type": "Write this as `key: value` lines.",
    "list_type": "Write this as a list, with a dash in front of each item.",
    "string_type": "This should be text. Put it in quotes.",
}


def _fault(token: Any, problem: str, before: str = "") -> yaml.MarkedYAMLError:
    """An error at the line where a token starts, or where its first part, `before`, ends."""
    line = token.start_mark.line + before.count("\n")
    return yaml.MarkedYAMLError(problem=problem, problem_mark=yaml.Mark("", 0, line, 0, None, 0))


class _Loader(yaml.BaseLoader):
    """Leaves every value as text for the model to convert, so a title of `No` or `1984` stays what was typed."""

    def check_plain(self) -> bool:
        return self.peek() == "@" or bool(super().check_plain())  # YAML reserves it, but a prompt may start with a name

    def fetch_tag(self) -> None:
        self.fetch_plain()  # or a first word that starts with ! or & would be dropped

    fetch_anchor = fetch_tag

    def _typed(self, token: Any) -> str:
        return str(self.buffer[token.start_mark.index : token.end_mark.index])

    def scan_flow_scalar(self, style: Any) -> Any:
        """A quote that is left open would run on to the next quote, and swallow the shots between."""
        token: Any = super().scan_flow_scalar(style)
        if any(len(entry[1]) <= self.indent for entry in _NEXT_ENTRY.finditer(self._typed(token))):
            raise _fault(token, "this quote is not closed. Close it with a straight quote")
        return token

    def scan_plain(self) -> Any:
        """Refuses text that YAML would silently run together or cut short."""
        key_here = self.possible_simple_keys.get(0)
        may_be_a_key = key_here is not None and key_here.index == self.index
        token: Any = super().scan_plain()
        typed = self._typed(token)
        runs_into_a_key = "\n" in typed and self.peek() == ":"
        if may_be_a_key and (runs_into_a_key or (re.match(r"\w+ *\n *- ", typed) and self.indent < 0)):
            raise _fault(token, "this line has no colon. Write it as `key: value`, such as `prompt: A man runs`")
        if dash := re.search(r"\n *- ", typed):
            problem = "this dash is indented too far. Line it up with the others or, if it is text, use quotes"
            raise _fault(token, problem, typed[: dash.end()])
        if (key := _KEY_WITHOUT_COLON.search(typed)) and (may_be_a_key or key.start()):
            raise _fault(token, f"put a colon after `{key[0].strip()}`", typed[: key.end()])
        if self.peek() == "#":
            self._refuse_doubtful_comment(token)
        return token

    def _refuse_doubtful_comment(self, token: Any) -> None:
        """A `#` that may be part of the text, as in `take #2` or `Room # 5`, would silently cut off the rest."""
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

    def fetch_flow_collection_start(self, kind: Any) -> None:
        if self.flow_level > _MAX_NESTING:  # the scanner slows with each level
            raise RecursionError
        super().fetch_flow_collection_start(kind)

    def compose_node(self, parent: Any, index: Any) -> Any:
        if parent and len(parent.value) >= MAX_ITEMS:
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
        return LineError(self.name, line, problem, path)

    def lines(self, *locations: Location) -> tuple[int, int]:
        """The first line of what is at the first location, and the last line of what is at the last."""
        first, last = self.nodes(locations[0]), self.nodes(locations[-1])
        if not first:
            return self.first_line, self.first_line + self.text.count("\n")
        start = first[-1].start_mark
        below = self.text[start.index : last[-1].end_mark.index].rstrip().count("\n")
        return self.first_line + start.line, self.first_line + start.line + below

    def validated(self, model: type[Model]) -> Model:
        try:
            return model.model_validate(self.data)
        except ValidationError as error:
            first = error.errors()[0]
            location = (*first["loc"], first["ctx"]["key"]) if first["type"] == "key" else first["loc"]
            problem = _PLAINER.get(first["type"]) or first["msg"].removeprefix("Value error, ")
            raise self.error(location, problem) from error


def parse_yaml(name: str, text: str) -> Document:
    text = text.replace("\u00a0", " ")  # which pasting from a web page brings
    dashes = Counter(re.findall(r"^( *)- ", text, re.M))
    if dashes and dashes[min(dashes)] > MAX_ITEMS:  # the loader takes seconds to get that far
        raise FilmWeaverError(f"{name}: {_TOO_MANY}.")
    try:
        return Document(name, text, _Loader(text).get_single_data())
    except yaml.MarkedYAMLError as error:
        begun_earlier = any(sign in (error.context or "") for sign in _BEGUN_EARLIER)
        mark = error.context_mark if begun_earlier else error.problem_mark
        line = mark.line if mark else 0
        seen = f"{error.context} {error.problem} {text.splitlines()[line : line + 1] or ''}"
        hint = next((f". {advice}" for signs, advice in _HINTS if all(sign in seen for sign in signs)), "")
        raise LineError(name, line + 1, f"{error.problem}{hint}.") from error
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise LineError(name, line, "there is an unprintable character. Remove it.") from error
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
            raise LineError(name, error.lineno, f"{error.msg}. {advice}.") from error
        except RecursionError as error:
            raise FilmWeaverError(f"{name} is nested too deeply. Check that it is the right file.") from error
        if len(documents) == MAX_ITEMS:
            raise FilmWeaverError(f"{name} holds over {MAX_ITEMS} films. Split it.")
        line, counted = line + text.count("\n", counted, found.start()), found.start()
        documents.append(Document(name, text[found.start() : end], data, line))
    return documents


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise FilmWeaverError(f"{path} is over {MAX_BYTES // 10**6} MB. Check that it is the right file, or split it.")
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
