"""Finds the cases to erase, in any version, and their copies in the project's other datasets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from caseline.core.base import cells
from caseline.core.base.errors import NoSuchCaseError, SettingsError, StorageError
from caseline.core.base.failures import storage_errors
from caseline.core.settings.dataset import DatasetSettings
from caseline.datasets import filters
from caseline.datasets.context import DatasetContext, ProjectContext
from caseline.datasets.side_groups import session_values
from caseline.datasets.snapshot import Snapshot
from caseline.evals.trials import TrialLog
from caseline.ingest.traces.inbox import Inbox
from caseline.operations.erasure import raw_files, spelling
from caseline.store import evidence, journal
from caseline.store.audits import AuditLog
from caseline.store.history import SOURCE_DIGEST
from caseline.store.votes import Votes

Cases = dict[str, set[str]]
"""Case ids, by the key of their dataset."""


def dataset_of(project: ProjectContext, key: str) -> DatasetContext:
    """Its data can be erased even while its file is missing or broken."""
    return project.datasets.get(key) or DatasetContext(project, key, DatasetSettings())


class StoredCases:
    """Everything that one dataset holds of its cases, present or past."""

    def __init__(self, dataset: DatasetContext) -> None:
        self.dataset = dataset
        self.snapshot = Snapshot(dataset)
        self._rows = self.snapshot.history.without_erasures().rows.filter(pl.col("id").is_not_null())
        self._inbox = Inbox(dataset.folder).scan().filter(pl.col("id").is_not_null())

    @cached_property
    def rows(self) -> pl.DataFrame:
        """Each row of the log without its content, with the `origin_dataset` and `origin_id` of a copy."""
        rows = self._rows.select("seq", "id", "twin", "digest", SOURCE_DIGEST, "time", "source").collect()
        source = rows.select(pl.when(pl.col("source").str.contains('"case_id"', literal=True)).then("source"))
        links = {"origin_dataset": "dataset", "origin_id": "case_id"}
        linked = {name: cells.decode(pl.lit(cells.member(source.to_series(), key))) for name, key in links.items()}
        return rows.with_columns(**linked).drop("source")

    @cached_property
    def traced(self) -> set[str]:
        """The ids in the inbox, some of which may be no cases yet."""
        return set(self._inbox.select("id").collect()["id"])

    def named(self, ids: Sequence[str]) -> set[str]:
        unknown = set(ids) - self.traced - set(self.rows.filter(pl.col("id").is_in(ids))["id"])
        if unknown:
            raise NoSuchCaseError(self.dataset.key, min(unknown))
        return set(ids)

    def meeting(self, where: Sequence[str]) -> set[str]:
        """The cases that met the conditions in any version."""
        rows = self.living_rows()
        filters.require_keys(self.snapshot, rows, where)
        return set(filters.meeting(self.snapshot, rows, where)["id"])

    def living_rows(self) -> pl.DataFrame:
        return self.rows.select("seq", "id").filter(~pl.col("id").is_in(self.snapshot.erased.ids.implode()))

    def holding(self, text: str) -> set[str]:
        """The cases with a text in any version, in a note, a vote, their evidence or an answer to them."""
        in_json = spelling.in_json(("id", *filters.SEARCHED, "base", "prompt"), text)
        logged = self._rows.filter(in_json | spelling.in_text(["note", "release", "trace_id"], text))
        waiting = self._inbox.filter(
            spelling.in_json(["chat", "metadata", "prompt"], text) | spelling.in_text(["text"], text)
        )
        trials = TrialLog(self.dataset.folder).scan().filter(spelling.in_json(["answer", "predicted"], text))
        votes = (
            Votes(self.dataset.folder)
            .scan()
            .filter(spelling.in_json(["answer", "grading"], text) | spelling.in_text(["comment"], text))
        )
        named = [logged.select("id"), waiting.select("id"), trials.select(id="case_id"), votes.select("id")]
        audited = AuditLog(self.dataset.folder).scan().filter(spelling.in_text(["comment"], text))
        ids = pl.concat([*named, audited.select("id")]).collect()["id"]
        return ({*ids} | self._in_evidence(text)) - set(self.snapshot.erased.ids)

    def from_rows_with(self, text: str) -> set[str]:
        """The cases whose row in a file has a text, as in a column that is skipped."""
        logged = self._rows.select("id", "source", given=pl.coalesce(SOURCE_DIGEST, "digest")).collect()
        logged = logged.with_columns(loaded_from=cells.member(logged["source"], "row").cast(pl.Int64, strict=False))
        ids: set[str] = set()
        for rows in raw_files.rows_with(self.dataset, text):
            ids |= set(rows.join(logged, on="id", how="semi")["id"])
            alike = rows.filter(pl.col("id").is_null()).select("row", given="digest").join(logged, on="given")
            # Several people may have written the same. Then the row's number tells whose case it is, if it can.
            is_its_row = (pl.col("row") == pl.col("loaded_from")).fill_null(False)
            ids |= set(alike.filter(is_its_row | ~is_its_row.any().over("row"))["id"])
        return ids - set(self.snapshot.erased.ids)

    def later_turns(self, ids: set[str]) -> set[str]:
        """The traced cases whose chat repeats what one of these said earlier in the same session."""
        if self.traced.isdisjoint(ids):
            return set()
        turns = self._inbox.select("id", "text", "chat", "metadata").collect()
        turns = turns.with_columns(
            session=session_values(turns["metadata"]), time=cells.member(turns["metadata"], "time")
        ).drop_nulls("session")
        erased = turns.filter(pl.col("id").is_in(list(ids)), pl.col("text") != "").select("session", "text", "time")
        later = turns.drop_nulls("chat").select("id", "session", "chat", its_time="time").join(erased, on="session")
        later = later.filter((pl.col("its_time") >= pl.col("time")).fill_null(True))
        return {id_ for id_, chat, text in later.select("id", "chat", "text").rows() if _was_said(text, chat)}

    def _in_evidence(self, text: str) -> set[str]:
        refs = pl.concat(rows.select("id", "evidence") for rows in (self._rows, self._inbox))
        refs_found = refs.drop_nulls().unique().collect()
        stored = refs_found.select("id").hstack(evidence.get(self.dataset.project.store, refs_found["evidence"]))
        return set(
            stored.filter(spelling.in_text(["evidence"], text) | spelling.in_json(["evidence_parts"], text))["id"]
        )

    def target(self, ids: set[str]) -> journal.Target:
        history = self.snapshot.history
        twins = dict(self.rows_of(ids).sort("seq").select("id", "twin").drop_nulls().rows())
        return journal.Target(tuple(sorted(ids)), history.created_at if history.seq else None, twins)

    def rows_of(self, ids: set[str]) -> pl.DataFrame:
        return self.rows.filter(pl.col("id").is_in(list(ids)))

    def copied_from(self, origin: "StoredCases", ids: set[str]) -> set[str]:
        """A link that is older than the origin's log is to an earlier dataset with its key."""
        if not origin.rows.height:
            return set()
        is_link = (pl.col("origin_dataset") == origin.dataset.key) & pl.col("origin_id").is_in(list(ids))
        return set(self.rows.filter(is_link, pl.col("time") >= origin.rows["time"].min())["id"])

    def equal_to(self, other: "StoredCases", ids: set[str]) -> set[str]:
        """The cases with the same content, or the same id and input, or of the same trace."""
        theirs = other.rows_of(ids)
        digests = pl.concat([theirs["digest"], theirs[SOURCE_DIGEST]]).drop_nulls().implode()
        same_content = self.rows.filter(pl.col("digest").is_in(digests) | pl.col(SOURCE_DIGEST).is_in(digests))
        same_case = self.rows.join(theirs, on=["id", "twin"], how="semi")
        return {*same_content["id"], *same_case["id"]} | (self.traced & other.traced & ids)


@dataclass
class Library:
    """What is stored of every dataset that can be read."""

    project: ProjectContext
    unreadable: dict[str, str] = field(default_factory=dict)
    """What is wrong with each of the others."""

    @cached_property
    def stored_cases(self) -> dict[str, StoredCases]:
        by_key = {}
        for key in self.project.store.dataset_keys():
            try:
                with storage_errors():
                    stored_cases = StoredCases(dataset_of(self.project, key))
                    stored_cases.rows, stored_cases.traced  # noqa: B018 - a damaged table must fail here, and not later.
                by_key[key] = stored_cases
            except StorageError as error:
                self.unreadable[key] = str(error)
        return by_key

    def of(self, key: str) -> StoredCases:
        return self.stored_cases.get(key) or StoredCases(dataset_of(self.project, key))

    def origins(self, key: str, ids: set[str]) -> Cases:
        """The cases that these were copied from, and those that they were copied from."""
        origins: Cases = {}
        waiting = [(key, ids)]
        while waiting:
            key, ids = waiting.pop()
            links = self.of(key).rows_of(ids).select("origin_dataset", "origin_id").drop_nulls().unique()
            for (origin,), linked in links.group_by("origin_dataset"):
                new = set(linked["origin_id"]) - origins.get(origin, set())
                if new and origin in self.stored_cases:
                    origins.setdefault(origin, set()).update(new)
                    waiting.append((origin, new))
        return origins

    def with_copies(self, key: str, ids: set[str]) -> Cases:
        """The cases, and their copies. What they were copied from is a source, and stays."""
        own, origins = self.of(key), self.origins(key, ids)
        ids = ids | own.later_turns(ids)
        cases = {key: set(ids)}
        for other, stored_cases in self.stored_cases.items():
            if other != key:
                cases[other] = stored_cases.equal_to(own, ids) - origins.get(other, set())
        return self.with_linked(cases)

    def with_linked(self, start: Mapping[str, set[str]]) -> Cases:
        """The cases, and all that name one of them as their origin, however indirectly."""
        cases = {key: set(ids) for key, ids in start.items() if ids}
        waiting = list(cases)
        while waiting:
            origin = waiting.pop()
            for key, stored_cases in self.stored_cases.items():
                if new := stored_cases.copied_from(self.of(origin), cases[origin]) - cases.get(key, set()):
                    cases.setdefault(key, set()).update(new)
                    waiting.append(key)
        return cases


def _was_said(text: str, chat: str) -> bool:
    """Whether a user's message before the last one of a chat starts with a text, which may be a cut preview."""
    for message in cells.loads(chat)[:-1]:
        content = message.get("content") if message.get("role") == "user" else None
        said = "\n".join(part.get("text", "") for part in content) if isinstance(content, list) else content
        if said and said.strip().startswith(text.strip()):
            return True
    return False


def chosen(stored_cases: StoredCases, ids: Sequence[str], text: str | None, where: Sequence[str]) -> set[str]:
    """The named cases, or those that match both the text and the conditions."""
    if text is not None and spelling.is_blank(text):
        raise SettingsError("The text to erase is empty, and every case would match. Give a name or an address.")
    if bool(ids) == bool(text or where):
        raise SettingsError("Name the cases to erase either by their ids, or by a text or conditions.")
    if ids:
        return stored_cases.named(ids)
    matches = [stored_cases.holding(text) | stored_cases.from_rows_with(text)] if text else []
    return set.intersection(*matches, *([stored_cases.meeting(where)] if where else []))
