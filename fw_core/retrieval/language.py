"""Telling English prompts from others, since the default CLIP and the rules for subjects read only English."""

import re

# Speech and signs may be in any language. H3 marks speech with <d>.
_QUOTED = re.compile(r'"[^"]*"|\u201c[^\u201d]*\u201d|<d>.*?</d>', re.S)
_ENGLISH_WORDS = frozenset("a an and are as at by for from he her his in is it of on she the they to with".split())
# Common in Spanish, Portuguese, French, Italian, German or Dutch, and rare in English.
_OTHER_WORDS = frozenset(
    "al avec auf che com con dans das de del della dem der des du een ein eine einem einen el ella em en est et het il "
    "ist la las le les los mit para por que se su sur um uma un una und une uno y".split()
)
_LAST_LATIN_LETTER = "\u024f"


def _is_foreign(word: str) -> bool:
    """An accent on a capitalised word is no evidence, as names keep theirs in English."""
    if word.isascii():
        return word.lower() in _OTHER_WORDS
    return word.islower() or max(word) > _LAST_LATIN_LETTER


def is_english(text: str) -> bool:
    """False if more of its words point to another language than to English."""
    words = re.findall(r"[^\W\d_]+", _QUOTED.sub(" ", text))
    english = sum(word.lower() in _ENGLISH_WORDS for word in words)
    foreign = sum(_is_foreign(word) for word in words)
    return foreign <= english
