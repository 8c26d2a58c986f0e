"""Each file of a store is deleted, emptied, truncated and flipped in turn.

A new kind of file passes only if `verify` notices harm to it, or if it is named below and no answer depends on it.
"""

import re
import shutil

import pytest

from caseline import ConflictError, DamagedStoreError
from caseline.store import layout
from tests import toy_model
from tests.ingest.traces.making import append, otlp, source
from tests.operations.integrity.sample import HARMS, Sample, forget_what_was_read, replace

REBUILT = re.compile(r"datasets/\w+/(steps|typed|splits|uploads|superseded)/|witnesses/")
"""What is built again, or only spares work."""
NOT_IN_A_NEW_STORE = {"erasures", "new_twins", "erased_evidence", "unfinished_backup", "project"}
WITH_A_SETTING = {"embeddings", "secret"}
"""These have a test of their own."""


def names_in(sample):
    return sorted(path.relative_to(sample.store).as_posix() for path in sample.store.rglob("*") if path.is_file())


def is_spent(sample, name):
    """A table's file that compaction or a checkpoint has replaced. Upkeep deletes it after a while."""
    from deltalake import DeltaTable

    path = sample.store / name
    if path.parent.name == "_delta_log":
        return path.name < max((file.name[:20] for file in path.parent.glob("*.checkpoint.parquet")), default="")
    is_part = (path.parent / "_delta_log").exists()
    return is_part and not any(uri.endswith(path.name) for uri in DeltaTable(path.parent).file_uris())


def faults(whole, folder, trials, reads_every=1):
    """What goes wrong when each named file gets each named harm. All are verified, and every so many also read."""
    sample = whole.copy_to(folder)
    expected = sample.answers()
    assert not [answer for answer in expected.values() if isinstance(answer, Exception)]
    assert sample.verify().ok
    is_as_copied = False
    for number, (name, harm) in enumerate(trials):
        content = (whole.store / name).read_bytes()
        if HARMS[harm](content) == content:
            continue
        if not is_as_copied:
            shutil.rmtree(folder)
            whole.copy_to(folder)
        replace(sample.store / name, HARMS[harm](content))
        forget_what_was_read()
        found = sample.verify().harms
        # A checkpoint has no checksum, as anyone may write it again. It is whole if deltalake reads the same from it.
        is_spare = "checkpoint" in name and (harm == "deleted" or (harm == "flipped" and not found))
        is_needed = not (REBUILT.match(name) or is_spent(whole, name) or is_spare)
        if is_needed and not any(name in str(each) and not each.rebuildable for each in found):
            yield f"{name} {harm}: verify found {found}"
        is_as_copied = number % reads_every != 0
        if is_as_copied:
            replace(sample.store / name, content)
            continue
        for question, answer in sample.answers().items():
            is_refusal = isinstance(answer, DamagedStoreError | ConflictError) and name.split("/")[-1] in str(answer)
            if answer != expected[question] and not (is_needed and is_refusal):
                yield f"{name} {harm}: {question} gave {str(answer)[:300]}"


def kind_of(name):
    """Its folder and suffix."""
    folder, _, file = name.rpartition("/")
    return "witnesses" if folder.startswith("witnesses") else (folder, file.rpartition(".")[2] if "." in file else "")


def test_the_sample_has_every_place_of_the_layout(whole):
    store = whole.project.store
    for folder in (store, store.folder("d")):
        declared = {name for kind in type(folder).__mro__ for name, v in vars(kind).items() if type(v) is layout._Child}
        assert {name for name in declared if not getattr(folder, name).exists()} <= NOT_IN_A_NEW_STORE | WITH_A_SETTING


@pytest.mark.parametrize(
    "reads_every", [pytest.param(len(HARMS), marks=pytest.mark.integration), pytest.param(1, marks=pytest.mark.soak)]
)
@pytest.mark.parametrize("harm", HARMS)
def test_every_harm_to_every_file(whole, tmp_path, harm, reads_every):
    """Each harm starts at another file, so in the shorter form each file is still read with one of them."""
    names, start = names_in(whole), list(HARMS).index(harm)
    trials = [(name, harm) for name in (*names[start:], *names[:start])]
    assert list(faults(whole, tmp_path / "copy", trials, reads_every)) == []


@pytest.mark.integration
def test_the_journal_of_erasures_is_guarded(whole, tmp_path):
    erased = whole.copy_to(tmp_path / "erased")
    erased.data.erase("r2")
    erased.build()
    [entry] = [name for name in names_in(erased) if name.startswith("erasures/") and name.endswith(".json")]
    assert list(faults(erased, tmp_path / "copy", [(entry, harm) for harm in HARMS])) == []


@pytest.mark.integration
def test_the_vectors_and_the_key_of_pseudonyms_are_guarded(whole, tmp_path, monkeypatch):
    more = whole.copy_to(tmp_path / "more")
    toy_model.install(more, monkeypatch)
    append(more, otlp(2, **{"session.id": "ann@example.com"}))
    more.configure("e", sources=[source(redact=True)], embeddings="model", exports=[])
    more.load("e")
    more.build("e")
    names = {kind_of(name): name for name in names_in(more) if re.match("datasets/e/(embeddings/|seeds/pseud)", name)}
    assert len(names) == 3
    for name in names.values():
        content = (more.store / name).read_bytes()
        for harm in HARMS.values():
            replace(more.store / name, harm(content))
            forget_what_was_read()
            assert any(name in str(found) for found in more.verify().harms)
        replace(more.store / name, content)


@pytest.mark.integration
def test_the_files_of_format_1_are_guarded_from_the_upgrade_on(tmp_path):
    upgraded = Sample(tmp_path / "upgraded").upgrade_from_format_1()
    old = re.compile(r"evidence/|keys/|datasets/(chats/new_twins|d/(tag|seeds|selections))")
    names = {kind_of(name): name for name in names_in(upgraded) if old.match(name)}.values()
    assert {"datasets/chats/new_twins.parquet", "datasets/d/tags/first.sets"} <= set(names)
    trials = [(name, harm) for name in names for harm in ("deleted", "flipped")]
    assert list(faults(upgraded, tmp_path / "copy", trials, 3)) == []
