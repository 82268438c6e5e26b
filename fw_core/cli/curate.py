"""`filmweaver curate`: makes a training dataset from videos."""

import sys
from argparse import Namespace
from functools import cache, partial
from pathlib import Path
from typing import Any

from accelerate.utils import gather_object

from fw_core.cli.bar import bar
from fw_core.curation.manifests import VideoFolder
from fw_core.curation.pipeline import Curated, Curation, find_videos, shares
from fw_core.curation.questions import expanded
from fw_core.curation.split import MIDDLE
from fw_core.curation.stages import STAGES
from fw_core.errors import FilmWeaverError
from fw_core.export.pages import write_page
from fw_core.media.splitting import require_splitter
from fw_core.processes import processes
from fw_core.retrieval.clip import DEFAULT_CLIP, load_clip
from fw_core.vision.captioner import named_captioner
from fw_core.weave.backbone import describe
from fw_core.weave.hunyuan import defaults
from fw_core.weave.hunyuan.pipeline import Base
from fw_core.words import counted


def _curation(arguments: Namespace) -> Curation:
    """Checks the arguments, and sets up the run that they describe."""
    captioner = named_captioner(arguments.endpoint, arguments.captioner, arguments.out / "replies")
    until = arguments.until or ("encode" if arguments.endpoint else "filter")
    if not arguments.endpoint and STAGES.index(until) > STAGES.index("filter"):
        raise FilmWeaverError(f"To get as far as {until}, name a vision model with --endpoint and --captioner.")
    if not (0 < arguments.similarity <= 1 and 1 <= arguments.requests <= 256):
        raise FilmWeaverError("Set --similarity between 0 and 1, and --requests from 1 to 256.")
    width, height = arguments.size or (defaults.WIDTH, defaults.HEIGHT)
    describe(defaults.NAME, width, height, 1, "")  # which checks the size
    require_splitter()
    return Curation(
        out=arguments.out,
        until=until,
        load_clip_encoder=cache(partial(load_clip, arguments.clip or DEFAULT_CLIP)),
        similarity=arguments.similarity,
        captioner=captioner,
        requests=arguments.requests,
        base=Base(arguments.base, text_on_cpu=False),
        size=(width, height),
        bar=partial(bar, unit=""),
    )


def _facts(video: Curated) -> dict[str, Any]:
    """What `--json` says of one video. A part is given as its first frame and the frame after its last."""
    parts = video.split.parts if video.split else []
    scenes = video.scenes

    def frames(numbers: list[int]) -> list[tuple[int, int]]:
        return [(parts[number].start, parts[number].stop) for number in numbers]

    return video.model_dump(include={"path", "folder", "error", "examples"}) | {
        "cuts": video.split.cuts if video.split else [],
        "scenes": [frames(scene.parts) for scene in scenes.scenes] if scenes else [],
        "dropped": [{"clips": frames(lost.parts), "reason": lost.reason} for lost in scenes.dropped] if scenes else [],
    }


def _frame(video: Curated, part: int) -> str:
    return VideoFolder(Path(video.folder or "")).frame(part, MIDDLE).as_posix()


def _curate_all(curation: Curation, paths: list[Path]) -> list[Curated]:
    """Curates this process's share of the videos, and gives every process's results in the order of `paths`."""
    state = processes()
    sizes = [path.stat().st_size if path.is_file() else 0 for path in paths]
    process_of = shares(sizes, state.num_processes)
    own = []
    for index, path in enumerate(paths):
        if process_of[index] == state.process_index:
            video = curation.curate(path)
            own.append((index, video))
            if video.error and len(paths) > 1:
                print(f"{path}: {video.error}", file=sys.stderr)
    by_index = dict(gather_object(own))
    return [by_index[index] for index in range(len(paths))]


def _summary(facts: list[dict[str, Any]]) -> str:
    read = [video for video in facts if not video["error"]]
    counts = {
        "video": len(read),
        "shot": sum(len(video["cuts"]) + 1 for video in read),
        "scene": sum(len(video["scenes"]) for video in read),
        "dropped clip": sum(len(dropped["clips"]) for video in read for dropped in video["dropped"]),
        "example": sum(video["examples"] for video in read),
        "unreadable file": len(facts) - len(read),
    }
    return ", ".join(counted(count, noun) for noun, count in counts.items() if count)


def run(arguments: Namespace) -> tuple[dict[str, Any], str]:
    """Curates the videos and writes the report. Gives the result as JSON values and as text."""
    curation = _curation(arguments)
    videos = _curate_all(curation, find_videos(arguments.videos))
    if all(video.error for video in videos):
        raise FilmWeaverError(f"{videos[0].path}: {videos[0].error}" if len(videos) == 1 else "No video could be read.")
    report = arguments.out / "report.html"
    if processes().is_main_process:
        write_page(report, "curation.html", videos=videos, stage=curation.until, expanded=expanded, frame=_frame)

    facts = [_facts(video) for video in videos]
    unfinished = any(video.scenes and video.scenes.unfinished for video in videos)
    lines = [_summary(facts), str(report)]
    if not arguments.endpoint and not arguments.until:
        lines.append("Nothing was sent anywhere. To count people and caption, add --endpoint and --captioner.")
    if unfinished:
        lines.append("The endpoint turned some requests down, as the report shows. The next run sends them again.")
    result = {"videos": facts, "stage": curation.until, "report": str(report), "unfinished": unfinished}
    return result, "\n".join(lines)
