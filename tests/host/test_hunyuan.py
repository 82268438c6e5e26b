"""The full-size path on a real server: tiny random weights, through the stock model and LoRA loaders."""

import json

import pytest
import torch
from safetensors.torch import load_file, save_file

from fw_core.weave.recipe import STAMP_KEY, Recipe, stamp
from samples.queue_workflow import QueueError
from tests import tiny
from tests.host import in_process
from tools.graphs import Graph

LAYER = "single_blocks.0.linear2"


def lora(seed):
    return in_process.lora(LAYER, 128, seed, down=640)


@pytest.fixture(scope="module", autouse=True)
def model_files(server):
    models, loras = server.models / "diffusion_models", server.models / "loras"
    loras.mkdir(parents=True, exist_ok=True)
    tiny.checkpoint(Recipe()).save(models / "trained.safetensors")
    save_file(tiny.checkpoint(Recipe()).transformer, models / "stock.safetensors")
    for name, scale in (("scaled", 0.01), ("rescaled", 0.02)):
        weights = load_file(models / "trained.safetensors")
        weights[f"{LAYER}.weight"] = (weights[f"{LAYER}.weight"] * 100).to(torch.float8_e4m3fn)
        weights[f"{LAYER}.weight_scale"] = torch.tensor(scale)
        quantised = json.dumps({"layers": {LAYER: {"format": "float8_e4m3fn"}}})
        save_file(weights, models / f"{name}.safetensors", {"_quantization_metadata": quantised})
    stamped = {
        f"diffusion_model.{STAMP_KEY.removesuffix('bias')}diff_b": stamp(torch.zeros(384), Recipe(attention="joint"))
    }
    for name, weights in (
        ("filmweaver", lora(0) | stamped),
        ("style", lora(1)),
        ("renamed", lora(1)),
        ("other", lora(2)),
    ):
        save_file(weights, loras / f"{name}.safetensors")


def hunyuan(graph, file="trained", loras=(), dtype="default", shift=None, **settings):
    model = graph.add("UNETLoader", unet_name=f"{file}.safetensors", weight_dtype=dtype)
    for name, strength in loras:
        model = graph.add("LoraLoaderModelOnly", model=model, lora_name=f"{name}.safetensors", strength_model=strength)
    if shift:
        model = graph.add("ModelSamplingSD3", model=model, shift=shift)
    node = graph.add("TinyParts", family="hunyuan")[0]
    parts = {"model": model, "clip": [node, 2], "vae": [node, 3], "width": 32, "height": 16, "guidance": 6.0}
    return graph.load("hunyuan", **parts | settings)


def sampled(server, **options):
    graph = Graph()
    model = hunyuan(graph, **options)
    shot = graph.sample(model, seed=1)
    reports = server.run(graph)
    assert not reports[model[0]]["notices"]  # so the model was identified
    return reports[shot[0]]["chunks_sampled"]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"dtype": "fp8_e4m3fn"},
        {"file": "scaled"},
        {"file": "stock", "loras": [("filmweaver", 0.8), ("style", 1.0)]},
    ],
    ids=["checkpoint", "fp8", "scaled fp8", "LoRA under a second LoRA"],
)
def test_filmweaver_weights_on_a_stock_edge_run_all_four_modes(server, options):
    graph = Graph()
    model, cache = hunyuan(graph, **options), graph.references(graph.image())
    first, cut = graph.sample(model), graph.sample(model, shot_cache=cache)
    shots = [first, graph.sample(model, after=first), cut, graph.sample(model, after=cut, shot_cache=cache)]
    reports = server.run(graph)
    assert [(reports[node]["mode"], reports[node]["frames"]) for node, _ in shots] == [
        (1, 24),
        (2, 48),
        (3, 24),
        (4, 48),
    ]


def test_stock_weights_run_mode_1_and_are_refused_a_cache(server):
    assert sampled(server, file="stock") == 1
    graph = Graph()
    graph.sample(hunyuan(graph, "stock"), after=graph.image())
    with pytest.raises(QueueError, match="without FilmWeaver weights cannot run mode 2"):
        server.run(graph)


def test_a_shot_from_another_model_is_extended_from_its_pictures(server):
    graph = Graph()
    longer = graph.sample(hunyuan(graph, width=64, height=64), after=graph.sample(graph.demo()))
    assert server.run(graph)[longer[0]]["frames"] == 48


def test_the_store_sees_every_change_to_a_model_and_nothing_else(server):
    variants = [
        {"loras": [("style", 1.0)]},
        {},  # after the LoRA was patched into the weights that they share
        {"loras": [("style", 0.5)]},
        {"loras": [("other", 1.0)]},
        {"shift": 3.0},
        {"guidance": 4.0},
        {"sampler": "heun"},
        {"file": "scaled", "loras": [("style", 1.0)]},
        {"file": "scaled"},
        {"file": "rescaled"},
    ]
    assert [sampled(server, **options) for options in variants] == [1] * len(variants)
    server.restart()
    assert [sampled(server, **options) for options in reversed(variants)] == [0] * len(variants)
    assert sampled(server, loras=[("renamed", 1.0)]) == 0


def test_a_file_that_is_replaced_under_a_running_server_is_never_taken_for_the_old_or_the_new(server):
    path = server.models / "loras" / "training.safetensors"
    save_file(lora(5), path)
    assert sampled(server, loras=[("training", 1.0)]) == 1
    save_file(lora(6), path)
    assert sampled(server, loras=[("training", 0.9)]) == 1  # the host's loader still holds the old weights
    server.restart()
    assert [sampled(server, loras=[("training", strength)]) for strength in (0.9, 1.0)] == [1, 1]
