"""Refusing typing mistakes that are valid YAML, and so would silently join two shots or cut a prompt short."""

import re

import yaml

_NEXT_ENTRY = re.compile(r"\n( *)(?:- |[\w ]+:(?:\s|$))")
_DASH_ON_A_LATER_LINE = re.compile(r"\n *- ")
_WORD_OVER_LIST = re.compile(r"\w+ *\n *- ")
_KEY_WITHOUT_COLON = re.compile(r"(?:\A(?=prompt )|\n *(?=(?:seconds|seed|take) [\d.]+s? *$))\w+", re.M)
_BLANKS = re.compile(r"[ \n]*")
_MAX_QUOTED_CHARACTERS = 30


def error_at_line(line: int, problem: str) -> yaml.MarkedYAMLError:
    """An error like PyYAML's own, at a line counted from 0."""
    return yaml.MarkedYAMLError(problem=problem, problem_mark=yaml.Mark("", 0, line, 0, None, 0))


def check_scalar(text: str, node: yaml.ScalarNode, indent: int, in_brackets: bool) -> None:
    """Raises an error if a scalar of `text` looks mistyped.

    `indent` is the column of the indented list or mapping around the scalar, or -1 if there is none.
    """
    if node.style in ("'", '"'):
        _check_quote_is_closed(text, node, indent)
    elif node.style is None and node.value:
        next_index = _skip_blanks(text, node.end_mark.index)
        next_character = text[next_index : next_index + 1]
        could_be_key = not in_brackets and _starts_its_line(text, node)
        if could_be_key:
            _check_is_not_a_key(text, node, indent, next_character)
        _check_hides_no_entry(text, node, could_be_key)
        if next_character == "#":
            _check_comment(text, node, indent, next_index)


def _as_typed(text: str, node: yaml.ScalarNode) -> str:
    return text[node.start_mark.index : node.end_mark.index]


def _skip_blanks(text: str, index: int) -> int:
    blanks = _BLANKS.match(text, index)
    return blanks.end() if blanks else index


def _starts_its_line(text: str, node: yaml.ScalarNode) -> bool:
    """Whether nothing but indentation and dashes comes before the scalar."""
    start = node.start_mark
    return not text[start.index - start.column : start.index].strip(" -")


def _check_quote_is_closed(text: str, node: yaml.ScalarNode, indent: int) -> None:
    """A quote that is left open runs on to the next quote, and swallows the shots between."""
    for entry in _NEXT_ENTRY.finditer(_as_typed(text, node)):
        if len(entry[1]) <= indent:
            raise error_at_line(node.start_mark.line, "this quote is not closed. Close it with a straight quote")


def _check_is_not_a_key(text: str, node: yaml.ScalarNode, indent: int, next_character: str) -> None:
    """A key that lacks its colon runs on into the next key, or into its own list."""
    typed = _as_typed(text, node)
    runs_into_key = "\n" in typed and next_character == ":"
    runs_into_list = indent < 0 and _WORD_OVER_LIST.match(typed)
    if runs_into_key or runs_into_list:
        problem = "this line has no colon. Write it as `key: value`, such as `prompt: A man runs`"
        raise error_at_line(node.start_mark.line, problem)


def _check_hides_no_entry(text: str, node: yaml.ScalarNode, could_be_key: bool) -> None:
    """A dash that is indented too far, or a line such as `seconds 4`, becomes part of the prompt."""
    typed = _as_typed(text, node)

    def line_of(found: re.Match[str]) -> int:
        return int(node.start_mark.line) + typed.count("\n", 0, found.end())

    if dash := _DASH_ON_A_LATER_LINE.search(typed):
        problem = "this dash is indented too far. Line it up with the others or, if it is text, use quotes"
        raise error_at_line(line_of(dash), problem)
    key = _KEY_WITHOUT_COLON.search(typed)
    if key and (could_be_key or key.start() > 0):
        raise error_at_line(line_of(key), f"put a colon after `{key[0].strip()}`")


def _check_comment(text: str, node: yaml.ScalarNode, indent: int, hash_index: int) -> None:
    """A `#` that may be part of the text, as in `take #2` or `Room # 5`, cuts off the rest."""
    gap = text[node.end_mark.index : hash_index]
    comment = text[hash_index : hash_index + _MAX_QUOTED_CHARACTERS].splitlines()[0]
    space_follows = bool(re.match(r"#+(\s|$)", comment))
    is_sentence = " " in node.value
    if "\n" in gap:  # on a line of its own, it can be text only where the text could go on
        column = len(gap.rpartition("\n")[2])
        is_comment = space_follows or not is_sentence or column <= indent
    else:
        could_be_text = is_sentence or bool(re.match(r"# \d", comment))
        is_comment = space_follows and (len(gap) > 1 or not could_be_text)
    if not is_comment:
        problem = (
            f"YAML takes `{comment}` for a comment. Put the text in quotes or, if it is a comment, "
            "two spaces before the # and one after"
        )
        raise error_at_line(node.end_mark.line + gap.count("\n"), problem)
