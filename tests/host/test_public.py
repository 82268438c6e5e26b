"""The public models' workflows: through the server's API on tiny parts, and against ComfyUI's own templates."""

import json
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image
from safetensors.torch import save_file

from fw_core.media import sound, video
from samples.queue_workflow import QueueError
from tests.host.in_process import LTX_LAYER, WAN_LAYER, lora
from tools.comfyui import model_links
from tools.graphs import PUBLIC, Graph, shipped
from tools.paths import PACK

RELEASED = PACK / "tests" / "formats" / "v1-workflows"
SLOTS = {"model": 0, "high_noise": 0, "low_noise": 1, "clip": 2, "vae": 3, "audio_vae": 4}
LORAS = {
    "vace": lora(*WAN_LAYER),
    "storymem": lora(*WAN_LAYER),
    "wan": lora(*WAN_LAYER),
    "h3": lora("blocks.0.attn.qkv_proj", 48, down=16),
    "ltx": lora(*LTX_LAYER),
}


def released(name):
    return json.loads((RELEASED / "api" / f"{name}.json").read_bytes())


def on_tiny_parts(server, name, strength=1.0, prompt=None, upscaler="ltx-2.3-spatial-upscaler-x2-1.1.safetensors"):
    """A prompt, by default the wired one of the first release, with tiny parts and a stock LoRA for its loaders."""
    graph = Graph({str(number): {"class_type": "PrimitiveInt", "inputs": {"value": 0}} for number in range(1, 11)})
    graph |= {number: node for number, node in (prompt or released(name)).items() if int(number) <= 10}
    name = graph["1"]["inputs"]["backbone"]
    file = f"{name}-ingredients.safetensors"
    save_file(LORAS[name], server.models / "loras" / file)
    parts, settings = (
        graph.add("TinyParts", family={"storymem": "wan_i2v", "wan": "wan_i2v"}.get(name, name))[0],
        graph["1"]["inputs"],
    )
    changes = {key: [parts, slot] for key, slot in SLOTS.items() if f"backbone.{key}" in settings}
    changes |= {"width": 64, "height": 64, "recipe.steps": 2, "clip_frames": {"h3": 39, "ltx": 41}.get(name, 21)}
    changes[{"storymem": "high_noise", "wan": "high_noise", "ltx": "sheet_model"}.get(name, "model")] = graph.add(
        "LoraLoaderModelOnly", model=[parts, 0], lora_name=file, strength_model=strength
    )
    if name == "storymem":
        text = graph.add("TinyParts", family="wan_t2v")[0]
        changes |= {"text_high_noise": [text, 0], "text_low_noise": [text, 1]}
        for seed, level in enumerate(("high", "low")):
            save_file(lora(*WAN_LAYER, seed, prefix=""), server.models / "loras" / f"{level}.safetensors")
            changes[f"{level}_noise_lora"] = f"{level}.safetensors"
    settings |= {f"backbone.{key}": value for key, value in changes.items()}
    if settings["backbone.recipe"] == "draft":
        final = graph["5"]["inputs"]
        final |= {f"backbone.{key}": value for key, value in changes.items()}
        for inputs in (settings, final):
            inputs |= {"backbone.width": 128, "backbone.height": 128}
        if name == "ltx":
            graph["6"]["inputs"]["latent_upscale_model"] = graph.add("LatentUpscaleModelLoader", model_name=upscaler)
    if graph["4"]["class_type"] == "FWRenderScript":
        graph["4"]["inputs"]["script"] = re.sub(r"seconds: [\d.]+", "seconds: 1", graph["4"]["inputs"]["script"])
    if prompt:
        return graph
    for node, seconds in zip("258", (1, 1, 2), strict=True):
        graph[node]["inputs"]["seconds"] = seconds
    for node in "47":  # random weights draw noise, which coverage would find unrelated
        graph[node]["inputs"]["strategy"] = "top_k"
    return graph


@pytest.mark.parametrize(
    ("name", "fps", "sound"), [("vace", 16, 0), ("h3", 24, 1), ("storymem", 16, 0), ("ltx", 24, 1)]
)
def test_a_wired_film_is_made_through_the_api_with_a_stock_lora(server, name, fps, sound):
    reports = server.run(on_tiny_parts(server, name))
    assert [(reports[node]["mode"], reports[node]["chunks_sampled"]) for node in "258"] == [
        (1, 1),
        (3, 1),
        (3, 4 if name == "vace" else 2),
    ]
    assert (reports["10"]["cuts"], reports["1"]["notices"]) == ([fps, 2 * fps], [])
    path = server.saved(reports["10"]["file"])
    with av.open(path) as film:
        assert [float(stream.duration * stream.time_base) for stream in film.streams] == pytest.approx(
            [4] * (1 + sound), abs=0.03
        )
    weaker = server.saved(server.run(on_tiny_parts(server, name, strength=0.3))["10"]["file"])
    assert not np.array_equal(list(video.read_clip(path)), list(video.read_clip(weaker)))


@pytest.mark.parametrize("name", ["vace", "h3", "storymem", "ltx"])
def test_each_template_makes_its_film_and_shows_what_the_model_got(server, name):
    reports = server.run(on_tiny_parts(server, name, prompt=shipped(name)))
    *_, last = reports["4"]["storyboard"]
    (sent,) = last["sent"]
    assert [one["purpose"] for one in last["drew_on"]][:2] == ["keeper", "lighthouse"] and reports["10"]["shots"] == 3
    assert {"h3": "<Subject 1> (an old man", "ltx": "Left Panel (Character): An old man"}.get(
        name, "an old man"
    ) in sent["prompt"]
    assert len(sent["pictures"]) == (1 if name == "ltx" else len(last["drew_on"]))
    assert Image.open(server.saved(sent["pictures"][0])).size == (64, 64) or name == "h3"


def test_the_dialogue_template_gives_each_speaker_the_voice_of_their_first_line(server):
    first, _, third = server.run(on_tiny_parts(server, "h3", prompt=shipped("dialogue")))["4"]["storyboard"]
    assert "(S1) says: <d>[English] You came back, Tom.</d>" in first["sent"][0]["prompt"]
    assert all(f"(S{n}) says, in the voice of <Audio {n}>" in third["sent"][0]["prompt"] for n in (1, 2))


def test_the_music_video_template_cuts_on_its_times_and_carries_the_song(server):
    report = server.run(on_tiny_parts(server, "ltx", prompt=shipped("music_video")))["10"]
    assert (report["cuts"], report["frames"]) == ([96, 192, 230], 307)
    heard, song = (
        np.concatenate(list(sound.from_file(path)))[:600_000, 0]
        for path in (server.saved(report["file"]), server.input / "filmweaver_song.flac")
    )
    assert np.corrcoef(heard, song)[0, 1] > 0.99


def test_the_product_ad_template_is_rehearsed_and_then_made_with_a_second_model(server):
    graph = on_tiny_parts(server, "wan", prompt=shipped("product_ad"))
    inputs = graph["4"]["inputs"]
    inputs |= {
        "models.model0": graph.demo(),
        "seed": 77,  # other tests render this template on the same server
        "script": inputs["script"] + "  - {prompt: A ball., model: demo, seconds: 1}",
    }
    inputs["dry_run"] = True
    reports = server.run(graph)
    assert "10" not in reports and [len(card["stills"]) for card in reports["4"]["storyboard"]] == [2, 1, 0, 0]
    assert [card["frames_to_sample"] for card in reports["4"]["storyboard"]] == [16, 16, 0, 25]
    inputs["dry_run"] = False
    reports = server.run(graph)
    assert [card["state"] for card in reports["4"]["storyboard"]] == ["sampled", "sampled", "footage", "sampled"]
    assert reports["10"]["cuts"] == [16, 32, 48]


def test_the_first_frame_template_runs_with_the_caches_picture_in_place_of_the_edited_one(server):
    graph = on_tiny_parts(server, "wan", prompt=shipped("first_frame"))
    graph["5"]["inputs"]["source"], graph["6"]["inputs"]["seconds"] = ["4", 2], 1
    report = server.run(graph)["6"]
    assert report["mode"] == 2 and report["sent"][0]["prompt"].startswith(
        "an amber glass bottle with a black cap stands"
    )


def test_a_wired_shot_takes_lines_an_end_image_and_sound_where_its_model_can(server):
    graph = on_tiny_parts(server, "h3", prompt={"1": shipped("h3")["5"]})
    guides = graph.add("FWGuide", image=graph.image(), audio=graph.add("LoadAudio", audio="filmweaver_song.flac"))
    shot = graph.sample(["1", 0], "A fox.", 1, guides=guides, lines="A fox: Hello.")
    assert "A fox (S1) says: <d>[English] Hello.</d>" in server.run(graph)[shot[0]]["sent"][0]["prompt"]
    graph.sample(graph.demo(), guides=guides)
    with pytest.raises(QueueError, match="the demo model cannot take an end image"):
        server.run(graph)


def test_ltx_asks_for_its_own_lora(server):
    graph = on_tiny_parts(server, "ltx")
    save_file(LORAS["ltx"], server.models / "loras" / "canny.safetensors")
    graph[graph["1"]["inputs"]["backbone.sheet_model"][0]]["inputs"]["lora_name"] = "canny.safetensors"
    with pytest.raises(QueueError, match=r"comes through canny\.safetensors, but not the Ingredients LoRA"):
        server.run(graph)


def test_backbones_share_a_film_and_its_shot_cache(server):
    graph = on_tiny_parts(server, "vace")
    graph["5"]["inputs"]["model"] = graph.demo(size=32)
    graph["10"]["inputs"]["fps"] = 24
    reports = server.run(graph)
    assert [(reports[node]["mode"], reports[node]["frames"]) for node in "258"] == [(1, 16), (3, 24), (3, 32)]
    assert (reports["10"]["cuts"], reports["10"]["frames"]) == ([24, 48], 96)


def test_the_check_command_writes_a_row_for_each_shot(server, tmp_path):
    (tmp_path / "mine.json").write_text(json.dumps(on_tiny_parts(server, "vace")))
    command = [sys.executable, PACK / "samples" / "check_backbone.py", "mine.json", "--server", server.url]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert Image.open(tmp_path / "mine.jpg").size == (8 * 240, 3 * 256)


def template_nodes(*names):
    folder = Path(import_module("comfyui_workflow_templates_json").__file__).with_name("templates")
    graphs = [json.loads((folder / f"{name}.json").read_bytes()) for name in names]
    graphs += [inner for graph in graphs for inner in graph.get("definitions", {}).get("subgraphs", [])]
    return [node for graph in graphs for node in graph["nodes"]]


TEMPLATES = {
    "vace": ["video_wan_vace_14B_t2v", "video_wan_vace_flf2v"],
    "h3": ["video_minimax_h3_r2v"],
    "storymem": ["video_wan2_2_14B_i2v", "video_wan2_2_14B_t2v"],
    "ltx": ["template_ltx2_3_ic_lora_ingredients", "video_ltx2_3_t2v"],
    "dialogue": ["video_minimax_h3_r2v"],
    "music_video": ["template_ltx2_3_ic_lora_ingredients", "video_ltx2_3_t2v"],
    "product_ad": ["video_wan2_2_14B_i2v", "video_wan2_2_14B_flf2v"],
    "first_frame": ["video_wan2_2_14B_i2v", "image_qwen_image_edit_2509"],
}


@pytest.mark.parametrize("name", PUBLIC)
def test_loaders_links_and_settings_agree_with_the_official_template(host, name):
    official = template_nodes(*TEMPLATES[name])
    # Both Wan repositories hold the VAE, and the templates name either.
    linking = official + template_nodes(*TEMPLATES["vace"])
    links = {link["url"].split("?")[0] for node in linking for link in node.get("properties", {}).get("models", [])}
    for node in json.loads((PACK / "workflows" / f"{name}.json").read_bytes())["nodes"]:
        if node["type"] == "LoraLoaderModelOnly":
            if "h3" in node["widgets_values"][0]:  # only newer templates than the host's own have H3's turbo LoRA
                continue
            theirs = [one["widgets_values"][:2] for one in official if one["type"].startswith("LoraLoader")]
            assert pytest.approx(node["widgets_values"]) in theirs
            assert {link["url"] for link in node["properties"]["models"]} <= links
        elif "Loader" in node["type"]:
            assert (node["type"], node["widgets_values"]) in [(n["type"], n.get("widgets_values")) for n in official]
            assert {link["url"] for link in node["properties"]["models"]} <= links
        elif node["type"] == "FWLoadModel" and name == "storymem":
            assert node["properties"]["models"] == [link for link in model_links() if "StoryMem" in link["url"]]

    def values(kind):
        return [node["widgets_values"] for node in official if node["type"] == kind]

    offered = [settings[2:6] for settings in values("KSampler")] + [
        settings[3:7] for settings in values("KSamplerAdvanced")
    ]
    offered += [[steps, None, *values("KSamplerSelect")[0], kind] for kind, steps, _ in values("BasicScheduler")]
    fields = ("steps", "cfg", "sampler", "scheduler")
    shipped_nodes = shipped(name)
    for node in shipped_nodes.values():
        if node["class_type"] == "FWLoadModel":
            settings = node["inputs"]
            recipes = host.module(settings["backbone"]).RECIPES
            chosen = recipes[settings["backbone.recipe"]]
            assert [settings.get(f"backbone.recipe.{field}") for field in fields] == [
                getattr(chosen, f) for f in fields
            ]
            assert (settings["backbone.recipe"] == "draft") == (node is shipped_nodes["1"] and name != "first_frame")
    # StoryMem has no template, and its standard recipe is its authors'. Its few-step one is its base model's.
    # Wan 2.2's template has its standard recipe behind a switch.
    checked = {"vace": ["standard", "draft"], "h3": ["standard"], "ltx": ["distilled"]}.get(
        settings["backbone"], ["draft"]
    )
    for recipe in map(recipes.get, checked):
        assert [getattr(recipe, field) for field in fields] in offered
        assert recipe.shift is None or pytest.approx([recipe.shift]) in values("ModelSamplingSD3")
    if settings["backbone"] == "wan":
        standard = recipes["standard"]
        assert [standard.steps, "fixed"] in values("PrimitiveInt") and [standard.cfg] in values("PrimitiveFloat")
    if settings["backbone"] == "ltx":
        draft = recipes["draft"]
        sigmas = import_module("comfy.samplers").calculate_sigmas(
            host.parts("ltx").model.get_model_object("model_sampling"), draft.scheduler, draft.steps
        )
        assert pytest.approx(sigmas.tolist()) in [json.loads(f"[{typed}]") for (typed,) in values("ManualSigmas")]
        assert [draft.sampler] in values("KSamplerSelect")
