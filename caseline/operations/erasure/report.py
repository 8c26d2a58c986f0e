"""What an erasure did or would do, and what is beyond its reach."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from caseline.core.base import cells, words
from caseline.core.settings.sources import LibrarySource
from caseline.datasets import outputs
from caseline.ingest.sources import staged
from caseline.operations.erasure import spelling, stored
from caseline.operations.erasure.finding import Cases, Library, StoredCases
from caseline.store import images

_ALWAYS = (
    "Backups, copies of exports, review workbooks and the eval tools' own results are beyond Caseline's reach, "
    "and so is a disk's free space."
)
_IN_A_BUCKET = (
    "If the bucket keeps object versions, expire the old ones. "
    "Each other checkout clears its own exports and Dagster records at its next write."
)


@dataclass(frozen=True)
class Erasure:
    """The cases that were erased or, in a dry run, that would be."""

    dataset: str
    ids: tuple[str, ...]
    copies: dict[str, tuple[str, ...]]
    """The ids of their copies, by dataset."""
    beyond_reach: tuple[str, ...]
    """A sentence for each place that may still hold the text, such as a source."""
    dry_run: bool
    files: tuple[str, ...] = ()
    """The uploads that Caseline kept and that held the text, whether or not a case did."""

    @property
    def subject(self) -> str:
        """Such as "2 cases of `support`, and 1 copy in `regressions`"."""
        own = f"{words.count(len(self.ids), 'case')} of `{self.dataset}`"
        copies = [f"{words.count(len(ids), 'copy', 'copies')} in `{key}`" for key, ids in self.copies.items()]
        if self.files and not self.ids:
            return f"the text in {words.count(len(self.files), 'kept upload')}"
        return f"{own}, and {words.listing(copies)}" if copies else own


def beyond_reach(library: Library, key: str, cases: Cases, text: str | None) -> list[str]:
    """It must be asked before the erasure, which takes away where a case came from."""
    project, lines = library.project, []
    for concerned, ids in cases.items():
        stored_cases = library.of(concerned)
        lines += [*_sources(stored_cases, ids), *_twins(stored_cases, ids)]
        workbooks = map(project.show, outputs.remembered(project, concerned, "workbook"))
        lines += [f"The workbook {path} may hold the cases. Delete it once it is applied." for path in workbooks]
    for origin, ids in library.origins(key, cases.get(key, set())).items():
        living = sorted(ids - cases.get(origin, set()) - set(library.of(origin).snapshot.erased.ids))
        if living:
            lines.append(f"`{origin}` has what the cases were copied from: {words.listing(living)}. Erase that too.")
    lines += _shared_images(library, cases)
    if text:
        lines += _text_elsewhere(library, cases, text)
    lines += [f"`{other}` was not searched for copies. {problem}" for other, problem in library.unreadable.items()]
    return list(dict.fromkeys([*lines, _ALWAYS, *([_IN_A_BUCKET] if project.store.shared else [])]))


def _sources(stored_cases: StoredCases, ids: set[str]) -> Iterator[str]:
    history, key = stored_cases.snapshot.history.without_erasures(), stored_cases.dataset.key
    last = history.latest(["owner", "listed", "source", "trace_id"], ids=list(ids))
    datasets = {source.place for source in stored_cases.dataset.settings.tables if isinstance(source, LibrarySource)}
    for owner, number in last.filter("listed")["owner"].value_counts().sort("owner").rows():
        source = history.state.sources.get(owner)
        if (
            source
            and source.location not in datasets
            and not staged.is_uploaded(key, source.location.partition(" (")[0])
        ):
            yield (
                f"The source {source.location} still has {words.count(number, 'of the cases', 'of the cases')}. "
                f"`{key}` will not load {'it' if number == 1 else 'them'} again, but change the source too."
            )
    traced = last.with_columns(store=cells.decode(pl.lit(cells.member(last["source"], "store")))).drop_nulls("store")
    for (store,), cases in traced.sort("store", "trace_id").group_by("store", maintain_order=True):
        yield (
            f"The trace store `{store}` still has {words.listing(cases['trace_id'].unique(maintain_order=True))}. "
            f"`{key}` will not take {'it' if cases.height == 1 else 'them'} again, but delete there too."
        )
    if waiting := sorted((ids & stored_cases.traced) - set(last["id"])):
        yield f"A trace store of `{key}` still has the traces of {words.listing(waiting)}. Delete them there too."


def _twins(stored_cases: StoredCases, ids: set[str]) -> Iterator[str]:
    others = stored_cases.rows.filter(~pl.col("id").is_in([*ids, *stored_cases.snapshot.erased.ids]))
    twins = others.join(stored_cases.rows_of(ids), on="twin", how="semi")["id"].unique().sort()
    if len(twins):
        counted = words.count(len(twins), "other case", "other cases")
        yield f"In `{stored_cases.dataset.key}`, the same input stays in {counted}: {words.listing(twins)}."


def _shared_images(library: Library, cases: Cases) -> Iterator[str]:
    going: set[str] = set()
    for key, ids in cases.items():
        stored_cases = library.of(key)
        going |= images.mentioned(stored_cases.snapshot.fetch(stored_cases.rows_of(ids), ["input"])["input"])
    if not going:
        return
    for key, stored_cases in library.stored_cases.items():
        if shared := going & stored.images_of(stored_cases.dataset.folder, but=cases.get(key, ())):
            yield f"Other cases of `{key}` have the same image, so it stays: {words.listing(sorted(shared), 5)}."


def _text_elsewhere(library: Library, cases: Cases, text: str) -> Iterator[str]:
    project = library.project
    for key, stored_cases in library.stored_cases.items():
        if others := sorted(stored_cases.holding(text) - cases.get(key, set())):
            yield f"Other cases of `{key}` hold the text too: {words.listing(others)}."
        if any(spelling.holds(case_id, text) for case_id in cases.get(key, ())):
            yield f"The text is in the id of a case of `{key}`, and ids stay in the history."
    for path in project.files().values():
        if spelling.holds(path.read_text("utf-8", "replace"), text):
            yield f"{project.show(path)} holds the text. Tags and manifests keep the definitions of its slices."
