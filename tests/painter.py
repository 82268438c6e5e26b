"""A backbone and a CLIP that take no time, for tests of everything around the model."""

import torch
import torch.nn.functional as F

from fw_core.film.film import Film
from fw_core.sampling.backbone import Decoded, Model
from fw_core.script.choices import read_storyboard, with_choices
from fw_core.script.formats.reading import read_script
from fw_core.script.outline import follow
from fw_core.script.outline_records import keep_outline, recall_outline
from fw_core.script.production import Production, ids_of
from fw_core.script.running import run
from fw_core.store.digest import digest, generator
from fw_core.weave.backbone import describe

COLOURS = {"red": (1, 0, 0), "green": (0, 1, 0), "blue": (0, 0, 1)}


def colour_of(text):
    return sum((torch.tensor(rgb) for word, rgb in COLOURS.items() if word in text), torch.zeros(3))


class Painter:
    """Paints the colours that a prompt names, with a grain that depends on every input."""

    def __init__(self, identity="painter", size=(16, 16), trained=True):
        self.identity, self.description = identity, describe("the painter", *size, 1, "paint", trained)
        self.sampled = []

    def chunk_frames(self, held, references):
        return range(4, 25, 4)

    def notices(self, prompt):
        return []

    def sample(self, job, on_step):
        self.sampled.append(job.prompt)
        past = job.past and job.past.pictures(1)
        inputs = job.prompt, [torch.tensor(picture) for picture in job.references], past
        rng = generator(self.identity, inputs, torch.rand(1, generator=job.rng))
        grain = torch.rand(job.frames, 3, 4, 4, generator=rng)
        on_step(None)
        if job.draft:  # the draft, with a cast of its own on each chunk
            draft = F.interpolate(job.starting_pictures(0, job.frames).permute(0, 3, 1, 2), 4, mode="area")
            return {"video": draft + 0.1 * grain[:1, :, :1, :1]}
        return {"video": 0.6 * colour_of(job.prompt)[:, None, None] + 0.3 * grain}

    def decode(self, job, latents):
        form = self.description.format
        return Decoded(F.interpolate(latents["video"], (form.height, form.width)).permute(0, 2, 3, 1))


class ColourClip:
    """A picture is its mean colour, and a text the colours that it names."""

    identity = digest("colours")
    multilingual = False

    def embed_pictures(self, *pictures):
        return F.normalize(torch.tensor([[*one.mean((0, 1)) / 255 - 0.15, 2.0] for one in pictures]).float())

    def embed_text(self, text):
        return F.normalize(torch.tensor([[*0.6 * colour_of(text), 2.0]]))


def planned(store, script, choices="{}", before=None, source=""):
    (written,), storyboard = read_script(script), read_storyboard(choices)
    earlier = storyboard.outline or recall_outline(store, written, source, storyboard.named)
    followed = follow(earlier, written, storyboard.named)
    keep_outline(store, followed.outline, source)
    return with_choices(followed, storyboard, ids_of(before or Film()))


def production(store, script, choices="{}", painter=None, images=None, before=None, source=""):
    before = before or Film()
    plan, _ = planned(store, script, choices, before, source)
    return Production(Model(painter or Painter(), correct_drift=False), store, ColourClip, plan, images or {}, before)


def direct(*arguments, **options):
    return list(run(production(*arguments, **options)))


def film_of(cards):
    return Film(tuple(card.keyed for card in cards))
