"""The command line on real ComfyUIs: one, and two that share a store. The model that waits is a stand-in."""

import json
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import numpy as np
import psutil
import pytest
from distributed import LocalCluster
from PIL import Image

from fw_core.media import video
from fw_core.remote.farm import connected
from fw_core.remote.server import Server as RemoteServer
from fw_core.store.saved import chosen_manifest, load_film
from tests.host.test_public import on_tiny_parts
from tools.comfyui import WAITING_PACK, Server
from tools.graphs import Graph, shipped
from tools.paths import PACK


@pytest.fixture(scope="module")
def second(comfyui, server, tmp_path_factory):
    with Server(comfyui, tmp_path_factory.mktemp("second"), WAITING_PACK, output=server.output) as running:
        yield running


def options(folder, script, workflow, *servers):
    (folder / "script.yaml").write_text(script, "utf-8")
    (folder / "workflow.json").write_text(json.dumps(workflow))
    addresses = [f"--server={server.url}" for server in servers]
    return [folder / "script.yaml", "--workflow", folder / "workflow.json", "--out", folder / "out", *addresses]


def waiting(seconds):
    graph = Graph()
    graph.add("FWRenderScript", model=graph.add("WaitingModel", seconds=seconds), script="")
    return graph


def scenes(count, seconds=2):
    """A new script whose shots wait for no other."""
    return json.dumps(
        {"seconds": seconds, "shots": [{"prompt": str(uuid4()), "references": False} for _ in range(count)]}
    )


def started(*servers):
    return Counter(key for server in servers for key in server.chunk_log("started"))


def wait_until(is_so):
    deadline = time.monotonic() + 120
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def small_demo():
    graph = shipped("draft_and_finish")
    graph["1"]["inputs"] |= {"backbone.size": 32, "backbone.steps": 2}
    graph["5"]["inputs"] |= {"backbone.size": 64, "backbone.steps": 4}
    return graph


def test_a_script_and_its_files_go_to_the_server_and_the_film_comes_back_whole(server, run, store, tmp_path):
    Image.new("RGB", (64, 64), (200, 30, 30)).save(tmp_path / "d\u00e9but & <1>.png")
    shutil.copyfile(PACK / "workflows" / "inputs" / "filmweaver_song.flac", tmp_path / "song.flac")
    script = (
        "title: Far\nseconds: 1\nsoundtrack: song.flac\nshots: [{prompt: A ball., image: d\u00e9but & <1>.png}, A box.]"
    )
    workflow = small_demo()
    workflow["10"]["inputs"]["width"] = "100"
    arguments = options(tmp_path, script, workflow, server)
    drafted = run("render", *arguments)
    assert [drafted[key] for key in ("shots", "frames", "chunks_sampled", "chunks_reused")] == [2, 48, 2, 0]
    assert (
        drafted.keys() == run("render", tmp_path / "script.yaml", "--out", tmp_path / "here", "--size", 16, 16).keys()
    )
    done = run("render", *arguments, "--finish", "--timeline")
    assert done["chunks_sampled"] == 0 and done["video"] == str(tmp_path / "out" / "film-far.mp4")
    film = load_film(store, chosen_manifest(tmp_path / "out"))
    assert film.soundtrack and np.array_equal(
        next(store.frames(film.shot(1).shot)), np.full((64, 64, 3), (200, 30, 30))
    )
    assert video.probe(tmp_path / "out" / "film-far.mp4")[0].width == 100


def test_a_servers_progress_reaches_the_command_line(server):
    remote, seen = RemoteServer.at(server.url), []
    graph = waiting(0.5)
    graph["2"]["inputs"]["script"] = scenes(1)
    remote.wait(remote.queue(graph, ["2"], "run"), lambda node: lambda done, total: seen.append((node, done, total)))
    assert seen[-1] == ("2", 48, 48) and len(set(seen)) > 3


def test_plan_shows_the_times_of_the_workflows_backbone_and_what_is_rendered(server, run, tmp_path):
    beats = [{"prompt": "a", "seconds": 0.7}, {"prompt": "b", "seconds": 0.4}]
    script = json.dumps({"shots": [{"beats": beats}, {"prompt": "c", "seconds": 0.5, "references": False}]})
    arguments = options(tmp_path, script, on_tiny_parts(server, "vace", prompt=shipped("vace")), server)
    run("render", *arguments, "--stop-after", 1)
    (film,) = run("plan", *arguments)["films"]
    first, second = film["shots"]
    assert (first["seconds"], first["beats"][1]["starts_at"]) == (18 / 16, 9 / 16)  # VACE's rate, grid and dropped tail
    assert (first["state"], second["state"]) == ("rendered", "to sample")


def test_the_servers_own_refusals_are_one_line(server, refusal, tmp_path):
    workflow = shipped("vace")
    workflow["11"]["inputs"]["unet_name"] = "absent.safetensors"
    assert "node 11 (UNETLoader): Value not in list" in refusal(
        "render", *options(tmp_path, scenes(1), workflow, server)
    )
    missing = options(tmp_path, "shots: [{prompt: a, image: absent.png}]", waiting(0), server)
    assert "no file absent.png beside the script" in refusal("render", *missing)


def test_a_file_that_is_not_what_the_script_says_is_not_sent(server, refusal, tmp_path):
    (tmp_path / "notes.txt").write_text("private")
    assert "notes.txt" in refusal("render", *options(tmp_path, "soundtrack: notes.txt\nshots: [a]", waiting(0), server))
    assert not list(server.input.glob("filmweaver/*.txt"))


def test_two_servers_share_the_shots_and_make_the_film_of_one(server, second, run, tmp_path):
    script = json.dumps(json.loads(scenes(4)) | {"title": "Shared"})
    before = started(server), started(second)
    shared = run("render", *options(tmp_path, script, waiting(0.5), server, second))
    shares = started(server) - before[0], started(second) - before[1]
    assert all(shares) and list((shares[0] + shares[1]).values()) == [1] * 8
    assert shared["chunks_sampled"] == 8 and {(one["state"], one["why"]) for one in shared["storyboard"]} == {
        ("sampled", "new shot")
    }
    frames = list(video.read_clip(tmp_path / "out" / "film-shared.mp4"))
    shutil.rmtree(tmp_path / "out")
    shutil.rmtree(server.output / "filmweaver" / "store")
    assert run("render", *options(tmp_path, script, waiting(0.5), server))["storyboard"] == shared["storyboard"]
    assert np.array_equal(frames, list(video.read_clip(tmp_path / "out" / "film-shared.mp4")))


def test_finishing_is_shared_too_on_a_scheduler_that_is_running(server, second, run, tmp_path):
    for one in (server, second):
        one.call("/history", {"clear": True})
    on_loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=5, processes=False, **on_loopback) as cluster:
        arguments = options(tmp_path, scenes(3, 1), small_demo(), server, second)
        assert run("render", *arguments, "--finish", "--scheduler", cluster.scheduler_address)["chunks_sampled"] == 3
        assert cluster.scheduler.n_tasks >= 6
    reports = [record["outputs"].get("6") for one in (server, second) for record in one.call("/history").values()]
    made = [report["filmweaver"][0].get("chunks_made") for report in reports if report]
    assert made.count(1) == 3 and video.probe(next((tmp_path / "out").glob("*.mp4")))[0].width == 64


def test_the_scheduler_in_this_process_listens_on_nothing_but_loopback():
    def listening():
        return {one.laddr for one in psutil.Process().net_connections() if one.status == psutil.CONN_LISTEN}

    before = listening()
    with connected(None, 2):
        assert {address.ip for address in listening() - before} <= {"127.0.0.1"}


def test_a_server_with_another_model_is_refused_before_any_sampling(server, second, refusal, tmp_path):
    before = started(server, second)
    (second.base / "weights").touch()
    try:
        message = refusal("render", *options(tmp_path, scenes(2), waiting(0.123), server, second))
    finally:
        (second.base / "weights").unlink()
    assert f"{second.url} has other models than {server.url}" in message and started(server, second) == before


def test_ctrl_c_stops_this_runs_work_and_no_one_elses(server, second, tmp_path):
    before = started(server, second).total()
    command = [sys.executable, "-m", "fw_core", "render", *options(tmp_path, scenes(4), waiting(20), server, second)]
    render = subprocess.Popen(
        command,
        cwd=PACK,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    wait_until(lambda: started(server, second).total() == before + 2)
    other = Graph()
    shot = other.sample(other.demo(), str(uuid4()))
    with ThreadPoolExecutor() as pool:
        theirs = pool.submit(server.run, other)
        wait_until(lambda: server.call("/queue")["queue_pending"])
        render.send_signal(signal.SIGINT)
        _, errors = render.communicate()
        assert theirs.result()[shot[0]]["chunks_sampled"] == 1
    assert (render.returncode, errors.decode()) == (130, "filmweaver: stopped. Run the same command to carry on.\n")
    assert started(server, second).total() == before + 2 and not second.call("/queue")["queue_running"]


def test_a_killed_server_loses_only_its_chunk_and_one_with_a_copy_of_the_store_is_refused(
    server, second, run, refusal, tmp_path
):
    before, own = started(server, second), started(second).total()
    arguments = options(tmp_path, scenes(3), waiting(1), server, second)
    with ThreadPoolExecutor() as pool:
        pool.submit(lambda: (wait_until(lambda: started(second).total() >= own + 2), second.process.kill()))
        assert run("render", *arguments)["frames"] == 144
    assert sorted((started(server, second) - before).values()) in ([1] * 5 + [2], [1] * 6)
    assert f"No ComfyUI answers at {second.url}" in refusal("render", *arguments)

    second.output = shutil.copytree(server.output / "filmweaver", tmp_path / "copy" / "filmweaver").parent
    second.restart()
    assert "does not share a store" in refusal("render", *options(tmp_path, scenes(1), waiting(0), server, second))
