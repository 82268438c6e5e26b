"""A prompt as the short texts that retrieval searches by. CLIP reads 77 tokens, and one subject at a time."""

import re

_MAX_WORDS = 40  # well inside 77 tokens
_SENTENCE_END = re.compile(r"(?<=[.!?;])[\"'\u201d\u2019)]*\s+|(?<=[\u3002\uff01\uff1f])|\n\s*\n")
# Where a second subject usually starts: a joining word or a comma, in front of an article.
_NEW_SUBJECT = re.compile(
    r"(?:,|\b(?:and|while|whilst|as|then|but|meets|beside|next to|near))\s+(?=(?:an?|the)\s)", re.I
)
_CAMERA_WORDS = frozenset(
    "a aerial an and angle camera close closeup cut dollies dolly down establishing extreme fixed frame full handheld "
    "high in is left long low medium of on out over pan pans pulls pushes right shot slow slowly static the tilt tilts "
    "to tracking up view wide zoom zooms".split()
)


def _windows(text: str) -> list[str]:
    """Overlapping by half, so that a phrase is whole in one of them."""
    words, half = text.split(), _MAX_WORDS // 2
    return [" ".join(words[start : start + _MAX_WORDS]) for start in range(0, max(len(words) - half, 1), half)]


def queries(prompt: str) -> list[str]:
    """Its sentences, parted where a new subject starts. Camera directions match any frame, so they are left out."""
    parts = [
        window.strip(" ,")
        for sentence in _SENTENCE_END.split(prompt)
        for part in _NEW_SUBJECT.split(sentence)
        for window in _windows(part)
    ]
    subjects = list(dict.fromkeys(part for part in parts if set(re.findall(r"\w+", part.lower())) - _CAMERA_WORDS))
    return subjects or [prompt]
