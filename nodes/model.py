"""FW Load Model."""

from dataclasses import dataclass
from typing import Any

from comfy_api.latest import io

from fw_core.errors import FilmWeaverError
from fw_core.sampling.backbone import Model
from fw_core.words import counted

from . import edges
from .backbones import demo, h3, h3_fl2va, hunyuan, ltx, storymem, svi, vace, wan_i2v
from .backbones.fingerprint import origin_of
from .backbones.wiring import Wiring
from .host import CATEGORY
from .report import report

# Each has `inputs()` and `load(wiring)`.
BACKBONES = {
    "demo": demo,
    "vace": vace,
    "h3": h3,
    "storymem": storymem,
    "svi": svi,
    "ltx": ltx,
    "hunyuan": hunyuan,
    "wan": wan_i2v,
    "h3_fl2va": h3_fl2va,
}


@dataclass(frozen=True)
class LoadedModel(Model):
    """A model on an edge, which tells the host what weights are behind it."""

    patchers: tuple[Any, ...] = ()

    def get_models(self) -> list[Any]:
        """The host calls this to learn which weights the running prompt uses, and frees others first."""
        return list(self.patchers)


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
                    tooltip="demo draws simple shapes on any CPU. For real pictures, start with vace.",
                ),
                io.Boolean.Input(
                    "correct_drift",
                    default=True,
                    optional=True,
                    advanced=True,
                    tooltip="Removes the colour error that the model makes at each join. A change of light is kept.",
                ),
                io.Sampler.Input("sampler", optional=True, tooltip="Used in place of the sampler chosen above."),
                io.Sigmas.Input("sigmas", optional=True, tooltip="Used in place of the steps and scheduler above."),
                io.String.Input(
                    "name", default="", optional=True, tooltip="For a script's `model:`. If empty, the backbone's name."
                ),
            ],
            outputs=[edges.Model.Output("model", tooltip="Wire it to every FW Sample Chunk.")],
            hidden=[io.Hidden.dynprompt, io.Hidden.unique_id],
            has_intermediate_output=True,
        )

    @classmethod
    def execute(
        cls,
        backbone: dict[str, Any] | None = None,
        correct_drift: bool = True,
        sampler: Any = None,
        sigmas: Any = None,
        name: str = "",
    ) -> io.NodeOutput:
        if backbone is None:  # the host drops a choice that it does not know
            raise FilmWeaverError(f"Set `backbone` to one of {', '.join(BACKBONES)}.")
        graph = cls.hidden.dynprompt
        links = graph.get_node(cls.hidden.unique_id)["inputs"]
        wiring = Wiring(backbone, lambda socket: origin_of(graph, links[socket]), sampler, sigmas)
        loaded = BACKBONES[backbone["backbone"]].load(wiring)
        description = loaded.description
        modes = sorted(map(int, description.modes))
        lines = [
            f"{description.name[0].upper()}{description.name[1:]}, {description.format}",
            f"Modes {', '.join(map(str, modes))}; up to {counted(description.max_references, 'keyframe')}",
            *(["With sound"] if description.sound else []),
        ]
        model = LoadedModel(
            loaded, correct_drift, name.strip() or backbone["backbone"], patchers=tuple(wiring.patchers)
        )
        return io.NodeOutput(model, ui=report(lines, notices=wiring.notices, modes=modes))
