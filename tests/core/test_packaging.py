import tomllib

from tools.paths import PACK


def test_the_manager_and_the_registry_install_the_same_packages():
    project = tomllib.loads((PACK / "pyproject.toml").read_text("utf-8"))["project"]
    assert (PACK / "requirements.txt").read_text().splitlines() == project["dependencies"]
