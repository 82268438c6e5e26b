"""The real ComfyUI in this process, with no server, and the pack's backbones on it."""

import sys
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

import torch

from tools.paths import NO_COMFYUI, PACK, find_comfyui

_PACKAGE = "filmweaver_pack"


def enter(**flags: object) -> None:
    """Sets the host up in this process. It must come before any import of the host.

    `flags` are main.py's, as its parser names them.
    """
    import_module("tests")  # ours, as the host has a package of that name too
    sys.path.insert(0, str(find_comfyui() or sys.exit(NO_COMFYUI)))
    options = import_module("comfy.cli_args")
    vars(options.args).update(flags, cpu=not torch.cuda.is_available())
    if options.enables_dynamic_vram():  # main.py turns this on, and not the library
        control = import_module("comfy_aimdo.control")
        control.init(simple_vram_headroom=int((options.args.reserve_vram or 0) * 2**30) or None)
        if not control.init_devices([(import_module("comfy.model_management").get_torch_device().index, 0)]):
            sys.exit("Dynamic VRAM does not start here.")
        patchers: Any = import_module("comfy.model_patcher")
        patchers.CoreModelPatcher = patchers.ModelPatcherDynamic
        vars(import_module("comfy.memory_management"))["aimdo_enabled"] = True
    spec = spec_from_file_location(_PACKAGE, PACK / "__init__.py")
    assert spec
    sys.modules[_PACKAGE] = module_from_spec(spec)


def pack(name: str) -> Any:
    """Imports a module of nodes/backbones."""
    return import_module(f"{_PACKAGE}.nodes.backbones.{name}")


def tiny(base: Path) -> Any:
    """The host tests' loader of each backbone on tiny parts."""
    import_module("folder_paths").add_model_folder_path("loras", str(base / "models" / "loras"))
    import_module("folder_paths").add_model_folder_path("filmweaver", str(base))
    return import_module("tests.host.in_process").Host(f"{_PACKAGE}.nodes.backbones", base)


def node(module: str, name: str, *arguments: Any, **inputs: Any) -> Any:
    """Runs a stock node of comfy_extras, and gives its outputs."""
    return getattr(import_module(f"comfy_extras.{module}"), name).execute(*arguments, **inputs).result
