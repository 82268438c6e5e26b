import json

import pytest
from hypothesis import HealthCheck, settings

from fw_core.cli.main import main
from fw_core.store.store import Store

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


@pytest.fixture(scope="session")
def curated(tmp_path_factory):
    """A folder with `film.mp4`, a tiny `base`, and the `dataset` that the command line curated from them."""
    from tests import tiny
    from tools.stand_ins import Endpoint, save_base, write_demo_video

    folder = tmp_path_factory.mktemp("curated")
    save_base(folder / "base", tiny.transformer())
    write_demo_video(folder / "film.mp4", [[30, 110], [30, 12, 30]], seed=3)
    with Endpoint() as endpoint:
        arguments = ["curate", folder / "film.mp4", "--out", folder / "dataset", "--base", folder / "base"]
        assert (
            main(list(map(str, [*arguments, "--size", 32, 32, "--endpoint", endpoint.url, "--captioner", "eye"]))) == 0
        )
    return folder


@pytest.fixture
def run(capsys):
    def run(*arguments):
        assert main([*map(str, arguments), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


@pytest.fixture
def refusal(capsys):
    def refusal(*arguments):
        assert main(list(map(str, arguments))) == 2
        printed = capsys.readouterr()
        assert not printed.out and printed.err.count("\n") == 1
        return printed.err

    return refusal
