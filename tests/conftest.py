from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support import unavailable

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "data").is_dir():
        unavailable("the public data sets are not in ../shared")
    return folder
