"""`filmweaver retrieve`."""

from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fw_core.cli.bar import bar
from fw_core.film.film import Keyframe
from fw_core.film.prompt import checked_prompt
from fw_core.media.pictures import open_picture
from fw_core.retrieval.clip import DEFAULT_CLIP, load_clip
from fw_core.retrieval.ranking import Embeddings, retrieve
from fw_core.store.store import Store


def run(arguments: Namespace) -> tuple[dict[str, Any], str]:
    prompt = checked_prompt(arguments.prompt)
    with TemporaryDirectory() as folder, bar("embedding", "batch") as progress:
        store = Store(Path(folder))
        paths: dict[Keyframe, str] = {}
        for path in arguments.images:
            paths.setdefault(Keyframe(store.put_image(open_picture(path))), str(path))
        clip = load_clip(arguments.clip or DEFAULT_CLIP)
        picks = retrieve(Embeddings(store, clip, progress), list(paths), prompt, arguments.k, arguments.strategy).picks
    found = [{"path": paths[pick.keyframe], "score": round(pick.score, 4), "query": pick.query} for pick in picks]
    lines = [f"{pick['score']:.3f}  {pick['path']}  ({pick['query']})" for pick in found]
    result = {"picked": [pick["path"] for pick in found], "picks": found}
    return result, "\n".join(lines) or "No image is related to the prompt."
