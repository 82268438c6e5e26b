"""Packages that only some features need."""

from importlib.util import find_spec

from fw_core.errors import FilmWeaverError


def require(feature: str, **packages: str) -> None:
    """Refuses `feature` unless its packages are installed. `packages` maps each module to its name on PyPI."""
    if missing := [package for module, package in packages.items() if find_spec(module) is None]:
        raise FilmWeaverError(
            f"{feature} needs more packages. With the Python that runs FilmWeaver, run: pip install {' '.join(missing)}"
        )
