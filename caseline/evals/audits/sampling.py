"""Gives an audit its sample: by drawing one into the queue, or from a table of verdicts that were given elsewhere."""

import codecs

import polars as pl

from caseline.core.base import hashing, words
from caseline.core.base.attachment import Attachment
from caseline.core.base.errors import ConflictError, NotAllowedError, NotFoundError, SettingsError
from caseline.core.base.report import Report
from caseline.core.settings.reading import Limits, ReadOptions
from caseline.datasets.visibility import OPEN
from caseline.evals.audits.audit import Audit, as_evidence
from caseline.evals.results import table
from caseline.evals.results.file import ResultsFile
from caseline.ingest.readers import check_size
from caseline.store.audits import WITHDRAW
from caseline.store.votes import ALLOW, DECIDED, QUEUE, VOTE, events

_CASE = ("id", "version", "twin")
_UNLIKELY = 0.001
"""At most this share of random samples is refused."""
_FEWEST_TO_TELL = 10
_REMEDY = "Such verdicts would give a wrong rate. Draw the cases at random, as `--sample` does."


def draw(audit: Audit, size: int, seed: int | None, *, holdout: bool) -> Report:
    """Bring the sample up to `size` cases, and queue them in the order of the draw, which tells no verdict."""
    run, author = audit.run, audit.run.actor.name
    audit.require_results()
    if run.record.holdout:
        run.actor.require("admin", "queue holdout cases")
        if not holdout:
            raise NotAllowedError(
                f"Run `{run.record.id}` has holdout cases, which reviewers would see. Allow it with --include-holdout."
            )
    # Each run has a sample of its own by default, since a judge that was tuned on one sample does too well on it.
    salt = f"{run.record.id}:{run.record.selection}" if seed is None else seed
    cases = run.index.join(audit.judged, on="id")
    cases = cases if run.record.holdout else cases.filter(OPEN)
    lots = pl.Series([hashing.of_bytes(f"audit:{salt}:{id_}".encode()) for id_ in cases["id"]], dtype=pl.String)
    cases = cases.with_columns(lot=lots).sort("lot")

    def decide(present: Audit) -> tuple[list[pl.DataFrame], Report]:
        is_drawn = pl.col("id").is_in(present.sample.implode())
        taken_out = cases.filter(is_drawn).join(present.rounds.cases, on="id", how="anti", maintain_order="left")
        new = pl.concat([taken_out, cases.filter(~is_drawn).head(max(size - len(present.sample), 0))])
        if new.is_empty():
            return [], Report(notices=[f"The sample has {words.count(len(present.sample), 'case')} already."])
        _require_outputs(present, new)
        rows = [events(QUEUE, new.select(_CASE), author), events(ALLOW, new.filter(~OPEN).select("id"), author)]
        return rows, Report(notices=[f"Queued {words.count(new.height, 'case')} for reviewers."])

    return audit.change(decide)


def _require_outputs(audit: Audit, cases: pl.DataFrame) -> None:
    """A reviewer would fail a case whose output is missing, and so blame the judge for passing it."""
    lacking = cases.filter(~pl.col("id").is_in(list(audit.outputs(cases["id"].to_list()))))
    if lacking["judge_passed"].any() or lacking.height == cases.height:
        raise ConflictError(
            f"Run `{audit.run.record.id}` kept no output for {words.count(lacking.height, 'case')} of the sample, so "
            "reviewers would have nothing to read. Import its results with the outputs, or give verdicts with --from."
        )


def withdraw(audit: Audit) -> None:
    """The events stay on record, and no longer count."""
    audit.run.require_results()

    def decide(present: Audit) -> tuple[list[pl.DataFrame], None]:
        if present.events.is_empty():
            raise NotFoundError(f"Run `{audit.run.record.id}` has no audit.")
        return [_withdrawal(audit)], None

    audit.change(decide)


def _withdrawal(audit: Audit) -> pl.DataFrame:
    return events(WITHDRAW, pl.DataFrame({"id": [None]}), audit.run.actor.name)


def take_verdicts(audit: Audit, file: Attachment) -> Report:
    """Verdicts on cases of the sample complete or correct it. Any others are added to it, if they look random."""
    run, author = audit.run, audit.run.actor.name
    audit.require_results()
    given, notices = _read(file, run.dataset.project.settings.limits)
    if strays := sorted(given.join(audit.judged, on="id", how="anti")["id"]):
        raise NotFoundError(
            f"{file.name}: run `{run.record.id}` has no result for {words.count(len(strays), 'case')} of the table: "
            f"{words.quoted(strays)}. Check that these are verdicts on this run's outputs."
        )
    cases = given.join(run.index, on="id", maintain_order="left").join(audit.judged, on="id", maintain_order="left")

    def decide(present: Audit) -> tuple[list[pl.DataFrame], Report]:
        report, rows = Report(notices=list(notices)), []
        known = present.verdicts
        new = cases.filter(~pl.col("id").is_in(present.sample.implode()))
        unqueued = cases.join(present.rounds.cases, on="id", how="anti", maintain_order="left")
        if new.height and not present.is_complete:
            _require_untouched(present, file.name)
            report.notices.append("The table takes the place of the sample that was in the queue.")
            rows, new, unqueued = [_withdrawal(present)], cases, cases
        if new.height:
            _require_random(present, new, file.name)
            _require_random(present, pl.concat([known, new.select(known.columns)]), f"With the audit's, {file.name}")
            report.warnings += _warn_of_a_block(present, new)
        changed = cases.join(known, on=["id", "passed"], how="anti", maintain_order="left")
        replaced = changed.join(known, on="id", how="semi").height
        report.notices.append(
            f"Stored {words.count(changed.height, 'verdict')}"
            + (f", {replaced:,} of them in place of earlier ones." if replaced else ".")
        )
        decisions = changed.select(*_CASE, evidence=as_evidence(pl.col("passed")))
        return [*rows, events(QUEUE, unqueued.select(_CASE), author), events(DECIDED, decisions, author)], report

    return audit.change(decide)


def _read(attached: Attachment, limits: Limits) -> tuple[pl.DataFrame, list[str]]:
    """Each case's `id` and whether it `passed`, and what to say of the rows that were left out."""
    check_size(attached.size, attached.name, limits)
    file = ResultsFile(attached.data.removeprefix(codecs.BOM_UTF8), attached.name, ReadOptions(), limits)
    findings = table.read(file)
    if findings is None or not findings.trials:
        raise file.refusal("there is no verdict. Give a CSV, JSONL or Parquet table with `case_id` and `passed`.")
    rows = [(trial.case_id, trial.passed) for trial in findings.trials]
    given = pl.DataFrame(rows, {"id": pl.String, "passed": pl.Boolean}, orient="row").unique(maintain_order=True)
    if contradicted := sorted(set(given.filter(pl.col("id").is_duplicated())["id"])):
        raise file.refusal(f"these cases both pass and fail: {words.quoted(contradicted)}. Give one verdict for each.")
    blank = len(findings.ungraded) + findings.without_id
    return given, [f"{words.count(blank, 'row has', 'rows have')} no verdict or no id."] if blank else []


def _require_untouched(audit: Audit, name: str) -> None:
    if audit.events.filter(pl.col("event").is_in([VOTE, DECIDED])).height:
        raise ConflictError(
            f"{name} has cases outside the sample that reviewers are working on. Let them finish first, "
            "or give that sample up with --withdraw."
        )


def _require_random(audit: Audit, sample: pl.DataFrame, name: str) -> None:
    """The judge must pass about as much of the sample as of the run, by the hypergeometric test."""
    from scipy.stats import hypergeom  # It is slow to import.

    cases, passed = audit.judged.height, int(audit.judged["judge_passed"].sum())
    size, passed_in_sample = sample.height, int(sample["judge_passed"].sum())
    chances = hypergeom(cases, passed, size)
    if 2 * min(chances.cdf(passed_in_sample), chances.sf(passed_in_sample - 1)) < _UNLIKELY:
        raise SettingsError(
            f"{name} is not a random sample of the run: the judge passed {passed_in_sample:,} of its "
            f"{words.count(size, 'case')}, and {passed / cases:.0%} of the run's. {_REMEDY}"
        )
    if _FEWEST_TO_TELL <= size < cases and (sample["passed"] != sample["judge_passed"]).all():
        raise SettingsError(f"{name} is not a random sample of the run: it has only disagreements. {_REMEDY}")


def _warn_of_a_block(audit: Audit, sample: pl.DataFrame) -> list[str]:
    """Neighbours may be a fair sample or all of one kind, and only the user knows whether the file was shuffled."""
    order = audit.run.index.join(audit.judged, on="id", how="semi").sort("added", "version")["id"]
    places = order.is_in(sample["id"].implode()).arg_true()
    if _FEWEST_TO_TELL <= len(places) <= len(order) / 2 and places[-1] - places[0] == len(places) - 1:
        return ["These cases stand together in the dataset. The corrected rate holds only if its order is random."]
    return []
