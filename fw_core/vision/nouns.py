"""What an English description is of, since a detector that is asked for "a man in a red coat" boxes the coat."""

import re

# The opening noun phrase ends at a preposition, a clause, a verb that has an object, or the end of a sentence.
_PHRASE_END = re.compile(
    r"\s(?:at|behind|by|clad|covered|dressed|from|has|in|is|made|named|of|on|that|under|wearing|wears|which|who|whose"
    r"|with|without)\s|\s\w+ing\s+(?:an?|the|his|her|its|their)\s|[.;(]"
)
# A participle after a comma, as in "a lamp, dented and dull", describes the noun before it.
_AFTERTHOUGHT = re.compile(r",\s*\w+(?:ed|ing)(?:\s+and\s.*)?$")


def head_noun(description: str) -> str:
    """The last word of the opening noun phrase, with an article: "a man" for "a tall, old man in a red coat"."""
    phrase = _AFTERTHOUGHT.sub("", _PHRASE_END.split(description.lower())[0])
    words = re.findall(r"[\w'-]+", phrase)
    if not words:
        return "an object"
    return f"{'an' if words[-1][0] in 'aeiou' else 'a'} {words[-1]}"
