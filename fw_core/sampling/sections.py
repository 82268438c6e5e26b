"""MiniMax H3's reference form: pictures at their own size, each cited as the source of a subject, in six sections."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from fw_core.errors import FilmWeaverError
from fw_core.film.cast import Subject
from fw_core.film.prompt import Prompt
from fw_core.film.references import Reference
from fw_core.film.shot import Format
from fw_core.media.pictures import Picture
from fw_core.retrieval.language import is_english
from fw_core.sampling.reference_forms import WholeFrames, capitalised
from fw_core.sampling.request import Request
from fw_core.store.store import Store

_SECTION = re.compile(r"\b(subject_definitions|detailed_description|integrated_multimodal_description)\W{0,2}:", re.I)
MAX_VOICES = 3
# Kana come first, since Japanese also has Chinese characters.
_ALPHABETS = {
    "Japanese": "[\u3040-\u30ff]",
    "Korean": "[\uac00-\ud7af]",
    "Chinese": "[\u4e00-\u9fff]",
    "Russian": "[\u0400-\u04ff]",
}
SOUNDSCAPE = "The natural sound of the scene, and any sound that the description names."
_KEPT = {
    "character": "the face, hair, build and clothing are retained",
    "prop": "the shape, colour, material and markings are retained",
    "place": "the layout, furnishings and light of the setting are retained",
}


def hand_written(prompt: Prompt) -> str | None:
    """The text of a prompt that is already in H3's sections, which is sent untouched, or else None."""
    if not _SECTION.search(prompt.worded()):
        return None
    if prompt.lines:
        raise FilmWeaverError("The prompt is in H3's own sections, so write its speech there, and not in `lines`.")
    return prompt.worded()


@dataclass
class _Labelled:
    """One of H3's subjects, and the numbers of the pictures that show it. With no `subject`, it is a whole frame."""

    label: str
    subject: Subject | None
    pictures: list[int] = field(default_factory=list)

    @property
    def definition(self) -> str:
        *others, last = (f"<Picture {number}>" for number in self.pictures)
        cited = f"{', '.join(others)} and {last}" if others else last
        if self.subject is None:
            return f"{self.label} is the part of {cited} that the description below names."
        if self.subject.kind == "place":
            described = f": {self.subject.description}" if self.subject.description else ""
            return f"{self.label} is the setting in {cited}, without the people in it{described}."
        noun = "character" if self.subject.kind == "character" else "object"
        return f"{self.label} is the {noun} in {cited}: {self.subject.description}."

    @property
    def retention(self) -> str:
        kept = _KEPT[self.subject.kind] if self.subject else "its appearance is retained"
        return f"{self.label} (appears in [Shot 1]): fully_preserved - {kept}."

    @property
    def introduction(self) -> str:
        """A sentence that cites a subject whom the prompt does not name."""
        is_place = self.subject and self.subject.kind == "place"
        return f"The scene is set in {self.label}." if is_place else f"The shot shows {self.label}."


def _labelled(references: Sequence[Reference]) -> list[_Labelled]:
    """One subject for each member, across all their pictures."""
    found: dict[Subject | int, _Labelled] = {}
    for number, reference in enumerate(references, 1):
        entry = _Labelled(f"<Subject {len(found) + 1}>", reference.subject)
        found.setdefault(reference.subject or number, entry).pictures.append(number)
    return list(found.values())


def _description(prompt: Prompt, subjects: Sequence[_Labelled]) -> str:
    """The prompt with labels in it. A subject is described where it first appears."""
    labels = {entry.subject: entry.label for entry in subjects if entry.subject}
    cited: set[Subject] = set()

    def words_for(subject: Subject) -> str:
        if subject not in labels:
            return subject.description
        words = labels[subject] if subject in cited else f"{labels[subject]} ({subject.description})"
        cited.add(subject)
        return words

    text = prompt.worded(words_for)
    introductions = [entry.introduction for entry in subjects if entry.subject not in cited]
    return " ".join(["[Shot 1]", *introductions, text])


def _language_tag(words: str) -> str:
    """H3's tag for a line's language. A line may bring its own, as one in Spanish must."""
    if words.startswith("["):
        return ""
    written_in = next((name for name, letters in _ALPHABETS.items() if re.search(letters, words)), None)
    if written_in is None and not is_english(words):
        return ""
    return f"[{written_in or 'English'}] "


def _speakers(prompt: Prompt, labels: Mapping[Subject, str]) -> dict[Subject, str]:
    """What each speaker is called, with their id. Ids go by the order of speaking."""
    in_order = dict.fromkeys(line.speaker for line in prompt.lines)
    return {
        speaker: f"{labels.get(speaker) or capitalised(speaker.description)} (S{number})"
        for number, speaker in enumerate(in_order, 1)
    }


def speech(prompt: Prompt, labels: Mapping[Subject, str]) -> list[str]:
    """A sentence for each of the prompt's lines, in H3's form."""
    speakers = _speakers(prompt, labels)
    voices = list(prompt.voices)[:MAX_VOICES]
    sentences = []
    for line in prompt.lines:
        voice = f", in the voice of <Audio {voices.index(line.speaker) + 1}>" if line.speaker in voices else ""
        sentences.append(f"{speakers[line.speaker]} says{voice}: <d>{_language_tag(line.words)}{line.words}</d>")
    if sentences and prompt.speech_seconds:
        sentences.append(f"The speech is over within the first {prompt.speech_seconds:.1f} seconds.")
    return sentences


def _joined(sections: Mapping[str, Sequence[str]]) -> str:
    return "\n\n".join("\n".join([f"{name}:", *(lines or ["N/A"])]) for name, lines in sections.items())


class Sections(WholeFrames):
    """H3 takes a member's own photograph as it is. One who is found in a keyframe is cut out of it."""

    finds_members = True

    def pictures(self, store: Store, references: Sequence[Reference], canvas: Format) -> list[Picture]:
        return [self.picture(store, reference) for reference in references]

    def wording(self, request: Request) -> str:
        prompt = Prompt.of(request.prompt)
        if own := hand_written(prompt):
            return own
        subjects = _labelled(request.references)
        labels = {entry.subject: entry.label for entry in subjects if entry.subject}
        speakers = _speakers(prompt, labels)
        voices = dict(enumerate(list(prompt.voices)[:MAX_VOICES], 1))
        tasks = [task for task, wanted in (("reference generation", subjects), ("audio reference", voices)) if wanted]
        summary = "The target video is one continuous shot"
        if tasks:
            summary = f"[{' + '.join(tasks)}] {summary}"
        if subjects:
            summary += f" of {', '.join(entry.label for entry in subjects)}"
        style = [f"The target video is in this style: {prompt.style.rstrip('.')}."] if prompt.style else []
        return _joined(
            {
                "subject_definitions": [
                    *(entry.definition for entry in subjects),
                    *(f"<Audio {n}> is the voice-timbre reference for {speakers[who]}." for n, who in voices.items()),
                ],
                "summary": [f"{summary}."],
                "retention_analysis": [
                    *(entry.retention for entry in subjects),
                    *(f"<Audio {n}>: reference - only its timbre is followed, and none of its words." for n in voices),
                ],
                "detailed_description": [*style, " ".join([_description(prompt, subjects), *speech(prompt, labels)])],
                "overall_soundscape": [SOUNDSCAPE],
                "non_diegetic_music": [],
            }
        )
