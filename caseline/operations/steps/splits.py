"""The ready dev cases of the pinned version, by set."""

import io
from collections.abc import Callable, Collection
from typing import Any

import msgspec
import polars as pl

from caseline.core.base import hashing, words
from caseline.core.base.report import Report
from caseline.core.model import fingerprints
from caseline.core.settings.options import Options
from caseline.core.settings.split import PARAPHRASES, SETS
from caseline.curation.quality.subject import Moves
from caseline.datasets.snapshot import Snapshot, Tally
from caseline.datasets.splits import counts, record, seeds
from caseline.datasets.splits.selection import in_sets
from caseline.datasets.splits.split import TooFewCasesError
from caseline.datasets.visibility import OPEN
from caseline.operations.steps import dropped, figures
from caseline.operations.steps.base import Step
from caseline.operations.steps.embeddings import Embed
from caseline.store import files, records
from caseline.store.records import WHOLE, Figures, Outcome


class SplitOutcome(Outcome, kw_only=True):
    """Also has the split's settings, as manifests and the card give them."""

    description: dict[str, Any] | None = msgspec.field(name="detail", default=None)
    members: str = ""
    """The hash of which case is in which set."""
    unconfirmed: int = 0
    """How many moves from test into train wait for a person."""


class Splits(Step):
    """Stores which set each case is in."""

    name = "splits"
    stage = "split"
    partitions = SETS
    logic = 2
    outcome_type = SplitOutcome
    outcome: SplitOutcome | None

    def settings(self) -> object:
        settings = self.dataset.settings
        options = settings.split.model_dump(mode="json", exclude_defaults=True, exclude=set(SETS))
        read: list[object] = [
            options,
            counts.weights(settings),
            settings.similarity,
            self.dataset.project.settings.limits.run_cases,
        ]
        if settings.keeps_sessions:
            read.append("sessions")
        return [*read, settings.paraphrases] if PARAPHRASES in settings.split.group_by else read

    def inputs(self, options: Options) -> dict[str, str]:
        settings = self.dataset.settings.split
        wanted = {"request": seeds.request(self.dataset, settings)} if settings.seed is None else {}
        for parent in self.parents:
            if isinstance(parent, Embed) and parent.outcome:  # A new vector for the holdout moves no split.
                wanted[parent.name] = parent.outcome.model
        for key in self.dataset.settings.upstream:  # Its sets carry over.
            if theirs := records.read(self.dataset.project.store.folder(key), self.name, SplitOutcome):
                wanted[f"sets of {key}"] = theirs.members
        return super().inputs(options) | wanted

    def outdated_by(self, options: Options) -> str | None:
        assert self.outcome is not None
        if self.outcome.unconfirmed and options.confirm_moves:
            return "moves into train are confirmed"
        return super().outdated_by(options)

    def build(self, options: Options) -> SplitOutcome:
        snapshot = Snapshot(self.dataset, self.upstream.pinned)
        dropped.withdraw(self.dataset)
        try:
            result = record.build(snapshot, confirmed=options.confirm_moves)
        except TooFewCasesError as error:
            if not self.dataset.settings.may_wait:
                raise
            report = Report(notices=[f"Waiting for cases. {error}"])
            summary = "too few ready cases to split"
            return SplitOutcome(versions={WHOLE: "waiting"}, summary=summary, report=report, waiting=True)
        members = fingerprints.of_rows(result.sets)
        index = _in_sets(snapshot, members, lambda: result.sets)
        sets = {name: index.select("id", "digest", "version", "part").filter(part=name) for name in SETS}
        versions = {name: figures.content_hash(cases) for name, cases in sets.items()}
        whole = hashing.of_values(versions, result.describe(), snapshot.shape, snapshot.history.created_at)
        moves, buffer = self._moves(result.sets, members), io.BytesIO()
        result.sets.with_columns(moved=pl.col("id").is_in(moves.ids)).write_parquet(buffer, compression="lz4")
        name = self.dataset.folder.name_of(self.dataset.folder.splits / f"{whole}.parquet")
        in_use = [self.folder / old for old in self.outcome.stamps] if self.outcome else []
        files.sweep(self.dataset.folder.splits, keep=in_use, older_than=3600)
        tally = Tally.of(snapshot.index.filter(~pl.col("holdout")))
        report = Report(warnings=list(result.notices))
        if moves.number and result.settings.stable and self.description["seed"] != result.seed:
            cases = words.count(moves.number, "case has", "cases have")
            report.warnings.append(f"The seed is new, and so is the split: {cases} moved between train and test.")
        if tally.pending or tally.no_input or tally.withheld:
            single = "In single mode, the split is the first row alone. To use every row, import with `--grade none`."
            report.notices.append(single if result.mode == "single" else str(tally))
        shown: dict[str, Figures] = {
            name: {"dagster/partition_row_count": cases.height} for name, cases in sets.items()
        }
        # A seed is no quantity, and may not fit the 32 bits that the UI plots.
        facts = {key: words.setting(value) for key, value in result.describe().items() if key != "fractions"}
        shown[WHOLE] = figures.of_whole(snapshot, index.height) | {"moved": moves.number, **facts}
        shown[WHOLE]["withheld_from_train"] = result.withheld
        return SplitOutcome(
            versions={WHOLE: whole, **versions},
            summary=", ".join(f"{size:,} {name}" for name, size in result.sizes.items()) + f", seed {result.seed}",
            figures=shown,
            pinned=snapshot.version,
            stamps={name: files.write(self.folder / name, buffer.getvalue())},
            description=result.describe(),
            members=members,
            unconfirmed=result.waiting,
            report=report,
        )

    @property
    def description(self) -> dict[str, Any]:
        """The settings of the last split."""
        assert self.outcome is not None and self.outcome.description is not None
        return self.outcome.description

    def read_sets(self) -> pl.DataFrame:
        """The `id` and `set` of the cases that were last split."""
        return self._read().select("id", "set")

    def in_sets(self, snapshot: Snapshot) -> pl.DataFrame:
        """The index of the cases that were last split, set by set."""
        assert self.outcome is not None
        return _in_sets(snapshot, self.outcome.members, self.read_sets)

    def open_cases(self, names: Collection[str]) -> tuple[Snapshot, pl.DataFrame]:
        """The version that was last split, and the index of some of its sets, less what has been held out since."""
        assert self.outcome is not None
        snapshot = Snapshot(self.dataset, self.outcome.pinned)
        return snapshot, self.in_sets(snapshot).filter(OPEN, pl.col("part").is_in(list(names)))

    def read_moves(self) -> Moves:
        """The cases that the last split moved between train and test."""
        assert self.outcome is not None
        rows = self._read()
        ids = rows.filter("moved")["id"].to_list() if "moved" in rows.columns else []
        return Moves(self.outcome.figures[WHOLE]["moved"], ids)

    def _read(self) -> pl.DataFrame:
        assert self.outcome is not None
        [(name, stamp)] = self.outcome.stamps.items()
        return pl.read_parquet(records.read_output(self.folder / name, stamp.sha256))

    def _moves(self, sets: pl.DataFrame, members: str) -> Moves:
        if not self.outcome or self.outcome.waiting or self.outcome.members == members or not self.has_its_files():
            return Moves()
        return Moves.between(self.read_sets(), sets)


def _in_sets(snapshot: Snapshot, members: str, sets: Callable[[], pl.DataFrame]) -> pl.DataFrame:
    return snapshot.shared(("in sets", members, snapshot.index_name), lambda: in_sets(snapshot, sets()))
