"""Telling a script's format from its text, and reading it."""

import re
from dataclasses import replace
from pathlib import Path

from fw_core.errors import FilmWeaverError, LineError
from fw_core.film.prompt import Mentions
from fw_core.script.formats import foreign, native, plain
from fw_core.script.formats.entity_bench import read_entity_bench
from fw_core.script.formats.yaml_file import MAX_BYTES, Document, parse_json, parse_yaml, read_text
from fw_core.script.plan import Defaults, Plan, full_cast
from fw_core.strict import unfenced

_JSON = re.compile(r"\s*//|\s*(\[\s*)?\{\s*[\"\u201c}]|\s*\[\s*\"")
_YAML = re.compile(
    r"^[^\S\n]*(- +)?(\{ *)?(shots?|scenes|beats|prompt)[^\S\n]*:(\s*$|\s*\[)|^ *- +prompt *:", re.I | re.M
)
_KEY = re.compile(r"^(shots?|cast|beats|prompt|seconds|seed) *:", re.M)  # which between lines of --- is only text
# YAML would take these for the start of a prompt. U+FF1A is the colon that Chinese and Japanese keyboards type.
_NOT_A_KEY = re.compile(r"^[ -]*(title|style|cast|shots|beats|prompt|seconds|seed)(?: *\uff1a|:(?=\S))", re.I | re.M)
_WIDE_COLON = re.compile(r"^shots *\uff1a", re.I | re.M)
# One word over a list is a key, though it may be misspelt or lack its colon.
_WORD_OVER_LIST = re.compile(r"^\w+ *(: *\[|:? *\n(?: *(?:#.*)?\n){0,20} *- )", re.M)
SCRIPT_NAME = "The script"  # in messages, for one that is no file
_DEFAULTS = Defaults()
_KEYED_SUFFIXES = (".yaml", ".yml", ".json", ".jsonl")


def _documents(name: str, text: str) -> list[Document]:
    """Plain text has none."""
    if _JSON.match(text):
        return parse_json(name, text)
    one_block = "\n---" not in text and not plain.has_sections(text)
    listed = re.match(r"(?: *(?:#.*)?\n)* *- ", text) or (one_block and _WORD_OVER_LIST.search(text))
    keyed = _YAML.search(text) or listed or (_KEY.search(text) and "\n---" not in text)
    if keyed or name.lower().endswith(_KEYED_SUFFIXES) or _WIDE_COLON.search(text):
        if mistyped := _NOT_A_KEY.search(text):
            line = text.count("\n", 0, mistyped.start()) + 1
            raise LineError(name, line, f"put a plain colon and a space after `{mistyped[1]}`.")
        return [parse_yaml(name, text)]
    return []


def _read(document: Document, defaults: Defaults) -> list[Plan]:
    keys = document.data if isinstance(document.data, dict) else {}
    if "prompts" in keys:
        return foreign.read_memflow(document, defaults)
    if "entity_schedule" in keys:
        return read_entity_bench(document, defaults)
    if isinstance(scenes := keys.get("scenes"), list) and scenes and isinstance(scenes[0], dict):
        return (foreign.read_test_set if "captions" in scenes[0] else foreign.read_storymem)(document, defaults)
    return [native.read_native(document, defaults)]


def _with_wired_cast(name: str, plan: Plan, defaults: Defaults) -> Plan:
    """Plain text has no cast of its own, but may name the members who are wired to its node."""
    if not defaults.cast:
        return plan
    cast = full_cast((), defaults.cast)
    mentions = Mentions(member.subject for member in cast)
    shots = []
    for shot in plan.shots:
        (beat,) = shot.beats
        try:
            prompt = mentions.prompt(beat.text)
        except FilmWeaverError as error:
            raise LineError(name, shot.source_lines()[0], str(error)) from error
        names = tuple(subject.name for subject in prompt.subjects)
        shots.append(replace(shot, beats=(replace(beat, prompt=prompt, members=names),)))
    return replace(plan, shots=tuple(shots), cast=cast)


def read_script(text: str, defaults: Defaults = _DEFAULTS, name: str = SCRIPT_NAME) -> list[Plan]:
    """One plan for each film in it."""
    if len(text) > MAX_BYTES:
        raise FilmWeaverError(f"{name} is over {MAX_BYTES // 10**6} MB. Split it.")
    text = re.sub(r"\r\n?", "\n", unfenced(text)).replace("\u00a0", " ")
    documents = _documents(name, text) if text.strip() else []
    plans = [plan for document in documents for plan in _read(document, defaults)]
    plans = plans or [_with_wired_cast(name, plain.read_plain(name, text, defaults), defaults)]
    if not all(plan.shots for plan in plans):
        raise FilmWeaverError(f"{name} has no shots. List them under `shots`, or write prompts with --- between them.")
    return plans


def open_script(path: Path, defaults: Defaults) -> list[Plan]:
    """Reads a script file, and gives a plan for each film in it."""
    return read_script(read_text(path), defaults, str(path))


def chosen_film(plans: list[Plan], number: int) -> Plan:
    """The plan with this number, counted from 1."""
    if not 1 <= number <= len(plans):
        raise FilmWeaverError(f"The script has no film {number}. Choose a number from 1 to {len(plans)}.")
    return plans[number - 1]
