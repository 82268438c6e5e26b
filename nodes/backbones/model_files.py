"""The files that a node names, and digests of their content that are remembered across restarts."""

from pathlib import Path, PureWindowsPath

import folder_paths
import torch

from fw_core.store.digest import digest, file_digest

from ..host import ProgressBar, open_store

SizeAndDate = tuple[int, int]  # a file's size and date
_MAX_NAME = 255
_first_seen: dict[Path, SizeAndDate] = {}


def _size_and_date(path: Path) -> SizeAndDate:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def content_digest(path: Path) -> str:
    """The digest of a file's content. The file is read only if the store has not seen this path, size and date."""

    def read() -> torch.Tensor:
        hex_digest = file_digest(path, progress=ProgressBar())
        return torch.tensor(list(bytes.fromhex(hex_digest)), dtype=torch.uint8)

    key = digest("file", str(path.resolve()), _size_and_date(path))
    return bytes(open_store().tensor_or(key, read).tolist()).hex()


def was_replaced(path: Path) -> bool:
    """Whether a file has changed since it was first asked about. The host may then still hold its old weights."""
    current = _size_and_date(path)
    return _first_seen.setdefault(path, current) != current


def model_files(name: str, folder: str | None = None) -> list[Path]:
    """The model files of this name, in one of the host's model folders or in any."""
    if not _may_be_a_file(name):
        return []
    folders = [folder] if folder else folder_paths.folder_names_and_paths
    found = (folder_paths.get_full_path(kind, name) for kind in folders)
    return [Path(path) for path in dict.fromkeys(found) if path]


def is_lora(path: Path) -> bool:
    """Whether a file is in one of the host's LoRA folders."""
    return any(path.is_relative_to(folder) for folder in folder_paths.get_folder_paths("loras"))


def input_files(name: str) -> list[Path]:
    """The file of this name in the host's input folder, if there is one."""
    if _may_be_a_file(name) and folder_paths.exists_annotated_filepath(name):
        path = Path(folder_paths.get_annotated_filepath(name))
        return [path] if path.is_file() else []
    return []


def _may_be_a_file(name: str) -> bool:
    if PureWindowsPath(name).drive:  # on Windows, merely resolving a network path would connect to it
        return False
    return bool(Path(name).suffix) and "\n" not in name and len(name) <= _MAX_NAME
