"""The store's one table of eval runs and looks at holdouts. It holds no content of any case."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, Literal

import msgspec
import polars as pl

from caseline.core.base import cells, words
from caseline.core.base.access import Actor
from caseline.core.base.errors import ConflictError
from caseline.core.model.scope import HIDDEN, WHOLE_SPLIT, Scope
from caseline.core.settings.grading import Policy
from caseline.store.damage import ACCEPT
from caseline.store.history import History
from caseline.store.inventory import DamagedFileError
from caseline.store.layout import DatasetFolder, StoreFolder
from caseline.store.log import TIME, Log, Schema

_ROW: Schema = {
    **dict.fromkeys(("event", "dataset", "run", "author"), pl.String),
    "time": TIME,
    "look": pl.Boolean,
    "facts": pl.String,
}
_UNTOLD = (
    "selection",
    "token",
    "log_created_at",
    "policy",
    "scope",
    "lost_repeats",
    "errors_by_case",
    "tool",
    "grader_options",
    "eval_key",
    "eval_time",
)


class RunRecord(msgspec.Struct, frozen=True, kw_only=True):
    """An eval run, as it was opened."""

    id: str
    dataset: str
    version: int
    split: str
    settings: dict[str, Any] | None
    """The settings that made the split."""
    cases: int
    holdout: bool
    name: str | None
    metrics: tuple[str, ...]
    author: str
    opened: datetime
    expires: datetime
    closed: datetime | None = None
    selection: str
    token: str | None
    log_created_at: str = msgspec.field(name="born")
    """Tells the change log that `version` belongs to from one that was built again."""
    policy: Policy = Policy()
    scope: Scope = WHOLE_SPLIT
    provider: str | None = None
    prompt: str | None = None
    errors: int = 0
    """The attempts that have no verdict."""
    errors_by_case: dict[str, int] = {}
    """How many of those each case has, by id. It may leave out a case that has no trial."""
    lost_repeats: int = 0
    """The errors on cases that have a trial too, in the runs of formats 1 and 2, which have no `errors_by_case`."""
    tool: str | None = None
    """The eval tool whose results were imported."""
    judges: tuple[str, ...] = ()
    """The models that graded it."""
    grader_options: dict[str, tuple[str, ...]] = {}
    """For each of the tool's graders, the hashes of the thresholds and options that it was applied with."""
    eval_key: str | None = None
    """The hash of the imported results, which is the same in each format that the tool saves them in."""
    eval_time: datetime | None = None
    """When the tool began, if its results say."""
    baseline: bool = False
    """Whether it is its dataset's baseline now. Like `closed`, this comes from later rows."""
    hash: str | None = None
    """The version's hash. Format 1 recorded none."""

    def agrees_with(self, history: History) -> bool:
        return history.created_at == self.log_created_at and history.has(self.version, self.hash)

    def is_same_eval(self, other: "RunRecord") -> bool:
        """Whether two records are of one run, or of the same results in two files."""
        if self.id == other.id:
            return True
        times = {self.eval_time, other.eval_time} - {None}
        return self.eval_key is not None and self.eval_key == other.eval_key and len(times) < 2

    def disagreement(self, folder: DatasetFolder) -> DamagedFileError:
        return DamagedFileError(
            folder.cases,
            f"has lost the version {self.version} that run `{self.id}` pinned",
            f"Restore a backup. To give up the run's cases, run {ACCEPT}.",
        )

    @property
    def state(self) -> Literal["open", "closed", "expired"]:
        if self.closed:
            return "closed"
        return "open" if datetime.now(UTC) < self.expires else "expired"

    def describe(self, actor: Actor | None = None) -> dict[str, Any]:
        """Which part of the holdout a run took is told only to an `actor` who is a person."""
        may_know = not self.holdout or self.scope.is_whole or (actor is not None and not actor.is_key)
        facts = msgspec.structs.asdict(self) | {"state": self.state} | (self.scope if may_know else HIDDEN).describe()
        facts["graders"] = self.policy.grade or (self.policy.default,)
        return {name: value for name, value in facts.items() if name not in _UNTOLD}


class Ledger(Log):
    """Runs and looks share a table, so that a run and the look that it costs commit together."""

    def __init__(self, store: StoreFolder) -> None:
        super().__init__(store.runs, _ROW, store)

    def runs(self, key: str | None = None) -> list[RunRecord]:
        """The runs of one dataset or of all, newest first."""
        rows = _unforgotten(self.scan())
        return _runs(rows if key is None else rows.filter(dataset=key))

    def looks(self, key: str) -> pl.DataFrame:
        """Each look at a dataset's holdout, newest first. An export's look has no run."""
        looks = _unforgotten(self.scan()).filter("look", dataset=key).sort("seq", descending=True)
        return looks.select("time", "author", "run").collect()

    def open(self, runs: Sequence[RunRecord], budget: int | None, store_content: Callable[[], None]) -> list[RunRecord]:
        """Enter runs of one dataset with their looks, all or none. If they are there already, return those.

        `store_content` is called once the runs cannot be refused, and before anyone can see them.
        """

        def decide(present: pl.LazyFrame) -> tuple[pl.DataFrame | None, list[RunRecord]]:
            stored = _runs(present)
            known = [next(filter(run.is_same_eval, stored), None) for run in runs]
            if all(known):
                return None, list(filter(None, known))
            new = [run for run, earlier in zip(runs, known, strict=True) if earlier is None]
            if looks := sum(run.holdout for run in new):
                _check_budget(runs[0].dataset, budget, present, looks)
            store_content()
            rows = (
                _row("open", run.dataset, run.author, run=run.id, look=run.holdout, facts=cells.dumps(run))
                for run in new
            )
            return pl.concat(rows), [earlier or run for run, earlier in zip(runs, known, strict=True)]

        return self.change(decide)

    def add_errors(self, run: RunRecord, errors: Mapping[str, str], actor: Actor) -> None:
        """Note attempts that have no verdict, from each one's id to its case's. One sent again counts once."""
        self.append(_row("errors", run.dataset, actor.name, run=run.id, facts=cells.dumps(errors)))

    def note_repeated_import(self, run: RunRecord, name: str, actor: Actor) -> None:
        """Note that the file of a run was imported again under a name, as when a failed eval leaves the last one."""
        self.append(_row("repeat", run.dataset, actor.name, run=run.id, facts=cells.dumps(name)))

    def is_followed_by_repeat(self, run: RunRecord) -> bool:
        """Whether old results were imported under the run's name after it."""
        opened = pl.col("seq").filter(event="open", run=run.id).max()
        later = self.scan().filter(pl.col("seq") > opened)
        return _count(later.filter(event="repeat", dataset=run.dataset, facts=cells.dumps(run.name))) > 0

    def mark_baseline(self, key: str, run_id: str | None, actor: Actor) -> None:
        self.append(_row("baseline", key, actor.name, run=run_id))

    def close(self, run: RunRecord, actor: Actor) -> None:
        self.append(_row("close", run.dataset, actor.name, run=run.id))

    def count_export(self, key: str, budget: int | None, actor: Actor) -> None:
        def decide(present: pl.LazyFrame) -> tuple[pl.DataFrame, None]:
            _check_budget(key, budget, present)
            return _row("export", key, actor.name, look=True), None

        self.change(decide)

    def forget(self, key: str) -> None:
        """A new dataset with the key of a deleted one has no runs and no looks."""
        self.change(lambda rows: (_row("forget", key, "") if _count(rows.filter(dataset=key)) else None, None))


def _check_budget(key: str, budget: int | None, rows: pl.LazyFrame, wanted: int = 1) -> None:
    if budget is None:
        return
    left = budget - _count(_unforgotten(rows).filter("look", dataset=key))
    remedy = f"An owner can raise `looks:` in datasets/{key}.yaml."
    if left <= 0:
        raise ConflictError(f"The holdout of `{key}` has had its {words.count(budget, 'look')}. {remedy}")
    if left < wanted:
        raise ConflictError(f"The holdout of `{key}` has {words.count(left, 'look')} left, for {wanted} runs. {remedy}")


def _unforgotten(rows: pl.LazyFrame) -> pl.LazyFrame:
    forgotten = pl.when(event="forget").then("seq").max().over("dataset").fill_null(0)
    return rows.filter(pl.col("seq") > forgotten)


def _runs(rows: pl.LazyFrame) -> list[RunRecord]:
    events = rows.sort("seq", descending=True).collect()
    closed = dict(events.filter(event="close").select("run", "time").rows())
    opened = (msgspec.json.decode(facts, type=RunRecord) for facts in events.filter(event="open")["facts"])
    baselines = set(events.filter(event="baseline").unique("dataset", keep="first")["run"])
    errors: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for run_id, facts in events.filter(event="errors").select("run", "facts").rows():
        errors[run_id] |= cells.loads(facts)
    return [
        msgspec.structs.replace(
            run,
            closed=run.closed or closed.get(run.id),
            baseline=run.id in baselines,
            errors=run.errors + len(errors[run.id]),
            errors_by_case=run.errors_by_case | Counter(errors[run.id].values()),
        )
        for run in opened
    ]


def _count(rows: pl.LazyFrame) -> int:
    return int(rows.select(pl.len()).collect().item())


def _row(event: str, key: str, author: str, **more: object) -> pl.DataFrame:
    row = {"event": event, "dataset": key, "author": author, "time": datetime.now(UTC), "look": False, **more}
    return pl.DataFrame([row], _ROW)
