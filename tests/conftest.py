import functools
import gc
import getpass
import os
import shutil
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import HealthCheck, Phase, settings

from caseline.core.base.access import person
from caseline.datasets.context import ProjectContext
from pipelines.cli import main
from pipelines.executor import Dagster
from tests import prebuilt
from tests.support import Printed, unavailable
from tests.workbench import Workbench

for name in ("DAGSTER_HOME", "CASELINE_PROJECT", "CASELINE_URL", "CASELINE_KEY"):
    os.environ.pop(name, None)

_NOT_REPEATED = ("integration", "service", "team", "web", "people", "integrity", "released")
"""The folders whose tests bring their own server, or damage or replace the store that one would stand on."""

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "data").is_dir():
        unavailable("the public data sets are not in ../shared")
    return folder


@pytest.fixture(autouse=True)
def _without_waiting_for_the_disk(request, monkeypatch):
    """Only a loss of power shows whether a sync took place. Tests of the order of syncs watch the call themselves."""
    if not request.node.get_closest_marker("integration"):
        monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.fixture
def bench(tmp_path):
    return Workbench(tmp_path / "project")


@pytest.fixture(scope="session")
def blank_instance(tmp_path_factory):
    """Creating an instance takes seconds, so tests copy this one."""
    from pipelines import launch

    project = ProjectContext(tmp_path_factory.mktemp("blank"))
    with launch.open_instance(project):
        return project.scratch / "dagster"


def _is_end_to_end(request):
    return request.path.parent.name == "integration"


@pytest.hookimpl(wrapper=True)
def pytest_runtestloop():
    # What is imported by now lives to the end, and walking it at each collection of garbage takes long.
    gc.freeze()
    gc.set_threshold(50_000)
    with prebuilt.keeping():
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    with prebuilt.setting_up():
        return (yield)


def pytest_generate_tests(metafunc):
    """A test of the command line runs a second time, with the same expectations, against a server."""
    names, folder = set(metafunc.fixturenames), metafunc.definition.path.parent.name
    has_own_way = folder in _NOT_REPEATED or names & {"instance", "own_instance"}
    if "cli" in names and not has_own_way and not metafunc.definition.get_closest_marker("needs_store"):
        metafunc.parametrize("way_in", ["local", pytest.param("server", marks=pytest.mark.integration)], indirect=True)


@pytest.fixture
def way_in(request, bench):
    """For a command's arguments, the setting in which it reaches the project: directly, or through a server."""
    if getattr(request, "param", "local") == "local":
        yield lambda _: nullcontext()
        return
    from tests.interfaces.service.conftest import serving

    with serving(bench) as service:
        token_of = functools.cache(lambda name: service.token(name, "owner"))
        token_of(getpass.getuser())

        def as_the_author(arguments):
            name = arguments[arguments.index("--author") + 1] if "--author" in arguments else person().name
            return mock.patch.dict(os.environ, CASELINE_URL=service.url, CASELINE_KEY=token_of(name))

        yield as_the_author


@pytest.fixture
def cli(bench, way_in, request, capfd, monkeypatch):
    """Runs the command line in this process, in the bench's project.

    In tests that use an instance, its steps run in Dagster, as with `--dagster`.
    """
    if {"instance", "own_instance"} & set(request.fixturenames):
        monkeypatch.setattr("pipelines.executor.choose", lambda dagster: Dagster())
    monkeypatch.chdir(bench.root)

    def run(*arguments, status=0):
        capfd.readouterr()
        with pytest.raises(SystemExit) as exit_, way_in(arguments):
            main([str(argument) for argument in arguments])
        printed = Printed(*capfd.readouterr())
        assert exit_.value.code == status, printed
        assert "Traceback" not in printed.err and "Unexpected error" not in printed.err
        return printed

    return run


@pytest.fixture
def own_instance(bench, blank_instance):
    """The project's Dagster instance on disk, as commands use it."""
    from pipelines import launch

    shutil.copytree(blank_instance, bench.root / ".caseline" / "dagster", dirs_exist_ok=True)
    with launch.open_instance(bench.project) as opened:
        yield opened


@pytest.fixture
def instance(request, monkeypatch):
    """The Dagster instance that commands use. Outside tests/integration it is in memory, which halves a run's time."""
    from dagster import DagsterInstance

    if _is_end_to_end(request):
        yield request.getfixturevalue("own_instance")
        return
    with DagsterInstance.ephemeral() as opened:
        monkeypatch.setattr("pipelines.launch.open_instance", lambda _: nullcontext(opened))
        yield opened
