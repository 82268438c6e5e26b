import pytest
from hypothesis import HealthCheck, settings

from fw_core.store import Store

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")
