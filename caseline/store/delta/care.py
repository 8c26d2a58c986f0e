"""What is done to a table now and then: the full check, the upgrade, a copy, and taking it as it is."""

import uuid

from upath import UPath

from caseline.store import damage, files
from caseline.store.damage import Damage
from caseline.store.delta import commits, engine, listing, log_files, witness
from caseline.store.delta.commits import Commit
from caseline.store.delta.parts import UnreadablePartError
from caseline.store.delta.reading import View
from caseline.store.delta.table import LostRaceError, TableWriter
from caseline.store.delta.witness import DELETED, Mark
from caseline.store.layout import Home


def verify(table: TableWriter) -> View:
    """The table with all its damage. Every file is read, and no note is trusted."""
    view = table.inspect(full=True)
    named = {damage.path for damage in view.damages}
    view.damages += [damage for damage in log_files.damages(table, view) if damage.path not in named]
    if view.commit and not view.damages:
        view.damages += log_files.as_others_read_them(table, view)
        if view.damages and table.listed().checkpoints != view.checkpoints:
            raise LostRaceError
    if view.commit and view.commit.sealed_from is None and not view.damages:
        try:
            with table.racing(view):
                table.unsealed.measured(view.commit)
        except UnreadablePartError as error:
            view.damages.append(error.damage)
    return view


def upgrade(table: TableWriter, view: View) -> None:
    """Give a table of format 1 or 2 a seal with the tally of its rows, and keep statistics out of its log."""
    if view.commit is None:
        return
    with table.racing(view):
        view.commit = table.unsealed.measured(view.commit)
    view = table.fence(table.commit(view, view.parts))
    table.write_checkpoint(view)  # So that no reader needs the entries without seals.


def copy(table: TableWriter, destination: UPath) -> None:
    """Copy the parts in use, the log from its last checkpoint on, and the witness. Each file is checked on its way."""
    view = table.open()
    is_in_store = destination.as_posix().endswith(f"/{table.name}")
    root = destination.parents[table.name.count("/")] if is_in_store else destination.parent
    copied = TableWriter(destination, Home(root, notes=lambda: None))
    files.remove(destination)
    with table.racing(view):
        for part in view.parts:
            files.write(destination / part.name, table.parts.content(part), durable=True)
        _copy_log(table, view, copied)
    if is_in_store:
        files.remove(copied.in_store.folder)
        deletions = [mark for mark in view.in_store if mark.checksum == DELETED]
        for mark in [*deletions, view.mark] if view.mark else deletions:
            files.write(copied.in_store.folder / mark.name, b"", durable=True)


def accept(table: TableWriter) -> bool:
    """Make the newest commit that is left the table's present, if its parts are whole. False if it was sound."""
    view = verify(table)
    if not view.damages:
        return False
    if view.is_torn:
        table.drop_torn_entry(view)
    commit = _newest_left(table, view)
    if commit and commit.tally is None and not table.unsealed.is_numbered(commit):
        damage.refuse(view.damages)
    if commit is None and any(name.endswith(".parquet") for name in listing.names(table.path)):
        remedy = "Restore it from a backup. To give up the table's rows, delete its folder and accept again."
        damage.refuse([Damage(table.log, "has no commit left to go on from", remedy)])
    damage.refuse(table.parts.check([part for part in commit.parts if part.sha256], full=True) if commit else [])

    table.in_store.drop([mark for mark in view.in_store if mark.checksum != DELETED])
    if table.in_checkout:
        table.in_checkout.drop(view.in_checkout)
    view = verify(table)
    if commit is None:
        files.remove(table.log)
    elif view.damages:
        _write_log_anew(table, view, commit)
    else:
        table.record_latest_commit(view)
    return True


def retire(table: TableWriter) -> None:
    """Put on record that the table is about to be deleted on purpose."""
    view = table.inspect()
    marks = [*view.expected, *([view.mark] if view.mark else [])]
    for mark in witness.standing(sorted(marks), []):
        files.write(table.in_store.folder / Mark(mark.number, mark.table, DELETED).name, b"", durable=True)
    table.in_store.drop([mark for mark in view.in_store if mark.checksum != DELETED])
    if table.in_checkout:
        files.remove(table.in_checkout.folder)


def _copy_log(table: TableWriter, view: View, copied: TableWriter) -> None:
    checkpoint = max(view.checkpoints, default=0)
    start = min(checkpoint, view.mark.number) if view.mark else checkpoint
    damage.refuse(log_files.damages(table, view, start=start))
    names = [*view.checkpoints.get(checkpoint, ()), *log_files.sidecars(table)]
    names += [table.entry(number).name for number in sorted(view.entries) if number >= start]
    for name in names:
        files.write(copied.log / name, (table.log / name).read_bytes(), durable=True)


def _newest_left(table: TableWriter, view: View) -> Commit | None:
    """The table at its newest entry that is whole, whoever wrote it."""
    if view.commit:
        return view.commit
    for number in sorted({*view.entries, *view.checkpoints}, reverse=True):
        data = files.read_if_there(table.entry(number)) or b""
        commit = commits.read(data)
        if commit and commit.number == number:
            return commit
        if commits.is_plain_delta(data) or number in view.checkpoints:
            return _as_delta_has_it(table, view, number)
    return None


def _as_delta_has_it(table: TableWriter, view: View, number: int) -> Commit:
    """Rows that are lost or unnumbered cannot be accepted, so then the damage stands."""
    try:
        handle = engine.Handle(table.path, number)
        commit, facts = table.unsealed.measured(handle.outline()), handle.facts()
        is_usable = table.unsealed.is_numbered(commit) and not handle.hides_rows()
    except (engine.UnreadableError, UnreadablePartError, FileNotFoundError):
        is_usable = False
    if not is_usable:
        damage.refuse(view.damages)
    return Commit(facts.table if facts else commit.table, number, commit.columns, commit.parts, None)


def _write_log_anew(table: TableWriter, view: View, commit: Commit) -> None:
    """One entry and its checkpoint take the place of the log. If this is interrupted, it can be run again."""
    number = view.number + 1
    parts = table.unsealed.measured(commit).parts
    renewed = Commit(commit.table, number, commit.columns, parts, sealed_from=number, nonce=uuid.uuid4().hex)
    entry, checkpoint = engine.fresh_start(renewed)
    if files.create_once(table.entry(number), entry) != entry:
        raise LostRaceError
    files.write(table.checkpoint(number), checkpoint, durable=True)
    listing.delete(table.log / log_files.POINTER)
    for old in sorted(view.entries):
        listing.delete(table.entry(old))
    log_files.drop_checkpoints(table, view, before=number)
    table.record_latest_commit(table.open())
