"""What the captioner is asked about a scene, and what makes an answer good."""

import re
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, create_model

from fw_core.curation.manifests import VideoFolder
from fw_core.curation.split import FRAMES, MIDDLE
from fw_core.vision.captioner import Captioner

_TAG = re.compile(r"\[(?:character ?)?(\d+)\]", re.I)
_MAX_CHARACTERS = 8  # people, and animals or things that act
_CAPTION_RULES = (
    "A caption is a few plain sentences that give the framing and any camera movement, who is where and what they do, "
    "the setting, and the light and colours. It stands alone: it never mentions another shot, a frame or an image. "
    "Write a character only as their number in square brackets, such as [1], and never by a name, a pronoun or "
    "their looks. Tag only those who can be seen in that shot."
)
_COUNT = (
    "These are frames from the shots of one scene. How many different people does the scene show? Count a person who "
    "is in several frames once. Leave out those who are too small or blurred to recognise. "
    'Answer in JSON: {"people": number}'
)
_CAPTION = (
    "These are the {count} shots of one scene, each as frames from its start, middle and end. First list its "
    "characters. Describe each once, as a noun phrase of what lasts, such as age, build, hair and clothes, that starts "
    "with 'a' or 'an'. The first is [1], the second [2], and so on. Then write one caption for each shot, in order. "
    f"{_CAPTION_RULES} "
    'Answer in JSON, in this form: {{"characters": ["a tall woman with red hair and a grey coat"], "captions": '
    '["A static wide shot. [1] opens a gate on the left of a wet lane, in dull green light."]}}'
)
_VALIDATE = (
    "These are frames from the start, middle and end of one shot.\nThe scene's characters:\n{characters}\n"
    "Its caption: {caption}\n\nCheck the caption against the frames. If it is right and specific, answer `accurate` "
    "and repeat it. If it is wrong, vague or generic anywhere, answer `refined` and correct it. If the shot is only "
    "titles, credits or a blank screen, answer `unusable`. "
    f"{_CAPTION_RULES} "
    'Answer in JSON: {{"verdict": "accurate" or "refined" or "unusable", "caption": text}}'
)


# An answer's schema is sent with the question, and is in the key of the stored reply. A docstring would become part of
# it, so these classes have none, and their names must stay.
class _Answer(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)


class Count(_Answer):  # to `count_people`
    people: Annotated[int, Field(ge=0)]


class Captions(_Answer):  # to `caption_group`
    characters: Annotated[list[str], Field(max_length=_MAX_CHARACTERS)]
    captions: list[str]


class Check(_Answer):  # to `check_caption`
    verdict: Literal["accurate", "refined", "unusable"]
    caption: str


def expanded(caption: str, characters: list[str]) -> str:
    """Replaces each tag in a caption, such as [1], with that character's description."""
    return _TAG.sub(lambda tag: characters[int(tag[1]) - 1].rstrip("."), caption)


def caption_problem(caption: str, characters: list[str]) -> str | None:
    """What is wrong with a caption, in words for the captioner, or None."""
    if not 3 <= len(caption.split()) <= 400:
        return "A caption must have from 3 to 400 words."
    unknown = [tag[0] for tag in _TAG.finditer(caption) if not 1 <= int(tag[1]) <= len(characters)]
    return f"{unknown[0]} is not one of the {len(characters)} characters." if unknown else None


def _group_problem(answer: Captions) -> str | None:
    if not all(0 < len(text.split()) <= 100 and not _TAG.search(text) for text in answer.characters):
        return "Describe each character in up to 100 words, with no tag."
    if answer.characters and not any(map(_TAG.search, answer.captions)):
        return "No caption has a character's tag, such as [1]."
    return next(filter(None, (caption_problem(caption, answer.characters) for caption in answer.captions)), None)


def _frames(folder: VideoFolder, part: int) -> list[str | bytes]:
    return [folder.frame(part, index).read_bytes() for index in range(FRAMES)]


def count_people(captioner: Captioner, folder: VideoFolder, parts: list[int]) -> int:
    """Asks how many people a scene shows, by the middle frame of each of its parts."""
    middles = [folder.frame(part, MIDDLE).read_bytes() for part in parts]
    return captioner.ask([*middles, _COUNT], Count).people


def caption_group(captioner: Captioner, folder: VideoFolder, parts: list[int]) -> Captions:
    """Asks for a scene's characters and a caption for each of its parts, in one request."""
    shots: list[str | bytes] = []
    for number, part in enumerate(parts, 1):
        shots += [f"Shot {number}:", *_frames(folder, part)]
    one_each = Annotated[list[str], Field(min_length=len(parts), max_length=len(parts))]
    schema = create_model("Captions", __base__=Captions, captions=(one_each, ...))
    return captioner.ask([*shots, _CAPTION.format(count=len(parts))], schema, _group_problem)


def check_caption(captioner: Captioner, folder: VideoFolder, part: int, caption: str, characters: list[str]) -> Check:
    """Asks whether a caption fits its part's frames, and for a better one if not."""
    listed = "\n".join(f"[{n}] {description}" for n, description in enumerate(characters, 1)) or "none"
    question = [*_frames(folder, part), _VALIDATE.format(characters=listed, caption=caption)]

    def problem(check: Check) -> str | None:
        return caption_problem(check.caption, characters) if check.verdict == "refined" else None

    return captioner.ask(question, Check, problem)
