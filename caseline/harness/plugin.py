"""The pytest plugin's entry point. Until a test has the marker, it imports nothing else of Caseline."""

from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from caseline.harness.pytest_runs import Attempt, Runs

_RUNS = "caseline-runs"


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "caseline(dataset, split=None, version=None, slice=None, where=None, name=None, metrics=(), judge=None, "
        "project=None, min_pass_rate=None, gate=False, tolerance=0): run the test once for each case, with the fixture "
        "`trial`, as one eval run.",
    )


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if marker := metafunc.definition.get_closest_marker("caseline"):
        _runs(metafunc.config).parametrize(metafunc, marker)


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node: Any) -> None:
    """Under xdist, the workers share each run and the controller closes it."""
    if opened := getattr(node, "workeroutput", {}).get(_RUNS):
        _runs(node.config).adopt(opened)


@pytest.fixture
def trial(request: pytest.FixtureRequest) -> "Attempt":
    """One case as `trial.case`. Set `trial.answer`, and optionally `score`, `predicted` and `trace_id`."""
    if not hasattr(request, "param"):
        pytest.fail("The fixture `trial` needs @pytest.mark.caseline(DATASET) on the test.", pytrace=False)
    return _runs(request.config).attempt(*request.param)


def _runs(config: pytest.Config) -> "Runs":
    from caseline.harness.pytest_runs import Runs

    if (runs := config.pluginmanager.get_plugin(_RUNS)) is None:
        config.pluginmanager.register(runs := Runs(config, _RUNS), _RUNS)
    return runs
