"""Guides, voices and the first-and-last-frame models against the stock nodes, in a first chunk and in a later one."""

import pytest
import torch

from fw_core.film.cast import Subject
from fw_core.film.guides import PictureGuide, SoundGuide
from fw_core.film.prompt import Line, Prompt
from fw_core.media.pictures import to_floats
from fw_core.store.recordings import store_waveform
from tests.host.in_process import job, picture
from tests.host.test_conditioning import frames, like_a_node, past_of, same, stock, text  # noqa: F401

WHEN = pytest.mark.parametrize("is_later", [False, True], ids=["first chunk", "later chunk"])
TRACK = ((torch.sin(torch.arange(240_000) / 9) * torch.linspace(0.1, 0.5, 240_000) * 2**15).round() / 2**15).expand(
    2, -1
)
H3 = "nodes_minimax_h3"


def audio(first_frame, frames):
    return {"waveform": TRACK[None, :, first_frame * 2000 : (first_frame + frames) * 2000], "sample_rate": 48000}


def guided(backbone, store, past_frames, before_end=2, prompt="a fox", with_sound=False):
    """A whole chunk whose end image is `before_end` frames from its end, its past, and that image."""
    size, fps = (backbone.width, backbone.height), backbone.description.format.fps
    past = frames(past_frames, size) if past_frames else None
    stop = past_frames + backbone.chunk_frames(past_frames, 0)[-1]
    guides = [PictureGuide(store.put_image(picture(7, *size)), float((stop - 1 - before_end) / fps))]
    guides += [SoundGuide(store_waveform(store, TRACK, 48000))] if with_sound else []
    shot = past_of(store, past, fps) if past_frames else None
    return job(backbone, store, prompt, past=shot, guides=tuple(guides)), past, to_floats([picture(7, *size)])


@WHEN
def test_h3_with_a_voice_an_end_image_and_a_track(host, store, is_later):
    h3, voice = host.load("h3"), store_waveform(store, TRACK[:, :20_000], 48000)
    prompt = Prompt(("a fox",), lines=(Line(Subject("a fox"), "Hello.", voice),))
    asked, past, end = guided(h3, store, 30 * is_later, prompt=prompt, with_sound=True)
    positive, _, latent = h3.conditioning(asked)

    vaes, sizes = {"vae": h3.vae, "audio_vae": h3.audio_vae}, {"width": 32, "height": 32, "length": 39}
    voices = {"ref_audio_0": audio(0, 10)}
    theirs, empty = stock(
        H3, "MiniMaxH3ReferenceToVideo", clip=h3.clip, prompt=asked.prompt, ref_audios=voices, **vaes, **sizes
    )
    guides = [{"frame_idx": 0, "image": past[-22:]}] if is_later else []
    for guide in (*guides, {"frame_idx": 36, "image": end}, {"frame_idx": 0, "audio": audio(8 * is_later, 39)}):
        (theirs,) = stock(H3, "MiniMaxH3AddGuide", positive=theirs, latent=empty, **vaes, **guide)
    same((positive, latent), (theirs, empty))


@WHEN
def test_h3_fl2va_is_the_stock_image_node(host, store, is_later):
    h3 = host.load("h3_fl2va")
    asked, past, end = guided(h3, store, 30 if is_later else 1, before_end=0)
    positive, _, latent = h3.conditioning(asked)

    stills = {"last_frame": end} | ({} if is_later else {"first_frame": past})
    sizes = {"width": 32, "height": 32, "length": 39}
    theirs, empty = stock(H3, "MiniMaxH3ImageToVideo", clip=h3.clip, vae=h3.vae, prompt=asked.prompt, **stills, **sizes)
    if is_later:
        (theirs,) = stock(
            H3, "MiniMaxH3AddGuide", positive=theirs, latent=empty, frame_idx=0, vae=h3.vae, image=past[-22:]
        )
    same((positive, latent), (theirs, empty))
    assert (
        f"{'<Picture 1> (from [Shot 1])' if is_later else 'Picture 2 (from Shot 1)'} aligns with the 1.62-second"
        in asked.prompt
    )


def test_h3_fl2va_puts_an_end_image_on_the_last_delivered_frame(host, store):
    h3 = host.load("h3_fl2va")
    positive, _, _ = h3.conditioning(guided(h3, store, 1, before_end=9)[0])
    assert [guide["resolved_frame_index"] for guide in positive[0][1]["minimax_keyframes"]] == [0, 29]


@WHEN
def test_ltx_with_an_end_image_and_a_track(host, store, is_later):
    ltx = host.load("ltx")
    asked, past, end = guided(ltx, store, 30 * is_later, with_sound=True)
    positive, negative, latent = ltx.conditioning(asked)

    prompts = stock(
        "nodes_lt", "LTXVConditioning", positive=text(ltx, "a fox"), negative=text(ltx, "a fox"), frame_rate=24
    )
    (video,) = stock("nodes_lt", "EmptyLTXVLatentVideo", width=64, height=64, length=41)
    if is_later:
        (video,) = stock("nodes_lt", "LTXVImgToVideoInplace", vae=ltx.vae, image=past[-25:], latent=video, strength=1.0)
    guide = {"vae": ltx.vae, "latent": video, "image": end, "frame_idx": 38, "strength": 1.0}
    *prompts, video = stock("nodes_lt", "LTXVAddGuide", positive=prompts[0], negative=prompts[1], **guide)
    (track,) = stock("nodes_lt_audio", "LTXVAudioVAEEncode", audio=audio(5 * is_later, 41), audio_vae=ltx.audio_vae)
    same([positive, negative], prompts)
    (pictures, sound), (picture_mask, sound_mask) = latent["samples"].unbind(), latent["noise_mask"].unbind()
    same(
        [pictures, picture_mask, sound[:, :, :42]], [video["samples"], video["noise_mask"], track["samples"][:, :, :42]]
    )
    assert not sound_mask[:, :, :42].any()


@WHEN
def test_vace_with_an_end_image(host, store, is_later):
    vace = host.load("vace")
    asked, past, end = guided(vace, store, 30 * is_later)
    control, mask = torch.full((21, 32, 32, 3), 0.5), torch.ones(21, 32, 32)
    control[18:], mask[18:] = end, 0
    if is_later:
        control[:13], mask[:13] = past[-13:], 0
    inputs = {"positive": text(vace, "a fox"), "negative": text(vace, "bad"), "vae": vace.vae, "batch_size": 1}
    sizes = {"width": 32, "height": 32, "length": 21, "strength": 1.0}
    same(
        vace.conditioning(asked),
        stock("nodes_wan", "WanVaceToVideo", control_video=control, control_masks=mask, **inputs, **sizes)[:3],
    )


@WHEN
@pytest.mark.parametrize("before_end", [None, 0, 2])
def test_wan_is_the_stock_image_nodes(host, store, is_later, before_end):
    wan = host.load("wan")
    asked, past, end = guided(wan, store, 30 if is_later else 1, before_end or 0)
    inputs = {"positive": text(wan, "a fox"), "negative": text(wan, "bad"), "vae": wan.vae, "start_image": past[-1:]}
    inputs |= {"width": 32, "height": 32, "length": 17, "batch_size": 1}
    if before_end is None:
        same(
            wan.conditioning(job(wan, store, past=past_of(store, past, 16))),
            stock("nodes_wan", "WanImageToVideo", **inputs),
        )
    else:
        held = end.expand(before_end + 1, -1, -1, -1)
        same(wan.conditioning(asked), stock("nodes_wan", "WanFirstLastFrameToVideo", end_image=held, **inputs))
