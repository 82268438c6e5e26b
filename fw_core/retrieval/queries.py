"""Splitting a prompt into the short texts that retrieval searches by. CLIP reads 77 tokens, and SigLIP 64."""

import re

from fw_core.retrieval.language import is_english

_MAX_ENGLISH_WORDS = 40
_MAX_OTHER_WORDS = 24  # other languages take about two tokens to a word
_SENTENCE_END = re.compile(r"(?<=[.!?;])[\"'\u201d\u2019)]*\s+|(?<=[\u3002\uff01\uff1f])|\n\s*\n")
# Where a second subject usually starts: a joining word or a comma, in front of an article.
_NEW_SUBJECT = re.compile(
    r"(?:,|\b(?:and|while|whilst|as|then|but|meets|beside|next to|near))\s+(?=(?:an?|the)\s)", re.I
)
# Chinese and Japanese have no spaces, so two of their characters count as a word.
_WORD = re.compile(r"[\u3000-\u9fff]{1,2}\s*|[^\s\u3000-\u9fff]+\s*")
_CAMERA_WORDS = frozenset(
    "a aerial an and angle camera close closeup cut dollies dolly down establishing extreme fixed frame full handheld "
    "high in is left long low medium of on out over pan pans pulls pushes right shot slow slowly static the tilt tilts "
    "to tracking up view wide zoom zooms".split()
)


def sentences(prompt: str) -> list[str]:
    return _SENTENCE_END.split(prompt)


def _windows(text: str, length: int) -> list[str]:
    """Runs of `length` words that overlap by half, so that a phrase is whole in one of them."""
    words = _WORD.findall(" ".join(text.split()))
    step = length // 2
    starts = range(0, max(len(words) - step, 1), step)
    return ["".join(words[start : start + length]).strip(" ,") for start in starts]


def _names_something(text: str) -> bool:
    return not _CAMERA_WORDS.issuperset(re.findall(r"\w+", text.lower()))


def queries(prompt: str) -> list[str]:
    """The prompt's sentences, parted where a new subject starts, without those that only direct the camera."""
    length = _MAX_ENGLISH_WORDS if is_english(prompt) else _MAX_OTHER_WORDS
    parts = [part for sentence in sentences(prompt) for part in _NEW_SUBJECT.split(sentence)]
    windows = [window for part in parts for window in _windows(part, length)]
    return list(dict.fromkeys(filter(_names_something, windows))) or [prompt]
