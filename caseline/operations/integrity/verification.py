"""The full check of a project's store, and its result."""

from dataclasses import asdict, dataclass, field
from typing import Any

from upath import UPath

from caseline.core.base import words
from caseline.core.base.errors import ConflictError, NotFoundError, SettingsError, StorageError
from caseline.core.base.failures import storage_errors
from caseline.datasets.context import ProjectContext, check_key
from caseline.operations.integrity import accepting, proof, survey
from caseline.store import evidence, files, tables
from caseline.store.case_log import CaseLog
from caseline.store.damage import ACCEPT, Damage
from caseline.store.inventory import DamagedFileError
from caseline.store.layout import Home, StoreFolder
from caseline.store.root import NewerStoreError


@dataclass(frozen=True)
class ShownDamage:
    """One thing that is wrong with one file. `problem` completes a sentence that starts with the `file`."""

    file: str
    problem: str
    remedy: str
    rebuildable: bool

    def __str__(self) -> str:
        return f"{self.file} {self.problem}. {self.remedy}"


@dataclass(frozen=True)
class Verification:
    """What `verify` found. It holds no content of any case.

    `harms` and `accepted` have a `file`, a `problem`, a `remedy` and whether the file is `rebuildable`. `datasets`
    has the newest `version` and its `hash` by key, and `exports` says of each `manifest` whether it is `proven`.
    """

    harms: list[ShownDamage]
    datasets: dict[str, dict[str, Any]] = field(default_factory=dict)
    exports: list[dict[str, Any]] = field(default_factory=list)
    accepted: list[ShownDamage] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        """Whether nothing is harmed."""
        return not self.harms

    def describe(self) -> dict[str, Any]:
        """The result as `caseline verify --json` prints it."""
        return {"ok": self.ok, **asdict(self)}

    def __str__(self) -> str:
        if self.ok:
            datasets = words.count(len(self.datasets), "dataset")
            sentence = f"No harm was found in {datasets}."
            if self.accepted:
                sentence = f"Accepted {words.count(len(self.accepted), 'harm')}. There is no other in {datasets}."
            if self.exports:
                sentence += f" {words.count(len(self.exports), 'export is', 'exports are')} proven."
            return sentence
        rebuildable = sum(damage.rebuildable for damage in self.harms)
        return f"Found {words.count(len(self.harms), 'harm')}, of which {rebuildable:,} can be built again."


def verify(
    project: ProjectContext, key: str | None = None, export: UPath | None = None, *, accept: bool = False
) -> Verification:
    if export and not key:
        raise SettingsError("An export is proven against one dataset. Give its key.")
    try:
        store, damages = _open(project)
    except NewerStoreError as error:
        return Verification(_shown(project, [error.damage]))
    if key is not None:
        check_key(key)
        if key not in (*project.files(), *tables.dataset_keys(store)):
            raise NotFoundError(f"There is no dataset `{key}`. `caseline list` shows the keys.")
    manifests = proof.manifests(export) if export else []
    accepted = []
    if accept and all(damage.rebuildable for damage in damages):
        if damages:
            store.prepare()
        accepted, damages = damages + accepting.accept(store, key), []
    damages += survey.damages(store, key)
    is_whole = all(damage.rebuildable for damage in damages)
    proofs = [proof.prove(project.dataset(key), path) for path in manifests] if key and is_whole else []
    notices = [
        f"{project.show(path)} is a runner that has been edited." for proven in proofs for path in proven.edited_runners
    ]
    if manifests and not is_whole:
        notices.append("No export can be proven until the store is mended.")
    if is_whole and evidence.leftovers(store):
        notices.append("Evidence is being cleared, or that was interrupted. `caseline upkeep` deletes what is left.")
    exports = [
        {"manifest": project.show(p.manifest), "version": p.version, "proven": not p.damages, "erased": p.erased}
        for p in proofs
    ]
    damages += [damage for proven in proofs for damage in proven.damages]
    return Verification(_shown(project, damages), _heads(store, key), exports, _shown(project, accepted), notices)


def _open(project: ProjectContext) -> tuple[StoreFolder, list[Damage]]:
    """The store, even if no other command can open it, and what is wrong with its marker or the lock file."""
    project.require()
    path = files.locate(project.root, project.settings.storage)
    unopened = StoreFolder(path, lambda: False, Home(path, notes=lambda: None))
    try:
        store = project.store
    except DamagedFileError as error:
        return unopened, [Damage(error.path, error.problem, error.way_back)]
    except ConflictError as error:
        return unopened, [Damage(unopened.marker, "does not agree with caseline.lock", str(error))]
    if store.format == 1 and store.home.witnesses.exists() and project.reopened().store.format == 1:
        remedy = f"The next write mends it, as does {ACCEPT}."
        return store, [Damage(store.marker, "has an older format than the store's tables", remedy, rebuildable=True)]
    return store, []


def _heads(store: StoreFolder, key: str | None) -> dict[str, dict[str, Any]]:
    heads: dict[str, dict[str, Any]] = {}
    for name in [key] if key else store.dataset_keys():
        try:
            with storage_errors():
                history = CaseLog(store.folder(name)).read()
                heads[name] = {"version": history.version, "hash": history.hash_of(history.version)}
        except StorageError:
            heads[name] = {"version": None, "hash": None}
    return heads


def _shown(project: ProjectContext, damages: list[Damage]) -> list[ShownDamage]:
    shown = (
        ShownDamage(project.show(damage.path), damage.problem, damage.remedy, damage.rebuildable) for damage in damages
    )
    return list(dict.fromkeys(shown))
