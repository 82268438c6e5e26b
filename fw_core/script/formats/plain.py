"""Plain-text scripts: prompts with a line of `---` between them, or under headings such as `Shot 1:`."""

import re
from dataclasses import dataclass, field, replace
from itertools import pairwise

from fw_core.errors import FilmWeaverError, LineError
from fw_core.film.prompt import checked_prompt
from fw_core.script.plan import DEFAULT_SECONDS, Defaults, Plan, plain_shot, with_ids
from fw_core.script.schema import MAX_SHOTS

# Word processors turn three hyphens into a dash.
_SEPARATOR = re.compile(r"\s*(?:-{3,}|[\u2013\u2014][-\u2013\u2014]*)\s*")
_TITLE = re.compile(r"\s*(?:#+\s|title\s*:)(.*)", re.I)
# Such as "Shot 1:", "## Scene 2", "**Shot 3.**" or "4.", and the text after it.
_HEADING = re.compile(
    r"[\s#*]*(?:(?:shot|scene|clip) ?#?\d+\**(?:\s*[-:.)\u2013\u2014\uff1a]\**|\s*$)|\d+[.)]\s)(.*)", re.I
)
_COMMENT = re.compile(r"^\s*#+(\s.*)?$|(?:(?<=\s\s)|(?<=[.!?]\s))#\s.*")
_DOUBTFUL_COMMENT = re.compile(r"\s*#+[^\W\d]")  # such as "#slower", which may be a tag in a prompt
_SENTENCE_END = re.compile(r"[.!?\u3002\uff01\uff1f]")
_SECTION = re.compile(r"^[*# ]*(subject_definitions|\w+_description)\W{0,2}:", re.I | re.M)
_WRAPPED_WIDTH = 50  # no editor wraps lines that are shorter
_MAX_TITLE_WORDS = 8


@dataclass(frozen=True)
class _Line:
    number: int
    text: str


@dataclass
class _Block:
    """The lines of one shot. `start` is the number of its heading's line, if it has one."""

    start: int | None = None
    lines: list[_Line] = field(default_factory=list)

    @property
    def filled_lines(self) -> list[_Line]:
        return [line for line in self.lines if line.text.strip()]

    @property
    def text(self) -> str:
        return "\n".join(line.text for line in self.lines).strip()

    def span(self) -> tuple[int, int]:
        """The numbers of its first line and its last."""
        return self.start or self.filled_lines[0].number, self.filled_lines[-1].number


def has_sections(text: str) -> bool:
    """Whether it is a prompt in MiniMax H3's sections, whose many lines are all one shot."""
    return bool(_SECTION.search(text))


def _without_comments(name: str, lines: list[_Line], has_headings: bool) -> list[_Line]:
    kept = []
    for line in lines:
        if has_headings and (heading := _HEADING.match(line.text)):
            kept.append(replace(line, text=line.text[: heading.start(1)] + _COMMENT.sub("", heading[1])))
            continue
        if _DOUBTFUL_COMMENT.match(line.text):
            problem = "Is this a comment? If so, put a space after the #. If not, move it to the end of the line above."
            raise LineError(name, line.number, problem)
        text = _COMMENT.sub("", line.text)
        if text == line.text:
            kept.append(line)
        elif text.strip():
            kept.append(replace(line, text=text.rstrip()))
    return kept


def _split_into_blocks(name: str, lines: list[_Line], has_headings: bool) -> list[_Block]:
    """Splits the lines into shots, at separators and, if the script has them, at headings."""
    blocks = [_Block()]
    for line in lines:
        if _SEPARATOR.fullmatch(line.text):
            blocks.append(_Block())
        elif has_headings and (heading := _HEADING.match(line.text)):
            blocks.append(_Block(line.number, [replace(line, text=heading[1])]))
        else:
            blocks[-1].lines.append(line)
    if has_headings and blocks[0].text:
        problem = "This comes before the first shot. If it is a title or a note, start it with `# `."
        raise LineError(name, blocks[0].span()[0], problem)
    for block in blocks:
        if block.start and not block.text:
            raise LineError(name, block.start, "This shot has no prompt. Describe what it shows.")
    return [block for block in blocks if block.text]


def _refuse_a_bare_title(name: str, blocks: list[_Block]) -> None:
    """A few words with no full stop, above prompts that all have one, may be a title or a shot."""
    first, *below = re.split(r"\n\s*\n", blocks[0].text, maxsplit=1)
    others = [*below, *(block.text for block in blocks[1:])]
    brief = len(first.split()) <= _MAX_TITLE_WORDS and "\n" not in first and not _SENTENCE_END.search(first)
    if brief and others and all(map(_SENTENCE_END.search, others)):
        problem = "Is this a title? If so, start it with `# `. If not, end it with a full stop."
        raise LineError(name, blocks[0].span()[0], problem)


def _refuse_unseparated_shots(name: str, block: _Block) -> None:
    """Several lines with nothing to part them may be one shot or many, unless they are plainly one."""
    lines = block.filled_lines
    if has_sections(block.text):
        return
    ends_a_sentence = bool(_SENTENCE_END.search(lines[-1].text[-3:]))
    for above, line in pairwise(lines):
        runs_on = len(above.text) >= _WRAPPED_WIDTH and not _SENTENCE_END.search(above.text[-2:])
        if not (ends_a_sentence and runs_on and line.number == above.number + 1):
            problem = (
                "Does a new shot start here? Put a line of --- between shots. "
                "If this is all one shot, put a line of --- after it."
            )
            raise LineError(name, line.number, problem)


def read_plain(name: str, text: str, defaults: Defaults) -> Plan:
    """Reads prompts under an optional `# Title`. Other lines that start with `# ` are comments."""
    rows = text.split("\n")
    separators = sum(bool(_SEPARATOR.fullmatch(row)) for row in rows)
    headings = 0
    if not separators and not has_sections(text):
        headings = sum(bool(_HEADING.match(row)) for row in rows)
    has_headings = headings > 0
    if max(separators - 1, headings) > MAX_SHOTS:
        raise FilmWeaverError(f"{name} has over {MAX_SHOTS} shots. Split it.")
    lines = [_Line(number, row) for number, row in enumerate(rows, 1)]
    first = next((line for line in lines if line.text.strip()), _Line(0, ""))
    title = None if has_headings and _HEADING.match(first.text) else _TITLE.match(first.text)
    if title:
        lines = lines[first.number :]
    blocks = _split_into_blocks(name, _without_comments(name, lines, has_headings), has_headings)
    if blocks and not title and not has_headings:
        _refuse_a_bare_title(name, blocks)
    if blocks and not separators and not has_headings:
        _refuse_unseparated_shots(name, blocks[0])
    shots = []
    for block in blocks:
        try:
            prompt = checked_prompt(block.text)
        except FilmWeaverError as error:
            raise LineError(name, block.span()[0], f"{error} Or part shots with a line of ---.") from error
        shots.append(plain_shot([prompt], defaults.seconds or DEFAULT_SECONDS, block.span))
    return Plan("plain text", with_ids(shots), title[1].strip() if title else "", defaults.seed)
