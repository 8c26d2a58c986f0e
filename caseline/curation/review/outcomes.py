"""What the votes on a case come to, and the change to the case that follows."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import polars as pl

from caseline.core.base import cells
from caseline.core.model.fingerprints import EMPTY_CELLS
from caseline.core.model.shape import Shape
from caseline.curation.editor import Change, Editor
from caseline.curation.review.ballots import RIGHT, VOTED, WRONG, Answers, is_graded_by_calls, only_cell, voted_part
from caseline.curation.review.rounds import Rounds
from caseline.datasets.snapshot import Snapshot
from caseline.ingest.merge.fields import rewritten
from caseline.ingest.rows import labels
from caseline.store import evidence
from caseline.store.history import MAKES_VERSION, Batch, History, as_changes


class Labelling(NamedTuple):
    """The fields of a case that votes decide."""

    answer: str | None
    failure_class: str | None
    from_evidence: bool = False
    grading: str | None = None
    """Its expected calls and its passages, as `voted_part` gives them."""

    def says_the_same(self, other: "Labelling") -> bool:
        return (self.answer, self.failure_class, self.grading) == (other.answer, other.failure_class, other.grading)


@dataclass(frozen=True)
class Outcome:
    """The votes on one case, and either what they have `agreed` on or the `problem` that a member must decide."""

    case: dict[str, Any]
    votes: list[dict[str, Any]]
    present: Labelling
    agreed: Labelling | None = None
    problem: str = ""

    @property
    def voters(self) -> list[str]:
        return sorted(vote["author"] for vote in self.votes)


def at_versions(snapshot: Snapshot, versions: Sequence[int]) -> dict[int, Labelling]:
    """What the cases that made these versions had then, with today's names of the labels."""
    rows = snapshot.history.rows.filter(MAKES_VERSION, pl.col("version").is_in(list(versions)))
    values = rows.select("version", "expected", "failure_class", "from_evidence", "grading").collect()
    answers = pl.Series(map(only_cell, values["expected"]), dtype=pl.String)
    values = values.with_columns(expected=labels.renamed(answers, snapshot.dataset.settings.renamed_labels))
    return {version: Labelling._make([*fields, voted_part(grading)]) for version, *fields, grading in values.rows()}


def of(rounds: Rounds, cases: pl.DataFrame) -> list[Outcome]:
    """The outcome for each of some queued cases."""
    past = at_versions(rounds.snapshot, [*cases["base"], *cases["version"]])
    answers = Answers(rounds.snapshot)
    votes: dict[str, list[dict[str, Any]]] = {}
    for vote in rounds.votes.join(cases, on="id", how="semi", maintain_order="left").to_dicts():
        votes.setdefault(vote["id"], []).append(vote)
    outcomes = []
    for case in cases.to_dicts():
        own, present = votes.get(case["id"], []), past[case["version"]]
        agreed, problem = _count(own, present, past.get(case["base"], present), rounds.settings.agree)
        if agreed and not agreed.says_the_same(present):
            problem = answers.problem_with(agreed.answer, agreed.failure_class) or ""
        if agreed and _has_wrong_calls(rounds.snapshot, case, own):
            problem = "The expected calls were judged wrong. Correct them on the case's page."
        if case["was_decided"]:
            problem = "A vote that came after a decision differs from it."
        outcomes.append(Outcome(case, own, present, None if problem else agreed, problem))
    return outcomes


def _has_wrong_calls(snapshot: Snapshot, case: dict[str, Any], votes: list[dict[str, Any]]) -> bool:
    """A verdict on a case without evidence is on its expected calls."""
    if not any(vote["evidence"] == WRONG and vote["answer"] is None and vote["grading"] is None for vote in votes):
        return False
    content = snapshot.fetch(pl.DataFrame({"seq": [case["seq"]]}), ["expected", "grading", "evidence"]).row(
        0, named=True
    )
    return content["evidence"] is None and is_graded_by_calls(content)


def _count(
    votes: list[dict[str, Any]], present: Labelling, base: Labelling, agree: int | None
) -> tuple[Labelling | None, str]:
    """A vote with no answer counts as an answer of its own. A class needs only that nobody sets another."""
    if not votes:
        return None, "Nobody has voted."
    needed = max(agree or len(votes), len(votes) // 2 + 1)
    [(answer, number)] = Counter(vote["answer"] for vote in votes).most_common(1)
    if number < needed:
        return None, "The answers differ."
    # Those who leave the calls and passages as they are, vote for the case's own.
    gradings = [voted_part(present.grading, vote["grading"]) for vote in votes if vote["answer"] == answer]
    [(meaning, number)] = Counter(map(_meaning, gradings)).most_common(1)
    if number < needed:
        return None, "The calls or passages differ."
    grading = next(each for each in (present.grading, *gradings) if _meaning(each) == meaning)
    if grading != present.grading != base.grading:
        return None, "The case's calls or passages were changed while it was in the queue."
    classes = Counter(vote["failure_class"] for vote in votes if vote["failure_class"]).most_common()
    if len(classes) > 1 and classes[0][1] < needed:
        return None, "The classes differ."
    failure_class = classes[0][0] if classes else None
    verdicts = [vote["evidence"] for vote in votes if vote["answer"] == answer]
    if answer is None and {RIGHT, WRONG} <= set(verdicts):
        return None, "The verdicts differ."
    if answer is None and present.from_evidence and WRONG in verdicts and grading == present.grading:
        return None, "The evidence was judged wrong, and the case has it as its answer."
    if answer and present.answer not in (base.answer, answer):
        return None, "The case's answer was changed while it was in the queue."
    if failure_class and present.failure_class not in (base.failure_class, failure_class):
        return None, "The case's class was changed while it was in the queue."
    from_evidence = present.from_evidence if answer in (None, present.answer) else set(verdicts) == {RIGHT}
    if not (answer or present.answer) and grading != present.grading:
        from_evidence = set(verdicts) == {RIGHT}
    return Labelling(answer or present.answer, failure_class or present.failure_class, from_evidence, grading), ""


def _meaning(grading: str | None) -> bytes:
    """The same for calls whose arguments are written in another order."""
    return msgspec.json.encode(cells.loads(grading), order="sorted")


def store(editor: Editor, wanted: Mapping[str, tuple[int, Labelling]]) -> tuple[Change, dict[str, int]]:
    """Give each case its labelling, if it is still at the version beside that. Also returns those cases' versions."""
    versions: dict[str, int] = {}

    def decide(history: History) -> Batch:
        shape = history.state.shape
        assert shape
        cases = history.latest(ids=list(wanted)).drop("seq")
        cases = cases.filter(pl.Series([wanted[id_][0] for id_ in cases["id"]], dtype=pl.Int64) == cases["version"])
        cases = cases.filter(~pl.col("removed"))
        rows = [wanted[case_id][1] for case_id in cases["id"]]
        new = cases.with_columns(
            expected=pl.Series(
                [row.answer and cells.join({shape.output: row.answer}) for row in rows], dtype=pl.String
            ),
            failure_class=pl.Series([row.failure_class for row in rows], dtype=pl.String),
            from_evidence=pl.Series([row.from_evidence for row in rows], dtype=pl.Boolean),
            grading=pl.Series(map(_regraded, cases["grading"], rows), dtype=pl.String),
        )
        new = new.with_columns(input=_with_tools(editor, cases, new["grading"], shape))
        versions.clear()
        versions.update(cases.select("id", "version").rows())
        edited = rewritten(cases, new, shape).filter(pl.col("digest") != cases["digest"])
        return Batch(as_changes(edited, "edit"), history.state)

    change = editor.commit(decide)
    return change, versions | {case_id: number for number, case_id in enumerate(change.ids, change.before + 1)}


def _regraded(grading: str | None, labelling: Labelling) -> str | None:
    if voted_part(grading) == labelling.grading:
        return grading
    others = {name: cell for name, cell in cells.split(grading).items() if name not in VOTED}
    members = others | cells.split(labelling.grading)
    return cells.join(members) if members else None


def _with_tools(editor: Editor, cases: pl.DataFrame, gradings: pl.Series, shape: Shape) -> pl.Series:
    """The inputs. A case that gets its expected calls also gets the tools that its trace offered, if it has none."""
    if shape.tools is None:
        return cases["input"]
    held = evidence.get(editor.dataset.project.store, cases["evidence"])["evidence_parts"]
    inputs = []
    for (stored, old, twin), new, parts in zip(
        cases.select("input", "grading", "twin").rows(), gradings, held, strict=True
    ):
        members, tools = cells.split(stored), cells.split(parts).get("tools")
        gets_calls = new != old and "expected_tools" in cells.split(new)
        is_filled = tools and gets_calls and twin and members[shape.tools] in EMPTY_CELLS
        inputs.append(cells.join(members | {shape.tools: tools}) if tools and is_filled else stored)
    return pl.Series(inputs, dtype=pl.String)
