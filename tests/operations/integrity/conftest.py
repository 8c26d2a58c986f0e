import pytest

from tests.operations.integrity.sample import Sample


@pytest.fixture(scope="session")
def whole(tmp_path_factory):
    """Tests copy it, and never change it."""
    return Sample(tmp_path_factory.mktemp("whole")).fill()


@pytest.fixture
def sample(whole, bench):
    """A copy in the bench's folder, where `cli` runs."""
    return whole.copy_to(bench.root)
