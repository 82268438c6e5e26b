"""The rules of the paper's Figure 11 for a scene of a test set, as far as its words can show them."""

import re
from collections.abc import Iterator

from fw_core.script.plan import Plan

SHOTS = 5
MAX_CHARACTERS = 3
_PRONOUN = re.compile(r"\b(he|she|they|him|her|them|his|hers|their)\b", re.I)
_NAME = re.compile(r"(?<![.!?] )(?<!^)\b[A-Z][a-z]+")  # a capital inside a sentence
_MUST_GIVE = {
    "framing": r"close-?up|(wide|medium|long|full|establishing|two)[ -]shot",
    "camera movement": r"static|handheld|\b(pan|tilt|zoom|track|doll[yi]|push|pull|crane|orbit|roll|aerial)",
    "lighting": r"light|\blit\b|glow|shadow|palette",
}


def broken_rules(plan: Plan) -> Iterator[str]:
    """Yields a sentence for each rule that a scene breaks. Shots count from 0, as they do in the format."""
    if len(plan.shots) != SHOTS:
        yield f"It has {len(plan.shots)} shots, and not {SHOTS}."
    if len(plan.cast) > MAX_CHARACTERS:
        yield f"It has {len(plan.cast)} characters, which is over {MAX_CHARACTERS}."
    for number, shot in enumerate(plan.shots):
        beat = shot.beats[0]
        for member in plan.cast:
            if (listed := member.name in beat.members) != (member.description.lower() in beat.prompt.text.lower()):
                problem = "is listed for, but does not fully describe," if listed else "is not listed for"
                yield f"Shot {number} {problem} {member.description}."
        for kind, pattern in (("pronoun", _PRONOUN), ("name", _NAME)):
            if found := pattern.search(beat.prompt.text):
                yield f"Shot {number} has the {kind} {found[0]}."
        for what, words in _MUST_GIVE.items():
            if not re.search(words, beat.prompt.text, re.I):
                yield f"Shot {number} gives no {what}."
