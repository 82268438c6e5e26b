"""FW Load Model."""

from typing import Any

from comfy_api.latest import io

from fw_core.errors import FilmWeaverError

from . import edges
from .backbones import demo, hunyuan
from .backbones.fingerprint import upstream_digest
from .host import CATEGORY
from .report import report

# Each has `inputs()`, and `load(settings, upstream)`, where `upstream` digests the nodes behind a wired input.
BACKBONES = {"demo": demo, "hunyuan": hunyuan}


class FWLoadModel(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FWLoadModel",
            display_name="FW Load Model",
            category=CATEGORY,
            description="Chooses the video model, with its picture size and sampler settings.",
            inputs=[
                io.DynamicCombo.Input(
                    "backbone",
                    options=[io.DynamicCombo.Option(name, family.inputs()) for name, family in BACKBONES.items()],
                    tooltip="demo draws simple shapes on any CPU. hunyuan is the paper's model at full size.",
                )
            ],
            outputs=[edges.Model.Output("model", tooltip="Wire it to every FW Sample Chunk.")],
            hidden=[io.Hidden.dynprompt, io.Hidden.unique_id],
            has_intermediate_output=True,
        )

    @classmethod
    def execute(cls, backbone: dict[str, Any] | None = None) -> io.NodeOutput:
        if backbone is None:  # the host drops a choice that it does not know
            raise FilmWeaverError(f"Set `backbone` to one of {', '.join(BACKBONES)}.")
        graph = cls.hidden.dynprompt
        links = graph.get_node(cls.hidden.unique_id)["inputs"]
        loaded = BACKBONES[backbone["backbone"]].load(
            backbone, lambda name: upstream_digest(graph, links[f"backbone.{name}"])
        )
        about = loaded.description
        modes = sorted(map(int, about.modes))
        lines = [f"{about.name[0].upper()}{about.name[1:]}, {about.format}", f"Modes: {', '.join(map(str, modes))}"]
        return io.NodeOutput(loaded, ui=report(lines, notices=loaded.standing_notices, modes=modes))
