"""`filmweaver curate`."""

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
        clip=cache(partial(load_clip, arguments.clip or DEFAULT_CLIP)),
        similarity=arguments.similarity,
        captioner=captioner,
        requests=arguments.requests,
        base=Base(arguments.base, text_on_cpu=False),
        size=(width, height),
        bar=partial(bar, unit=""),
    )


def _facts(video: Curated) -> dict[str, Any]:
    parts, scenes = video.split.parts if video.split else [], video.scenes

    def frames(numbers: list[int]) -> list[tuple[int, int]]:
        return [(parts[number].start, parts[number].stop) for number in numbers]

    return video.model_dump(include={"path", "folder", "error", "examples"}) | {
        "cuts": video.split.cuts if video.split else [],
        "scenes": [frames(scene.parts) for scene in scenes.scenes] if scenes else [],
        "dropped": [{"clips": frames(lost.parts), "reason": lost.reason} for lost in scenes.dropped] if scenes else [],
    }


def _frame(video: Curated, part: int) -> str:
    return VideoFolder(Path(video.folder or "")).frame(part, MIDDLE).as_posix()


def run(arguments: Namespace) -> tuple[dict[str, Any], str]:
    curation, paths, state = _curation(arguments), find_videos(arguments.videos), processes()
    takers = shares([path.stat().st_size if path.is_file() else 0 for path in paths], state.num_processes)
    own = []
    for index, path in enumerate(paths):
        if takers[index] == state.process_index:
            own.append((index, curation.curate(path)))
            if (error := own[-1][1].error) and len(paths) > 1:
                print(f"{path}: {error}", file=sys.stderr)
    videos: list[Curated] = [video for _, video in sorted(gather_object(own), key=lambda pair: pair[0])]
    if all(video.error for video in videos):
        raise FilmWeaverError(f"{videos[0].path}: {videos[0].error}" if len(videos) == 1 else "No video could be read.")
    report = arguments.out / "report.html"
    if state.is_main_process:
        write_page(report, "curation.html", videos=videos, stage=curation.until, expanded=expanded, frame=_frame)

    facts, read = list(map(_facts, videos)), [video for video in videos if video.split]
    counts = {
        "video": len(read),
        "shot": sum(len(video["cuts"]) + 1 for video in facts if not video["error"]),
        "scene": sum(len(video["scenes"]) for video in facts),
        "dropped clip": sum(len(lost["clips"]) for video in facts for lost in video["dropped"]),
        "example": sum(video.examples for video in read),
        "unreadable file": len(videos) - len(read),
    }
    lines = [", ".join(counted(count, noun) for noun, count in counts.items() if count), str(report)]
    if not arguments.endpoint and not arguments.until:
        lines.append("Nothing was sent anywhere. To count people and caption, add --endpoint and --captioner.")
    if unfinished := any(video.scenes and video.scenes.unfinished for video in read):
        lines.append("The endpoint turned some requests down, as the report shows. The next run sends them again.")
    return {"videos": facts, "stage": curation.until, "report": str(report), "unfinished": unfinished}, "\n".join(lines)
