"""MiniMax H3's reference form: pictures at their own size, each cited as the source of a subject, in six sections."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from fw_core.film.caches import Reference
from fw_core.film.cast import Subject
from fw_core.film.prompt import Prompt
from fw_core.film.shot import Format
from fw_core.media.pictures import Picture
from fw_core.sampling.reference_forms import WholeFrames
from fw_core.store.store import Store

_SECTION = re.compile(r"\b(subject_definitions|detailed_description|integrated_multimodal_description)\W{0,2}:", re.I)
_SOUNDSCAPE = "The natural sound of the scene, and any sound that the description names."
_KEPT = {
    "character": "the face, hair, build and clothing are retained",
    "prop": "the shape, colour, material and markings are retained",
    "place": "the layout, furnishings and light of the setting are retained",
}


def has_sections(text: str) -> bool:
    """Whether a prompt was written by hand in H3's sections."""
    return bool(_SECTION.search(text))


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


class Sections(WholeFrames):
    """H3 takes a member's own photograph as it is. One who is found in a keyframe is cut out of it."""

    finds_members = True

    def pictures(self, store: Store, references: Sequence[Reference], canvas: Format) -> list[Picture]:
        return [self.picture(store, reference) for reference in references]

    def wording(self, prompt: Prompt, references: Sequence[Reference]) -> str:
        if has_sections(prompt.worded()):
            return prompt.worded()
        subjects = _labelled(references)
        summary = "The target video is one continuous shot"
        if subjects:
            summary = f"[reference generation] {summary} of {', '.join(entry.label for entry in subjects)}"
        style = [f"The target video is in this style: {prompt.style.rstrip('.')}."] if prompt.style else []
        sections = {
            "subject_definitions": [entry.definition for entry in subjects],
            "summary": [f"{summary}."],
            "retention_analysis": [entry.retention for entry in subjects],
            "detailed_description": [*style, _description(prompt, subjects)],
            "overall_soundscape": [_SOUNDSCAPE],
            "non_diegetic_music": [],
        }
        return "\n\n".join("\n".join([f"{name}:", *(lines or ["N/A"])]) for name, lines in sections.items())
