"""What is done to a table now and then: the full check, the upgrade, a copy, and taking it as it is."""

from upath import UPath

from caseline.store import damage, files
from caseline.store.damage import Damage
from caseline.store.delta import commits, listing, replay, witness
from caseline.store.delta.commits import Commit
from caseline.store.delta.reading import REBUILD, View
from caseline.store.delta.table import LostRaceError, TableWriter
from caseline.store.delta.witness import DELETED, Mark
from caseline.store.layout import Home


def verify(table: TableWriter) -> View:
    """The table with all its damage. Every file is read, and no note is trusted."""
    view = table.inspect(full=True)
    named = {damage.path for damage in view.damages}
    view.damages += [damage for damage in _log_damages(table, view) if damage.path not in named]
    if view.commit and not view.damages:
        view.damages += _as_others_read_it(table, view.commit)
    return view


def seal(table: TableWriter, view: View) -> None:
    """Make the first commit with hashes, on a table of format 1."""
    if view.commit is None:
        return
    try:
        with table.racing(view):
            view.commit = replay.measured(table.path, view.commit)
    except replay.UnreadableError as error:
        damage.refuse([Damage(error.path, "cannot be read", "Restore it from a backup.")])
    sealed = table.commit(view, view.parts, "SEAL")
    if sealed.commit:
        table.write_checkpoint(sealed.commit)  # So that no reader needs the entries without checksums.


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
    commit = _newest_left(table, view)
    if commit is None and any(name.endswith(".parquet") for name in listing.names(table.path)):
        remedy = "Restore it from a backup. To give up the table's rows, delete its folder and accept again."
        damage.refuse([Damage(table.log, "has no commit left to go on from", remedy)])
    damage.refuse(table.parts.check(commit.parts, full=True) if commit else [])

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
    start = max(view.checkpoints, default=0)
    log_files = {table.checkpoint(start): start} if view.checkpoints else {}
    log_files |= {table.entry(number): number for number in sorted(view.entries) if number >= start}
    for path, number in log_files.items():
        data = path.read_bytes()
        if view.commit and _is_sealed(view.commit, number) and not commits.checksum(data):
            damage.refuse([_changed(path, data)])
        files.write(copied.log / path.name, data, durable=True)


def _log_damages(table: TableWriter, view: View) -> list[Damage]:
    if view.commit is None:
        return []
    log_files = {table.entry(number): number for number in range(min(view.entries, default=0), view.number)}
    log_files |= {table.checkpoint(number): number for number in view.checkpoints}
    damages = []
    for path, number in log_files.items():
        if not _is_sealed(view.commit, number):
            continue
        try:
            data = path.read_bytes()
        except FileNotFoundError:
            if _is_in_use(table, number):
                damages.append(Damage(path, "is missing", REBUILD))
            continue
        if not commits.checksum(data) or (path.suffix == ".json" and commits.read(data).number != number):
            damages.append(_changed(path, data))
    return damages


def _is_in_use(table: TableWriter, number: int) -> bool:
    """Upkeep drops old entries from the first on, so one that it dropped has none before it."""
    return any(name.endswith(".json") and name < table.entry(number).name for name in listing.names(table.log))


def _is_sealed(commit: Commit, number: int) -> bool:
    return commit.sealed_from is not None and number >= commit.sealed_from


def _changed(path: UPath, data: bytes) -> Damage:
    return Damage(path, "has changed since it was written" if data else "is empty", REBUILD)


def _as_others_read_it(table: TableWriter, commit: Commit) -> list[Damage]:
    try:
        outline = replay.outline(table.path, commit.number)
        if commit.sealed_from is None:
            replay.measured(table.path, outline)
    except replay.UnreadableError as error:
        return [
            Damage(error.path, "cannot be read", REBUILD if error.path == table.log else "Restore it from a backup.")
        ]
    if {part.name for part in outline.parts} != {part.name for part in commit.parts}:
        return [Damage(table.log, "gives other readers of Delta other files than its newest entry names", REBUILD)]
    return []


def _newest_left(table: TableWriter, view: View) -> Commit | None:
    for number in sorted(view.entries, reverse=True):
        data = table.entry(number).read_bytes()
        if commits.checksum(data) and commits.read(data).number == number:
            return commits.read(data)
        if commits.is_plain_delta(data):
            try:
                commit = replay.measured(table.path, replay.outline(table.path, number))
            except (replay.UnreadableError, FileNotFoundError):
                return None
            return commit if table.is_numbered(commit) else None
    return None


def _write_log_anew(table: TableWriter, view: View, commit: Commit) -> None:
    """One entry and its checkpoint take the place of the log. If this is interrupted, it can be run again."""
    number = view.number + 1
    renewed = Commit(commit.table, number, commit.columns, commit.parts, sealed_from=number)
    data = commits.entry(renewed, None, "RESTORE")
    if files.create_once(table.entry(number), data) != data:
        raise LostRaceError
    table.write_checkpoint(renewed)
    for old in sorted(view.entries):
        listing.delete(table.entry(old))
    for old in view.checkpoints:
        listing.delete(table.checkpoint(old))
    table.record_latest_commit(table.open())
