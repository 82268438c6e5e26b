"""Finding the noun phrases of an English prompt, such as "the man in armor", by its small words and word endings.

Each word is tagged with one character, and a phrase is a pattern of tags:

    D the   A a, another   N two, several   P he, her   W with, in, wearing   O of   B are, were   & and
    F any other function word   s ends in -s   i ends in -ing   e ends in -ed or -ly   n a name   w any other word
"""

import re
from dataclasses import dataclass
from functools import lru_cache

from fw_core.retrieval.queries import sentences

_FUNCTION_WORDS = {
    "D": "the this",
    "A": "a an another",
    "N": "both five four many several some these those three two",
    "P": "he her him his she their them they",
    "W": "in wearing with",
    "O": "of",
    "B": "are have were",
    "&": "and",
    ",": ",",
    "F": "'s : about above across after again against alone along alongside also amid amidst among around as at away "
    "back be been before behind being below beneath beside between beyond but by can could did do does down during "
    "each for forward from had has here inside into is it its just near nearby next no not now off on once onto "
    "opposite or out outside over past seen shown so still than that then there through to together toward towards "
    "under until up upon was when where which while whilst who whose will within without would",
}
_TAGS = {word: tag for tag, words in _FUNCTION_WORDS.items() for word in words.split()}
_ENDINGS = {"s": r".*[^isu]s", "i": r"\w*[aeiouy]\w*ing", "e": r".*[aeiouy].*([^e]ed|[^f]ly)"}
_TOKEN = re.compile(r"'s\b|[^\W_]+(?:-[^\W_]+)*|[,:]")
# Nouns for the filming, and not for what is filmed.
_FILM_NOUNS = frozenset(
    "angle atmosphere background camera center centre close-up closeup cut expression film focus footage foreground "
    "frame image left lens light lighting mood motion pan perspective profile right scene sequence shot side style "
    "tilt video view zoom".split()
)

_SINGULAR = r"i?(?:[wen],?(?=[wen]))*[wn]"  # "smiling, tired old man"; a word in -s after it is its verb
_PLURAL = r"[wein]*s"
_EITHER = r"i?(?:[wen],?(?=[wesn]))*[wsn]"
_ATTRIBUTE = rf"W(?:A{_SINGULAR}|[DN]?{_EITHER})"  # "in a red coat", "with long ears"
_PHRASE = re.compile(
    rf"""
    (?P<pronoun> P )
    | (?P<article> [DA]?N | [DA] )?
      (?P<name>
          (?<=N){_PLURAL}  # two brown horses
        | {_PLURAL}(?=[BO])  # the brown horses are
        | {_SINGULAR}
        | [sie]  # the woods, a building
      )
      (?: ,?{_ATTRIBUTE} (?: ,?&{_EITHER} | ,{_ATTRIBUTE} )* )?  # with a beard and long hair, wearing a hat
    """,
    re.VERBOSE,
)


@dataclass(frozen=True)
class Mention:
    """A noun phrase. `name` is its words up to the noun, and `words` all that describe it, both in the singular.

    A `definite` one takes its subject as known: "the man", "Mara", or "he", which has no name. The first in a
    sentence `leads` it, as do those joined to that by "and".
    """

    text: str
    name: tuple[str, ...]
    words: frozenset[str]
    definite: bool
    leads: bool

    def shares_noun(self, other: "Mention") -> bool:
        """The last word of either name may be a verb, so one noun need only be somewhere in the other name."""
        if not self.name or not other.name:
            return False
        return self.name[-1] in other.name or other.name[-1] in self.name


def _tag(token: str, opens_sentence: bool) -> str:
    word = token.lower()
    if word in _TAGS:
        return _TAGS[word]
    if token.istitle() and not opens_sentence:
        return "n"
    return next((tag for tag, ending in _ENDINGS.items() if re.fullmatch(ending, word)), "w")


def _singular(word: str) -> str:
    if word.endswith("men"):
        return word.removesuffix("men") + "man"
    return re.sub(r"(?<=[hx])es$|(?<=[^isu])s$", "", word)


class _Sentence:
    """A sentence's words with their tags, and the `mentions` in it."""

    def __init__(self, text: str) -> None:
        tokens = _TOKEN.findall(text.replace("\u2019", "'"))
        self._words = [token.lower() for token in tokens]
        self._tags = "".join(_tag(token, index == 0) for index, token in enumerate(tokens))
        self._last_span = (0, 0)
        self.mentions: list[Mention] = []
        position = 0
        while phrase := _PHRASE.search(self._tags, position):
            if phrase["pronoun"]:
                self._add_pronoun(phrase)
                position = phrase.end()
            elif self._names_a_subject(phrase):
                self._add(phrase)
                position = phrase.end()
            else:
                position = phrase.end("name")  # one may follow, as in "the scene ends with the man"

    def _follows_and(self, phrase: re.Match[str]) -> bool:
        return bool(self.mentions) and self._tags[self._last_span[1] : phrase.start()] == "&"

    def _names_a_subject(self, phrase: re.Match[str]) -> bool:
        stop = phrase.end("name")
        next_tag = self._tags[stop : stop + 1]
        if next_tag == "O" or _singular(self._words[stop - 1]) in _FILM_NOUNS:  # "the face of", "a wide shot"
            return False
        if phrase["article"] or "n" in phrase["name"]:
            return True
        if phrase.start() == 0:  # "Mara waves", but not "Photorealistic." or "Returning to"
            return bool(next_tag) and phrase["name"] != "i"
        return self._follows_and(phrase) and "w" in phrase["name"]  # "the man and woman"

    def _ends_in_verb(self, phrase: re.Match[str]) -> bool:
        """A plural subject's verb has no ending to tell it by, as in "The box and the cone circle"."""
        start, stop = phrase.span("name")
        is_second_subject = self._follows_and(phrase) and self._last_span[0] == 0
        return is_second_subject and stop - start > 1 and self._tags[stop : stop + 1] not in set("WBsie,")

    def _is_definite(self, phrase: re.Match[str]) -> bool:
        if phrase["article"]:
            return phrase["article"].startswith("D") or self._words[phrase.start()] == "both"
        return self.mentions[-1].definite if self._follows_and(phrase) else True

    def _add_pronoun(self, phrase: re.Match[str]) -> None:
        """A later one in the sentence stands for a subject that is already there."""
        if not self.mentions:
            self.mentions.append(Mention(self._words[phrase.start()], (), frozenset(), definite=True, leads=True))
            self._last_span = phrase.span()

    def _add(self, phrase: re.Match[str]) -> None:
        start, stop = phrase.span("name")
        end = phrase.end()
        if self._ends_in_verb(phrase):
            stop = end = stop - 1
        name = tuple(_singular(word) for word in self._words[start:stop] if word != ",")
        attributes = (self._words[index] for index in range(stop, end) if self._tags[index] in "wen")
        contrast = {"another"} & {self._words[phrase.start()]}
        mention = Mention(
            text=" ".join(self._words[start:end]).replace(" ,", ","),
            name=name,
            words=frozenset((*contrast, *name, *attributes)),
            definite=self._is_definite(phrase),
            leads=not self.mentions or (self._follows_and(phrase) and self.mentions[-1].leads),
        )
        self.mentions.append(mention)
        self._last_span = phrase.span()


@lru_cache(maxsize=4096)
def mentions(prompt: str) -> tuple[Mention, ...]:
    """The prompt's noun phrases, in order and without repeats."""
    found = (mention for sentence in sentences(prompt) for mention in _Sentence(sentence).mentions)
    return tuple(dict.fromkeys(found))
