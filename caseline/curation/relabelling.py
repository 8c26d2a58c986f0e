"""Renames or merges labels: in the dataset's file, in its cases, and in what its sources are taken to have said."""

from collections.abc import Callable, Mapping, MutableSequence, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from caseline.core.base import cells, words
from caseline.core.base.errors import ConflictError, NotFoundError, SettingsError
from caseline.core.model import fingerprints
from caseline.core.model.shape import Shape
from caseline.core.settings.conditions import Condition
from caseline.core.settings.files import nearest
from caseline.curation.editor import Change, Editor
from caseline.datasets import attributes
from caseline.datasets.editing import DatasetFile
from caseline.datasets.snapshot import Snapshot
from caseline.ingest.rows import labels
from caseline.store.history import CASE, CONTENT, SOURCE_DIGEST, Batch, History, as_changes


def rename(editor: Editor, old: Sequence[str], new: str) -> Change:
    """The file is saved first. If the cases then stay behind, as after a crash, the same call finishes the work."""
    snapshot = Snapshot(editor.dataset)
    check(snapshot, old, new)
    renames = dict.fromkeys(old, new)
    _save_settings(snapshot, renames, new)
    what = f"Renamed the label {words.listing(old)} to {new}. {editor.note or ''}".strip()
    return replace(editor, note=what).commit(lambda history: _batch(history, renames))


def check(snapshot: Snapshot, old: Sequence[str], new: str) -> None:
    """Raises if the labels cannot be given that name."""
    settings, key = snapshot.dataset.settings, snapshot.dataset.key
    if not old or not all(isinstance(name, str) and name.strip() for name in (*old, new)):
        raise SettingsError("Name the label, and its new name, as texts that are not empty.")
    if new in old:
        raise SettingsError(f"`{new}` is both the old name and the new one.")
    if new in ("null", "~"):
        raise SettingsError(f"A settings file reads `{new}` as no value. Choose another name.")
    if settings.labels == "boolean" or snapshot.shape.choices:
        raise SettingsError(
            f"The answers of `{key}` are true and false, or the letters of options, and keep their names."
        )
    stored = attributes.values(snapshot, snapshot.index, "label").drop_nulls().unique()
    known = {*(settings.labels or ()), *(labels.text(item) for cell in stored for item in attributes.items(cell))}
    for name in old:
        if name not in known and settings.renamed_labels.get(name) != new:
            near = nearest(name, sorted(known)[: 10 * labels.MOST_CLASSES])
            hint = f" The nearest is `{words.shorten(near, 60)}`." if near else ""
            raise NotFoundError(f"`{key}` has no label `{words.shorten(name, 60)}`.{hint}")
    if new in settings.renamed_labels and settings.renamed_labels[new] not in old:
        raise ConflictError(
            f"`{new}` is the old name of `{settings.renamed_labels[new]}`, and sources may still use it so. Choose "
            f"another, or once they do not, take it out of `renamed_labels` in datasets/{key}.yaml."
        )


def _save_settings(snapshot: Snapshot, renames: Mapping[str, str], new: str) -> None:
    dataset = snapshot.dataset
    settings, file = dataset.settings, DatasetFile(dataset.project.file(dataset.key))
    declared = list(settings.labels or ())
    for place in reversed(range(len(declared))):
        is_first = place == min((n for n, name in enumerate(declared) if name in renames), default=None)
        if declared[place] in renames and is_first and new not in declared:
            file.data["labels"][place] = new
        elif declared[place] in renames:
            del file.data["labels"][place]
    earlier = {name: renames.get(present, present) for name, present in settings.renamed_labels.items()}
    wanted = {name: present for name, present in (earlier | dict(renames)).items() if name != present}
    if wanted != settings.renamed_labels:
        file.put({"renamed_labels": wanted})
    for name in settings.slices:
        _rename_in_slice(file.data["slices"][name], renames, {"label", snapshot.shape.output})
    file.save()


def _rename_in_slice(definition: Any, renames: Mapping[str, str], keys: set[str]) -> None:
    """A slice of an old label would be empty without a word."""

    def in_condition(text: Any) -> Any:
        condition = Condition.parse(str(text))
        if condition.key in keys and condition.operator in ("=", "!=") and condition.value in renames:
            return str(text).removesuffix(condition.value) + renames[condition.value]
        return text

    def as_value(value: Any) -> Any:
        return renames.get(words.setting(value), value)

    where = definition.get("where")
    places: list[tuple[Any, str, Callable[[Any], Any]]]
    if isinstance(where, Mapping):
        places = [(where, key, as_value) for key in keys if key in where]
    else:
        places = [(definition, "where", in_condition)] if where else []
    for holder, key, change in places:
        if isinstance(holder[key], MutableSequence):
            for place, item in enumerate(holder[key]):
                holder[key][place] = change(item)
        else:
            holder[key] = change(holder[key])


def _batch(history: History, renames: Mapping[str, str]) -> Batch:
    """What a source last gave is renamed too. So its next load finds no change, no manual edit and no conflict."""
    shape = history.state.shape or Shape()
    cases = history.latest(["expected", "base", "erased"]).filter(~pl.col("erased").fill_null(False))
    bases = [cells.loads(base) for base in cases["base"]]
    given = pl.Series([base and base["expected"] for base in bases], dtype=pl.String)
    expected, new_given = _renamed(cases["expected"], renames), _renamed(given, renames)
    is_changed, has_new_base = expected.ne_missing(cases["expected"]), new_given.ne_missing(given)
    places = (is_changed | has_new_base).arg_true()
    stored = history.fetch(cases.select("seq")[places], tuple(CASE))
    new = fingerprints.derive(stored.with_columns(expected=expected[places]), shape)
    sources = [
        dict.fromkeys(CONTENT) | bases[place] | {"expected": new_given[place]} if bases[place] else None
        for place in places
    ]
    said = pl.DataFrame([source or dict.fromkeys(CONTENT) for source in sources], dict.fromkeys(CONTENT, pl.String))
    had_base = pl.lit(stored["base"].is_not_null())
    digest = pl.when(had_base).then(said.select(fingerprints.digest()).to_series()).otherwise("digest")
    new = new.with_columns(pl.when(pl.col(SOURCE_DIGEST).is_not_null()).then(digest).alias(SOURCE_DIGEST))
    base = pl.Series([source and cells.dumps(source) for source in sources], dtype=pl.String)
    new = new.with_columns(base=pl.when(pl.col("digest") != pl.col(SOURCE_DIGEST)).then(base))
    # A removed case makes no version, and its content stays as the versions that have it show it.
    living = ~stored["removed"]
    change = pl.when(pl.lit(is_changed[places])).then(pl.lit("edit")).otherwise(pl.lit("base"))
    return Batch(as_changes(new, change).filter(living), history.state)


def _renamed(expected: pl.Series, renames: Mapping[str, str]) -> pl.Series:
    changed = {}
    for content in expected.drop_nulls().unique():
        [(key, cell)] = cells.split(content).items()
        new = labels.renamed_cell(cell, renames)
        if new != cell:
            changed[content] = cells.join({key: new})
    return expected.replace(changed) if changed else expected
