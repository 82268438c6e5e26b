"""API prompts for the tests and benchmarks."""

import json
from typing import Any

from tools.paths import PACK

WORKFLOWS = [
    "four_modes",
    "three_shot_film",
    "concept_injection",
    "extend_video",
    "script_to_film",
    "draft_and_finish",
    "continue_footage",
    "music_video_demo",
    "product_ad_demo",
]
PUBLIC = ["vace", "h3", "storymem", "ltx", "dialogue", "music_video", "product_ad", "first_frame"]


Link = list[Any]


def shipped(name: str) -> Any:
    return json.loads((PACK / "workflows" / "api" / f"{name}.json").read_text())


class Graph(dict[str, Any]):
    """`add` gives a link to the new node's first output."""

    def add(self, class_type: str, **inputs: Any) -> Link:
        self[str(len(self) + 1)] = {"class_type": class_type, "inputs": inputs}
        return [str(len(self)), 0]

    def load(self, backbone: str, **settings: Any) -> Link:
        settings = {"steps": 2, "sampler": "euler", "scheduler": "simple"} | settings
        return self.add(
            "FWLoadModel", backbone=backbone, **{f"backbone.{name}": value for name, value in settings.items()}
        )

    def demo(self, **settings: Any) -> Link:
        return self.load("demo", **{"checkpoint": "built-in", "size": 64} | settings)

    def sample(
        self,
        model: Link,
        prompt: Any = "A ball.",
        seconds: float = 1,
        seed: int = 0,
        after: Link | None = None,
        **caches: Link,
    ) -> Link:
        if after:
            caches["temporal_cache"] = self.add("FWTemporalCache", source=after)
        return self.add("FWSampleChunk", model=model, prompt=prompt, seconds=seconds, seed=seed, **caches)

    def image(self, colour: int = 0xFF8000, count: int = 1, width: int = 33, height: int = 17) -> Link:
        return self.add("EmptyImage", width=width, height=height, batch_size=count, color=colour)

    def references(self, *images: Link, **more: Any) -> Link:
        return self.add(
            "FWShotCacheManual", **{f"images.image{2 * n}": image for n, image in enumerate(images)}, **more
        )
