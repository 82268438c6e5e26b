"""Working out who returns in a prompt, by matching its noun phrases to those of earlier shots' prompts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from fw_core.film.film import Film
from fw_core.retrieval.mentions import Mention, mentions

_MAX_GUESSES = 2  # for "the man", in a film with several
_ORDINALS = ("first", "second", "third")
_SOMEONE_ELSE = frozenset(("another", "different", "second", "third"))


@dataclass
class Referent:
    """Someone or something that earlier prompts name. `introduction` is the first phrase that did."""

    introduction: Mention
    words: set[str] = field(default_factory=set)
    shots: set[int] = field(default_factory=set)
    leads_in: set[int] = field(default_factory=set)

    @property
    def description(self) -> str:
        """The introduction as a caption, which is the form that CLIP was trained on."""
        text = self.introduction.text
        return f"an {text}" if text[0] in "aeiou" else f"a {text}"

    @property
    def best_shots(self) -> set[int]:
        """The shots that are about it, or else all that name it. One that only names it may keep it off screen."""
        return self.leads_in or self.shots

    def add(self, mention: Mention, shot: int) -> None:
        self.words |= mention.words
        self.shots.add(shot)
        if mention.leads:
            self.leads_in.add(shot)


def shot_prompts(film: Film) -> dict[int, str]:
    """What each shot was prompted with, by its number. Footage has no entry."""
    prompts = {}
    for number, keyed in enumerate(film.shots, 1):
        beats = dict.fromkeys(chunk.prompt for chunk in keyed.shot.chunks if chunk.prompt)
        if beats:
            prompts[number] = "\n\n".join(beats)
    return prompts


def _may_be(mention: Mention, subject: Referent) -> bool:
    """After "a", a phrase brings in someone new unless it repeats a description, in full or in part."""
    if mention.definite:
        return True
    introduced = subject.introduction.words
    repeats = mention.words <= introduced or introduced <= mention.words
    return repeats and _SOMEONE_ELSE.isdisjoint(mention.words)


def _best_matches(mention: Mention, subjects: Sequence[Referent]) -> list[Referent]:
    """The subjects that share most words with the phrase. Among those, "the second man" is the second to come in."""
    possible = [subject for subject in subjects if _may_be(mention, subject)]
    max_shared = max((len(mention.words & subject.words) for subject in possible), default=0)
    best = [subject for subject in possible if len(mention.words & subject.words) == max_shared]
    counted = [subject for subject, ordinal in zip(best, _ORDINALS, strict=False) if ordinal in mention.words]
    return counted or best


def _namesakes(mention: Mention, prompts: Mapping[int, str]) -> list[Referent]:
    """The earlier subjects with the phrase's noun, such as each of a film's men."""
    subjects: list[Referent] = []
    for shot, prompt in sorted(prompts.items()):
        for earlier in filter(mention.shares_noun, mentions(prompt)):
            matches = _best_matches(earlier, subjects)
            if not matches:
                matches = [Referent(earlier)]
                subjects += matches
            if len(matches) == 1:
                matches[0].add(earlier, shot)
    return subjects


def referents(mention: Mention, prompts: Mapping[int, str]) -> list[Referent]:
    """The earlier subjects that a phrase may mean, the latest named first. `prompts` are by shot number.

    What has never led a sentence, here or before, is a detail such as "the table", and is not followed.
    """
    subjects = [subject for subject in _namesakes(mention, prompts) if mention.leads or subject.leads_in]
    matches = _best_matches(mention, subjects)
    return sorted(matches, key=lambda subject: max(subject.shots), reverse=True)[:_MAX_GUESSES]
