"""A project and its datasets, as the rest of the library receives them: settings and places."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from upath import UPath

from caseline.core.base import words
from caseline.core.base.errors import NotAllowedError, NotFoundError, SettingsError
from caseline.core.settings import files as settings_files
from caseline.core.settings.dataset import DatasetSettings
from caseline.core.settings.project import ProjectSettings
from caseline.core.settings.sources import as_in_checkout
from caseline.datasets.connections import Connections
from caseline.store import files
from caseline.store.case_log import CaseLog
from caseline.store.layout import DatasetFolder
from caseline.store.root import Store

_OWN_ASSETS = {"raw_upload", "typed_cases", "trace_cases", "cases", "holdout", "splits", "exports", "slices"}


class ProjectContext:
    """Reads each settings file once. Make a new one to see later edits."""

    def __init__(
        self, root: Path | str | None = None, *, new_store: bool = False, connections: Connections | None = None
    ) -> None:
        self.root = Path(root or os.environ.get("CASELINE_PROJECT") or ".").expanduser().resolve()
        self.connections = connections or Connections()
        self._fetched: dict[str, tuple[str, bytes]] = {}
        self._new_store = new_store
        self._read: dict[str, DatasetContext] = {}
        self._has_draft = False

    @cached_property
    def settings(self) -> ProjectSettings:
        path = self.root / "caseline.yaml"
        return settings_files.read(path, ProjectSettings, path.name) if path.exists() else ProjectSettings()

    @cached_property
    def store(self) -> Store:
        if not self._has_draft:
            self.require()
        return Store(self.storage, self.root, adopt=self._new_store)

    @property
    def storage(self) -> UPath:
        """Where the store is, without opening it."""
        return files.locate(self.root, self.settings.storage)

    @property
    def exports(self) -> UPath:
        settings = self.settings
        beside = f"{settings.storage.rstrip('/')}/exports" if "://" in settings.storage else "exports"
        return files.locate(self.root, settings.exports or beside)

    @property
    def scratch(self) -> Path:
        """The folder of everything that can be deleted at any time."""
        return self.root / ".caseline"

    def derived(self, key: str) -> Path:
        return self.scratch / "derived" / key

    @cached_property
    def fingerprints(self) -> files.Fingerprints:
        return files.Fingerprints(self.scratch / "fingerprints" if self.exists else None)

    @property
    def exists(self) -> bool:
        return any((self.root / name).exists() for name in ("datasets", "caseline.yaml", "caseline.lock"))

    def require(self) -> None:
        if not self.exists:
            raise NotFoundError(
                f"{self.root} is not a Caseline project. Run `caseline init` there, or give --project DIR."
            )

    def files(self) -> dict[str, Path]:
        """Each dataset's file, by key."""
        found = sorted(path for end in ("yml", "yaml") for path in self.root.glob(f"datasets/[!.]*.{end}"))
        return {path.stem: path for path in reversed(found)}

    def file(self, key: str) -> Path:
        """Where a dataset's file is, or would be."""
        check_key(key)
        other = self.root / "datasets" / f"{key}.yml"
        usual = other.with_suffix(".yaml")
        return other if other.exists() and not usual.exists() else usual

    def dataset(self, key: str) -> "DatasetContext":
        if key not in self._read:
            path = self.file(key)
            if not path.exists():
                self.require()
                near = settings_files.nearest(key, self.files())
                remedy = f"The nearest key is `{near}`." if near else "Make one with `caseline import`."
                raise NotFoundError(f"There is no dataset `{key}`. {remedy}")
            settings = settings_files.read(path, DatasetSettings, f"datasets/{path.name}")
            self._read[key] = DatasetContext(self, key, settings)
        return self._read[key]

    def draft(self, key: str, settings: DatasetSettings) -> "DatasetContext":
        """A dataset as it would be with settings that are not saved yet, in a folder that need be no project yet."""
        project = self.reopened()
        project._has_draft = True
        dataset = project._read[key] = DatasetContext(project, key, settings)
        if problem := _clashes(self.datasets | {key: dataset}, project.store).get(key):
            raise SettingsError(problem)
        return dataset

    def reopened(self) -> "ProjectContext":
        """The project with its settings as they are now."""
        return type(self)(self.root, new_store=self._new_store, connections=self.connections)

    def fetch_once(self, location: str, token: str, fetch: Callable[[], bytes]) -> bytes:
        """A build asks for a source's rows several times, and must get the same ones without fetching them again."""
        if location not in self._fetched or self._fetched[location][0] != token:
            self._fetched[location] = token, fetch()
        return self._fetched[location][1]

    def forget_fetches(self) -> None:
        self._fetched.clear()

    @cached_property
    def broken(self) -> dict[str, str]:
        """What is wrong with each dataset whose settings are not sound."""
        return self._problems(self.store if self.root.joinpath("caseline.lock").exists() else None)

    def _problems(self, store: Store | None) -> dict[str, str]:
        readable, problems = {}, {}
        for key in sorted(self.files()):
            try:
                readable[key] = self.dataset(key)
            except SettingsError as error:
                problems[key] = str(error)
        return problems | _clashes(readable, store)

    @cached_property
    def datasets(self) -> dict[str, "DatasetContext"]:
        """The other datasets."""
        return {key: self.dataset(key) for key in sorted(self.files()) if key not in self.broken}

    def show(self, path: UPath | Path | str) -> str:
        """A path as a user of the project would write it."""
        return as_in_checkout(self.relative(path))

    def relative(self, path: UPath | Path | str) -> str:
        """A path from the project's folder, if it is in there."""
        return str(path).removeprefix(f"{self.root}{os.sep}")


class Checkout(ProjectContext):
    """The files of a project whose store is behind a server. Whatever store lies beside them is never opened."""

    @cached_property
    def store(self) -> Store:
        raise NotAllowedError(
            "This needs the store itself, and CASELINE_URL names a server. Run it where the server runs, without "
            "that variable."
        )

    @cached_property
    def broken(self) -> dict[str, str]:
        return self._problems(None)


@dataclass(frozen=True)
class DatasetContext:
    """One dataset's settings, and the way to its data."""

    project: ProjectContext
    key: str
    settings: DatasetSettings

    @property
    def name(self) -> str:
        return self.settings.name or self.key

    @property
    def folder(self) -> DatasetFolder:
        return self.project.store.folder(self.key)

    @property
    def derived(self) -> Path:
        """The folder of what spares a later build some work."""
        return self.project.derived(self.key)

    @property
    def log(self) -> CaseLog:
        return CaseLog(self.folder)


def slug(text: str) -> str:
    """A name that Dagster accepts for a group, a job or an op."""
    return re.sub(r"[^A-Za-z0-9_]", "_", text)


def check_key(key: str) -> None:
    if not isinstance(key, str) or not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,62}", key):
        raise SettingsError(
            f"`{key}` cannot be a dataset's key. Use up to 63 letters, digits, - and _, and put the name that "
            "people see under `name:`."
        )


def _clashes(datasets: dict[str, DatasetContext], store: Store | None) -> dict[str, str]:
    """The datasets that cannot stand beside the others."""
    problems = {}
    for what, remedy, value_of in (
        ("name", "Change its `name:`.", lambda dataset: dataset.name),
        ("Dagster group", "Rename its file.", lambda dataset: slug(dataset.key).lower()),
    ):
        holders: dict[str, list[str]] = {}
        for key, dataset in datasets.items():
            holders.setdefault(value_of(dataset), []).append(key)
        for value, keys in holders.items():
            if len(keys) > 1:  # A newcomer must not take down a dataset that has data.
                first, *others = sorted(keys, key=lambda key: not (store and store.folder(key).path.exists()))
                for key in others:
                    problems[key] = f"datasets/{key}.yaml: `{first}` has the {what} `{value}` too. {remedy}"
    for key, dataset in datasets.items():
        for source in dataset.settings.assets:
            if source.asset[0] in datasets and not _OWN_ASSETS.isdisjoint(source.asset[1:2]):
                remedy = f"Use `dataset: {source.asset[0]}` instead."
                problems[key] = f"datasets/{key}.yaml: {source.location} is one of Caseline's own. {remedy}"
        if circle := _circle(datasets, [key]):
            problems[key] = f"datasets/{key}.yaml: it feeds itself, through {words.listing(circle)}."
    return problems


def _circle(datasets: dict[str, DatasetContext], path: list[str]) -> list[str] | None:
    for key in datasets[path[-1]].settings.upstream:
        if key == path[0]:
            return path
        if key in datasets and key not in path and (circle := _circle(datasets, [*path, key])):
            return circle
    return None
