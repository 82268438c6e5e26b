"""The nodes with the demo model, on a real server."""

import json
import shutil
import time
from urllib.error import HTTPError
from urllib.request import urlopen

import av
import numpy as np
import pytest

from fw_core.media import video
from fw_core.media.pictures import open_picture
from samples.queue_workflow import QueueError, queue, wait
from tools.graphs import Graph
from tools.paths import PACK

WIDGETS = {
    "FWLoadModel": ["backbone", "correct_drift", "sampler", "sigmas", "name"],
    "FWCastMember": ["name", "description", "kind", "cast", "images", "mask", "mask_marks", "voice"],
    "FWGuide": ["image", "image_time", "audio", "audio_start", "guides"],
    "FWShotCacheRetrieve": ["prompt", "k", "strategy", "clip_model", "film", "cast"],
    "FWShotCacheManual": ["images", "shot_cache", "masks", "cast"],
    "FWTemporalCache": ["source"],
    "FWSampleChunk": [
        "model",
        "prompt",
        "seconds",
        "seed",
        "shot_cache",
        "temporal_cache",
        "hold_look",
        "guides",
        "lines",
    ],
    "FWAppendShot": ["shot", "film", "replace"],
    "FWPickShot": ["film", "number"],
    "FWExportFilm": [
        "film",
        "format",
        "filename_prefix",
        "width",
        "height",
        "fps",
        "timeline",
        "contact_sheet",
        "soundtrack",
    ],
    "FWRenderScript": (
        "model script film images stop_after seconds seed film_number clip_model storyboard "
        "cast models soundtrack dry_run"
    ).split(),
    "FWImportFootage": ["video", "film"],
    "FWSaveFilm": ["film", "name"],
    "FWLoadFilm": ["name", "version"],
    "FWFinishFilm": (
        "film model finish strength scale fps latent_upscale_model upscale_model seedvr2_model seedvr2_vae "
        "interpolation_model models"
    ).split(),
    "FWEvaluateFilm": ["film", "clip_model"],
}


def stored_chunks(server):
    return set((server.output / "filmweaver" / "store").rglob("*.video"))


def exported(graph, *shots):
    film = {}
    for shot in shots:
        film = {"film": graph.add("FWAppendShot", shot=shot, **film)}
    return graph.add("FWExportFilm", format="mp4", **film)[0]


def pictures(server, report):
    return np.array(list(video.read_clip(server.saved(report["file"]))))


@pytest.mark.parametrize("node", WIDGETS)
def test_each_node_keeps_its_inputs_in_order_and_has_tooltips_and_a_help_page(server, node):
    info = server.call(f"/object_info/{node}")[node]
    inputs = info["input"].get("required", {}) | info["input"].get("optional", {})
    assert list(inputs) == WIDGETS[node]
    assert all(options["tooltip"] for _, options in inputs.values()) and all(info["output_tooltips"])
    with urlopen(f"{server.url}/extensions/ComfyUI-FilmWeaver/docs/{node}.md") as page:
        text = page.read().decode()
    assert all(f"`{name}`" in text for name in inputs)


def test_one_cache_fed_to_two_branches_twice_gives_equal_results(server):
    films = []
    # To the demo these prompts are all the same, but the store cannot know that and samples each.
    for prompts in (["A box", "A box."], ["A box!", "A box?"]):
        graph = Graph()
        model = graph.demo()
        caches = {
            "shot_cache": graph.references(graph.image()),
            "temporal_cache": graph.add("FWTemporalCache", source=graph.sample(model, seed=40)),
        }
        branches = [graph.sample(model, prompt, **caches) for prompt in prompts]
        ends = [exported(graph, branch) for branch in branches]
        reports = server.run(graph)
        assert [reports[node]["chunks_sampled"] for node, _ in branches] == [1, 1]
        films += [pictures(server, reports[end]) for end in ends]
    assert len(films[0]) == 48
    assert all(np.array_equal(film, films[0]) for film in films)


def test_a_picked_shot_is_extended_and_put_back_in_its_place(server):
    graph = Graph()
    model = graph.demo()
    film = graph.add("FWAppendShot", shot=graph.sample(model, seconds=1.5))
    film = graph.add("FWAppendShot", shot=graph.sample(model, "A cone."), film=film)
    picked = graph.add("FWPickShot", film=film, number=1)
    longer = graph.sample(model, after=picked, shot_cache=graph.references([picked[0], 2]))
    end = graph.add("FWExportFilm", film=graph.add("FWAppendShot", shot=longer, film=film, replace=1), format="webm")
    reports = server.run(graph)
    assert (reports[longer[0]]["mode"], reports[longer[0]]["prompt_from_frame"]) == (4, 49)
    assert (reports[end[0]]["cuts"], len(pictures(server, reports[end[0]]))) == ([60], 84)


def test_images_and_videos_of_any_size_and_rate_join_a_film(server):
    graph = Graph()
    model, clip = graph.demo(), graph.add("CreateVideo", images=graph.image(count=15), fps=30)
    sampled = graph.sample(model, after=graph.image(0x2040F0))
    trimmed = graph.add("Video Slice", video=[sampled[0], 1], start_time=0.5, duration=0.25, strict_duration=False)
    end = exported(graph, sampled, clip, graph.sample(model, after=clip), trimmed)
    report = server.run(graph)[end]
    film = pictures(server, report)
    assert (report["cuts"], len(film)) == ([25, 37, 73], 79)
    assert film[[0, 25, 37], 32, 32] == pytest.approx(np.array([[32, 64, 240], [255, 128, 0], [255, 128, 0]]), abs=4)


def test_an_empty_cache_and_an_unknown_prompt_each_get_a_notice(server):
    graph = Graph()
    shot = graph.sample(graph.demo(), "A cat on a beach.", shot_cache=graph.references())
    report = server.run(graph)[shot[0]]
    assert report["mode"] == 1
    assert "Shot Cache is empty" in report["notices"][0] and "ball, box, cone" in report["notices"][1]


def test_a_deleted_store_is_made_again_under_a_running_server(server):
    graph = Graph()
    shot = graph.sample(graph.demo(), seed=41)
    end = exported(graph, shot)
    before = pictures(server, server.run(graph)[end])
    shutil.rmtree(server.output / "filmweaver" / "store")
    graph[end]["inputs"]["filename_prefix"] = "again"
    assert np.array_equal(pictures(server, server.run(graph)[end]), before)


def test_cancel_stops_a_chunk_that_is_under_way(server):
    graph = Graph()
    graph.sample(graph.demo(steps=200), seconds=600, seed=42)
    before = stored_chunks(server)
    prompt_id = queue(server.url, graph)
    while stored_chunks(server) == before:  # until the first chunk is done, and the second has 200 steps to go
        assert not server.call(f"/history/{prompt_id}")
        time.sleep(0.02)
    server.call("/interrupt", {})
    with pytest.raises(QueueError, match="interrupted"):
        wait(server.url, prompt_id)
    assert len(stored_chunks(server) - before) == 1


MISTAKES = {
    "validation failed.*prompt is empty. Describe": lambda g: g.sample(g.demo(), " "),
    "is empty. Describe what": lambda g: g.sample(g.demo(), g.add("PrimitiveString", value="")),
    "checkpoint: 'gone.safetensors' not in .'built-in'": lambda g: g.sample(g.demo(checkpoint="gone.safetensors")),
    "multiple of 16. Set it to 96 or 112": lambda g: g.sample(g.demo(size=100)),
    "Set `backbone` to one of demo": lambda g: g.sample(g.load("other")),
    "takes 3. Remove 1": lambda g: g.sample(g.demo(), shot_cache=g.references(*map(g.image, range(4)))),
    "2 images are wired": lambda g: g.sample(g.demo(), after=g.image(count=2)),
    "`model` holds 'demo'. Wire it": lambda g: g.sample("demo"),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_says_what_to_change_before_any_sampling(server, message):
    graph, before = Graph(), stored_chunks(server)
    MISTAKES[message](graph)
    with pytest.raises(QueueError, match=message):
        server.run(graph)
    assert stored_chunks(server) == before


def test_a_shot_of_another_size_is_fitted_and_extended(server):
    graph = Graph()
    longer = graph.sample(graph.demo(size=128), after=graph.sample(graph.demo()))
    report = server.run(graph)[longer[0]]
    assert report["frames"] == 48 and "fitted to the model's 128x128" in report["notices"][-1]


def test_stock_nodes_get_a_shots_stored_pictures_and_save_a_file_that_plays(server):
    graph, before = Graph(), stored_chunks(server)
    shot = graph.sample(graph.demo(size=80), seconds=0.25, seed=45)
    movies = server.output / "filmweaver" / "store" / "movies"
    unwired = set(movies.rglob("*.mov"))
    server.run(graph)
    assert set(movies.rglob("*.mov")) == unwired
    (clip,) = stored_chunks(server) - before
    picked = graph.add("FWPickShot", film=graph.add("FWAppendShot", shot=shot), number=1)
    for name, source in (("sampled", shot), ("picked", picked)):
        frames = graph.add("GetVideoComponents", video=[source[0], 1])
        graph.add("SaveImage", images=frames, filename_prefix=f"exact/{name}")
    graph.add("SaveVideo", video=[shot[0], 1], filename_prefix="exact/video", format="auto", codec="auto")
    server.run(graph)
    for name in ("sampled", "picked"):
        given = [open_picture(path) for path in sorted(server.output.glob(f"exact/{name}*"))]
        assert np.array_equal(given, list(video.read_clip(clip))[:6])
    with av.open(next(server.output.glob("exact/video*.mp4"))) as saved:
        assert (saved.streams.video[0].codec_context.name, saved.streams.video[0].frames) == ("h264", 6)


def test_an_export_and_a_saved_film_that_are_deleted_are_written_again_each_time(server):
    graph = Graph()
    film = graph.add("FWAppendShot", shot=graph.sample(graph.demo(), seconds=0.25))
    export = graph.add("FWExportFilm", film=film, format="mp4", filename_prefix="gone/%date:yy%")[0]
    graph.add("FWSaveFilm", film=film, name="gone")
    for _ in range(3):
        path = server.saved(server.run(graph)[export]["file"])
        assert server.saved(server.run(graph)[export]["file"]) == path and path.name[:2].isdecimal()
        path.unlink()
        shutil.rmtree(server.output / "filmweaver" / "films" / "gone")


@pytest.mark.parametrize("name", ["Act 1: dawn", "Cafe\u0301", "n" * 70])
def test_a_listed_film_loads_whatever_its_folder_is_called(server, name):
    graph, films = Graph(), server.output / "filmweaver" / "films"
    graph.add("FWSaveFilm", film=graph.add("FWAppendShot", shot=graph.sample(graph.demo())), name="to copy")
    server.run(graph)
    shutil.copytree(films / "to copy", films / name)
    assert name in server.call("/object_info/FWLoadFilm")["FWLoadFilm"]["input"]["optional"]["name"][1]["options"]
    assert server.run({"1": {"class_type": "FWLoadFilm", "inputs": {"name": name}}})["1"]["shots"] == 1


@pytest.mark.parametrize(("prompt", "prefix"), [(" ", "film"), ("A box.", "../film")])
def test_a_bad_value_late_in_a_film_refuses_the_whole_run(server, prompt, prefix):
    graph = Graph()
    model = graph.demo()
    graph[exported(graph, graph.sample(model, seed=46), graph.sample(model, prompt))]["inputs"]["filename_prefix"] = (
        prefix
    )
    with pytest.raises(HTTPError, match="400"):
        server.call("/prompt", {"prompt": graph})


@pytest.mark.parametrize("query", ["subfolder=..&filename=kept_edit", "subfolder={}&filename=kept_edit", "filename=x"])
def test_only_an_edit_folder_in_the_output_folder_is_given_as_an_archive(server, query):
    (server.base / "kept_edit").mkdir(exist_ok=True)
    (server.base / "kept_edit" / "film.otio").touch()
    with pytest.raises(HTTPError, match="404"):
        server.call(f"/filmweaver/archive?{query.format(server.base)}")


@pytest.mark.parametrize("prefix", ["../outside", "a\\..\\..\\outside", "{}/outside", "C:\\outside"])
def test_a_film_cannot_be_saved_outside_the_output_folder(server, prefix):
    graph = Graph()
    graph[exported(graph, graph.sample(graph.demo()))]["inputs"]["filename_prefix"] = prefix.format(server.base)
    with pytest.raises(QueueError, match=r"validation failed.*inside the output folder"):
        server.run(graph)
    assert not list(server.base.glob("outside*"))


@pytest.mark.parametrize(("name", "safe"), [("CON", "CON_"), ("what? a:b", "what_ a_b"), ("\u732b's", "\u732b's")])
def test_any_name_is_exported_saved_and_loaded_under_one_that_windows_takes(server, name, safe):
    graph = Graph()
    film = graph.add("FWAppendShot", shot=graph.sample(graph.demo()))
    export = graph.add("FWExportFilm", film=film, format="mp4", filename_prefix=f"names/{name}")[0]
    graph.add("FWSaveFilm", film=film, name=name)
    assert server.run(graph)[export]["file"]["filename"] == f"{safe}_00001_.mp4"
    assert (server.output / "filmweaver" / "films" / safe / "film_0001.json").is_file()
    graph = Graph()
    graph.add("FWLoadFilm", name=name)
    assert server.run(graph)["1"]["shots"] == 1


def test_a_damaged_clip_behind_a_cached_edge_is_named_and_then_made_again(server):
    graph, before = Graph(), stored_chunks(server)
    shot = graph.sample(graph.demo(), seed=71)
    server.run(graph)
    (clip,) = stored_chunks(server) - before
    clip.write_bytes(clip.read_bytes()[:999])
    export = exported(graph, shot)
    with pytest.raises(QueueError, match=r"deleted or damaged\. Run again"):
        server.run(graph)
    reports = server.run(graph)
    assert reports[shot[0]]["chunks_sampled"] == 0 and len(pictures(server, reports[export])) == 24


def test_each_backbone_keeps_its_widgets_in_order(server):
    def names(inputs):
        found = []
        for name, (kind, *options) in (inputs["required"] | inputs.get("optional", {})).items():
            choices = options[0]["options"] if str(kind).startswith("COMFY_DYNAMICCOMBO") else []
            found.append({name: {one["key"]: names(one["inputs"]) for one in choices}} if choices else name)
        return found

    pinned = PACK / "tests" / "formats" / "backbone_inputs.json"
    found = names(server.call("/object_info/FWLoadModel")["FWLoadModel"]["input"])[0]["backbone"]
    assert found == json.loads(pinned.read_bytes())


def test_a_demo_model_is_known_by_its_weights_and_not_its_name(server):
    (server.models / "filmweaver").mkdir(parents=True, exist_ok=True)
    shutil.copyfile(PACK / "fw_core" / "demo" / "model.safetensors", server.models / "filmweaver" / "mine.safetensors")
    graph = Graph()
    second = graph.sample(graph.demo(checkpoint="mine.safetensors"), seed=44)
    first = Graph()
    first.sample(first.demo(), seed=44)
    server.run(first)
    assert server.run(graph)[second[0]]["chunks_reused"] == 1
