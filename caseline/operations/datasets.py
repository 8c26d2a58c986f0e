"""Projects and whole datasets: making, listing, describing, querying and deleting them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import msgspec

from caseline.core.base import words
from caseline.core.base.errors import ConflictError, SettingsError
from caseline.core.base.report import Report
from caseline.core.model.shape import Shape
from caseline.core.settings.traces import TraceSource
from caseline.curation import upkeep as tidying
from caseline.curation.editor import Editor
from caseline.datasets import scaffold, sides, tags
from caseline.datasets.editing import DatasetFile
from caseline.datasets.snapshot import Snapshot, Tally
from caseline.datasets.splits.split import split as cut
from caseline.evals import summary
from caseline.evals.reports import RunTotals
from caseline.ingest.rows.preview import Preview
from caseline.operations.caller import Caller, in_checkout, operation
from caseline.operations.catalog import library, renaming
from caseline.operations.catalog.entry import Entry
from caseline.operations.catalog.library import page
from caseline.operations.catalog.query import Answer
from caseline.operations.catalog.query import run as run_query
from caseline.operations.erasure import deleting
from caseline.store.history import Batch, History, no_changes
from caseline.store.ledger import Ledger
from caseline.store.memory import MEMORY

__all__ = ["Entry", "page"]

_NEWEST_RUNS = 5


@dataclass(frozen=True)
class Summary:
    """The figures at the top of a dataset's page."""

    version: int
    cases: int
    holdout: int
    pending: int
    share: int
    runs: list[RunTotals]
    """The newest few."""
    run_count: int


@dataclass(frozen=True)
class DatasetFacts:
    """One dataset."""

    key: str
    name: str
    description: str
    tags: tuple[str, ...]
    used_in: tuple[str, ...]
    problem: str | None
    cases: int
    version: int
    updated: datetime | None
    hash: str
    holdout_share: int
    looks: int
    runs: list[RunTotals]
    """The newest few."""
    sides: dict[str, dict[str, int]]
    """For `dev` and `holdout`, how many `cases` there are, and how many are ready, pending or withheld."""
    keys: Shape | None
    sources: list[str]
    version_tags: dict[str, int]
    settings: dict[str, Any]


@in_checkout
def init(caller: Caller, key: str | None = None, *, example: bool = False) -> None:
    """Make the folder a project, with an empty dataset or with the example's."""
    if key:
        caller.project.file(key)  # It refuses a bad key before anything is written.
    if example:
        scaffold.copy_example(caller.project)
    scaffold.lay_out(caller.project) if caller.server else scaffold.init(caller.project)
    if key and scaffold.new_dataset(caller.project, key) and caller.server:
        with suppress(ConflictError):  # The server has it already.
            create(caller, key)


@in_checkout
def preview(caller: Caller, source: dict[str, Any], settings: dict[str, Any] | None = None) -> Preview:
    return Preview(caller.project, source, settings)


@operation("member", "create a dataset", writes=True, edits_settings=True)
def create(caller: Caller, key: str) -> None:
    """Make a dataset with no sources."""
    if not scaffold.new_dataset(caller.project, key):
        raise ConflictError(f"There is a dataset `{key}` already. Choose another key.")


@operation("member", "create a dataset", writes=True)
def create_named(caller: Caller, about: Mapping[str, Any], holdout: int = 0) -> str:
    """`about` has the `name`, `description` and `tags`. Returns the key, which is made from the name."""
    project = caller.project
    key = scaffold.free_key(project, about["name"])
    if holdout:
        caller.actor.require("admin", "set the holdout share")
    file = DatasetFile(project.file(key))
    file.put({**about, "holdout": holdout})
    project.draft(key, file.settings())
    file.save()
    if holdout:
        set_share(replace(caller, project=project.reopened()), key, holdout, confirmed=True)
    return key


@operation("member", "change a dataset's settings", writes=True, edits_settings=True)
def set_about(caller: Caller, key: str, name: str, description: str, tags: Sequence[str]) -> None:
    """The file keeps its comments."""
    project = caller.project
    dataset, file = project.dataset(key), DatasetFile(project.file(key))
    given = {"name": renaming.checked(name), "description": description, "tags": list(tags)}
    present = {"name": dataset.name, "description": dataset.settings.description, "tags": list(dataset.settings.tags)}
    changed = {field: value for field, value in given.items() if value != present[field]}
    if changed:
        if "name" in changed:
            renaming.require_free(dataset, name.strip())
        file.put(changed)
        file.save()


@operation("member", "change a dataset's settings", writes=True, edits_settings=True)
def improve_split(caller: Caller, key: str, option: str) -> Report:
    """Turn on `stratify` by label, `group_by` near-duplicates, `paraphrases`, or `stable`, and tell what that does."""
    split, file = caller.project.dataset(key).settings.split, DatasetFile(caller.project.file(key))
    values = {
        "stratify": "label",
        "group_by": list(dict.fromkeys([*split.group_by, "near_duplicates"])),
        "paraphrases": list(dict.fromkeys([*split.group_by, "paraphrases"])),
        "stable": True,
    }
    if option not in values:
        raise SettingsError(f"There is no such option. Choose one of {words.listing(values)}.")
    file.data["split"] = file.data.get("split") or {}
    file.data["split"]["group_by" if option == "paraphrases" else option] = values[option]
    before, after = cut(caller.snapshot(key)), cut(Snapshot(caller.project.draft(key, file.settings())))
    moved = after.sets.join(before.sets, on=["id", "set"], how="anti").height
    if not (moved or after.waiting or option == "stable"):
        raise ConflictError(
            "That would move no case, so nothing was saved. Pinned cases and the holdout never move, and a cluster "
            "that is too large for any set is split like other cases."
        )
    file.save()
    notices = [f"{words.count(moved, 'case has', 'cases have')} moved to another set."] if moved else []
    return Report(warnings=after.notices, notices=notices)


@operation()
def keys(caller: Caller) -> list[str]:
    """The keys of the datasets."""
    caller.project.require()
    return sorted(caller.project.files())


@operation()
def summary_of(caller: Caller, key: str) -> Summary:
    snapshot = caller.snapshot(key)
    index, ledger = snapshot.index, Ledger(caller.project.store)
    runs = ledger.runs(key)
    return Summary(
        version=snapshot.version,
        cases=index.height,
        holdout=int(index["holdout"].sum()),
        pending=index["lacks"].count(),
        share=snapshot.state.share,
        runs=summary.totals(snapshot.dataset, runs[:_NEWEST_RUNS], caller.actor) if runs else [],
        run_count=len(runs),
    )


@operation()
def entries(caller: Caller, tag: str | None = None, text: str = "") -> list[Entry]:
    """List the datasets by name.

    They must have exactly the `tag`, and the `text` in their name, key, description or tags.
    """

    def holds_text(entry: Entry) -> bool:
        return any(
            text.casefold() in part.casefold() for part in (entry.key, entry.name, entry.description, *entry.tags)
        )

    return [entry for entry in library.entries(caller.project) if tag in (None, *entry.tags) and holds_text(entry)]


@operation("owner", "run a server", needs_store=True)
def keep_in_memory(caller: Caller, most_bytes: int) -> None:
    """From now on this process keeps the tables that it reads, up to about so many bytes."""
    MEMORY.budget = most_bytes


@operation()
def describe(caller: Caller, key: str) -> DatasetFacts:
    """Show a dataset's counts, settings, looks and newest runs."""
    snapshot = caller.snapshot(key)
    dataset, ledger = snapshot.dataset, Ledger(caller.project.store)
    by_side = {side: snapshot.index.filter(holdout=side == "holdout") for side in ("dev", "holdout")}
    counted: dict[str, Any] = {"cases": snapshot.index.height, "version": snapshot.version}
    return DatasetFacts(
        **library.entry_of(caller.project, key).describe() | counted,
        hash=snapshot.history.hash_of(snapshot.version),
        holdout_share=snapshot.state.share,
        looks=ledger.looks(key).height,
        runs=summary.totals(dataset, ledger.runs(key)[:_NEWEST_RUNS], caller.actor),
        sides={side: {"cases": index.height, **Tally.of(index).counts} for side, index in by_side.items()},
        keys=snapshot.state.shape,
        # Only locations: a source's other settings, and its URL as written, may hold a secret.
        sources=[
            f"traces:{source.traces.store}" if isinstance(source, TraceSource) else source.location
            for source in dataset.settings.sources
        ],
        version_tags={tag.name: tag.version for tag in tags.named(dataset)},
        settings=dataset.settings.model_dump(mode="json", exclude={"name", "description", "tags", "sources"}),
    )


@operation("member", "rename a dataset", writes=True, edits_settings=True)
def rename(caller: Caller, key: str, name: str) -> str:
    return renaming.rename(caller.project.dataset(key), name)


@operation("admin", "set the holdout share", writes=True, edits_settings=True)
def set_share(caller: Caller, key: str, share: int, *, confirmed: bool) -> int:
    """Returns how many cases stay in dev."""

    def decide(history: History) -> Batch:
        settled = sides.settle_share(share, history, confirmed=confirmed)
        return Batch(no_changes(), msgspec.structs.replace(history.state, share=settled))

    dataset, file = caller.project.dataset(key), DatasetFile(caller.project.file(key))
    file.data["holdout"] = share
    Editor(dataset, caller.actor).commit(decide)
    file.save()
    return sides.staying_in_dev(dataset.log.read())


@operation("admin", "delete a dataset", edits_settings=True)
def delete(caller: Caller, key: str, *, force: bool = False, dry_run: bool = False) -> deleting.Deletion:
    """Delete a dataset for good, with its versions, evidence and exports."""
    entry = deleting.check(caller.project, key, force=force)
    return deleting.Deletion(entry, [] if dry_run else deleting.delete(caller.project, key, caller.actor.name))


@operation("admin", "query every case")
def sql(caller: Caller, query: str) -> Answer:
    """It sees the holdout, so it takes a role that no API key has."""
    return run_query(caller.project, query)


@operation("admin", "tidy the store", writes=True)
def upkeep(caller: Caller) -> tidying.Upkeep:
    return tidying.tidy(caller.project)
