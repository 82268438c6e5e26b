"""From video files, through curation and training, to a shot sampled by the nodes."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from safetensors.torch import save_file

from fw_core.film.caches import ShotCache
from fw_core.sampling.backbone import Model
from fw_core.sampling.render import render
from fw_core.sampling.request import Request
from fw_core.store.saved import chosen_manifest, load_film
from fw_core.training.config import read_config
from fw_core.training.finetune import FineTune
from fw_core.weave.hunyuan.diffusers_sampler import DiffusersSampler
from fw_core.weave.recipe import Recipe
from tests import tiny
from tests.host.test_hunyuan import hunyuan
from tools.graphs import Graph


@pytest.mark.parametrize(("rank", "attention"), [(2, "cached"), (None, "joint")])
def test_the_node_samples_what_the_trainer_does(server, host, store, curated, tmp_path, rank, attention):
    options = {
        "lora_rank": rank,
        "recipe": {"attention": attention},
        "optimizer": {"adamw_rate": 0.3 if rank else 0.03},
    }
    config = tiny.training_config(curated, tmp_path / "run", batch=1, **options)
    trainer, name = FineTune(read_config(config)), f"{rank}-{attention}"

    def trainers_own(weights):
        """The trainer's live weights, between the text encoder and the VAE that the server also has."""
        sampler = DiffusersSampler(lambda: trainer.driver, weights, 2, 7.0)
        backbone = replace(host.load("hunyuan", height=16), recipe=Recipe(attention=attention), sampler=sampler)
        cache = ShotCache().with_references([store.put_image(np.full((17, 33, 3), (255, 128, 0), np.uint8))])
        return render(Model(backbone, correct_drift=False), store, Request("a fox", 2, 0, cache)).shot

    untrained = trainers_own("untrained")
    shutil.copyfile(trainer.run(), server.models / ("loras" if rank else "diffusion_models") / f"{name}.safetensors")
    save_file(tiny.checkpoint(Recipe()).transformer, server.models / "diffusion_models" / f"base-{name}.safetensors")

    graph = Graph()
    model = hunyuan(graph, f"base-{name}", [(name, 1.0)]) if rank else hunyuan(graph, name)
    graph[model[0]]["inputs"]["correct_drift"] = False
    shot = graph.sample(model, "a fox", 2, shot_cache=graph.references(graph.image()))
    graph.add("FWSaveFilm", film=graph.add("FWAppendShot", shot=shot), name=name)
    server.run(graph)
    nodes = load_film(store, chosen_manifest(server.output / "filmweaver" / "films" / name)).shot(1).shot

    theirs, ours, before = (
        store.tensors(one.chunks[-1].latents)["video"] for one in (nodes, trainers_own("trained"), untrained)
    )
    print("difference", (ours - theirs).abs().max(), "and training changed it by", (ours - before).abs().max())
    assert (ours - theirs).abs().max() < 1e-4 < 1e-2 < (ours - before).abs().max()
