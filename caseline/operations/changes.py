"""What has changed in a dataset since a git commit, in a form that may be posted on a pull request."""

import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from caseline.core.base import cells, words
from caseline.core.base.access import PIPELINE
from caseline.core.base.errors import SettingsError
from caseline.core.base.markdown import code, table
from caseline.core.base.report import Report
from caseline.core.settings.split import SETS
from caseline.datasets.snapshot import Snapshot
from caseline.datasets.splits import record
from caseline.operations import history, locks
from caseline.operations.caller import Caller, in_checkout, operation
from caseline.operations.history import Difference
from caseline.store import lock_file

_SHOWN = 20
"""The most cases of each kind. With the cut texts, this keeps a report within the size of a comment on GitHub."""
_KINDS = {"add": "added", "edit": "edited", "remove": "removed"}


@dataclass(frozen=True)
class Changes:
    """What differs between two versions. Of the holdout, and of cases that repeat it, it has only counts."""

    dataset: str
    before: int
    after: int
    counts: dict[str, int]
    """The dev cases, by `add`, `edit` and `remove`."""
    answers: int
    """How many of the edited cases have another expected answer."""
    holdout: dict[str, int]
    sets: dict[str, tuple[int, int]]
    """The size of each set, before and after."""
    moved: dict[str, int]
    """How many cases moved, by a text such as `val → test`."""
    grading: dict[str, tuple[str, str]]
    """Each setting of the graders that differs, before and after."""
    examples: list[Difference]

    def markdown(self) -> str:
        """The report for a pull request."""
        blocks = [f"### {code(self.dataset)}: version {self.before:,} → {self.after:,}", " ".join(self.sentences())]
        if self.grading:
            rows = ((code(name), *map(code, values)) for name, values in self.grading.items())
            blocks.append(table(["Grading", "Before", "After"], rows))
        if self.moved or any(before != after for before, after in self.sets.values()):
            sizes = ((name, f"{before:,}", f"{after:,}") for name, (before, after) in self.sets.items())
            blocks.append(table(["Set", "Before", "After"], sizes))
        for kind, done in _KINDS.items():
            blocks += self._examples_of(kind, done)
        return "\n\n".join(blocks) + "\n"

    def sentences(self) -> list[str]:
        sentences = [f"Dev cases: {_counted(self.counts)}."] if any(self.counts.values()) else ["No dev case changed."]
        if self.answers:
            sentences.append(f"{words.count(self.answers, 'case has', 'cases have')} another expected answer.")
        if any(self.holdout.values()):
            sentences.append(f"Holdout cases, which are never shown: {_counted(self.holdout)}.")
        if self.moved:
            sentences.append(f"Moved: {', '.join(f'{number:,} {move}' for move, number in self.moved.items())}.")
        return sentences

    def _examples_of(self, kind: str, done: str) -> list[str]:
        own = [one for one in self.examples if one.change == kind]
        if not own:
            return []
        if kind == "edit":
            header, rows = (
                ["Case", "Field", "Before", "After"],
                [
                    [code(one.case_id), code(one.field), _text(one.before), _text(one.after)]
                    for one in own[: 3 * _SHOWN]
                ],
            )
        else:
            header, rows = (
                ["Case", "Input", "Expected"],
                [
                    [code(case_id), *(_text(_part(own, case_id, part)) for part in ("input", "expected"))]
                    for case_id in dict.fromkeys(one.case_id for one in own)
                ],
            )
        more = self.counts[kind] - len({one.case_id for one in own})
        return [f"**{done.capitalize()}**", table(header, rows), *([f"And {more:,} more."] if more else [])]


@operation()
def between(caller: Caller, key: str, first: int | str, second: int | str | None = None) -> Changes:
    """Compare two versions with their sets and graders. Whoever asks, no holdout case is shown."""
    before = caller.snapshot(key, first)
    after = Snapshot(before.dataset, second, before.history)
    every, (old, new) = _changed(before.index, after.index), (one.visible(PIPELINE) for one in (before, after))
    hidden = pl.concat([before.index.join(old, on="id", how="anti"), after.index.join(new, on="id", how="anti")])["id"]
    is_hidden = pl.col("id").is_in(hidden.implode())
    shown = every.filter(~is_hidden)
    edited = shown.filter(change="edit").select("id")
    answers = [
        one.fetch(one.index.join(edited, on="id").sort("id"), ["expected"])["expected"] for one in (before, after)
    ]
    sets = [_sets(one) for one in (before, after)]
    moves = sets[0].join(sets[1], on="id").filter(pl.col("set") != pl.col("set_right"))
    graders = [_grading(one) for one in (before, after)]
    return Changes(
        dataset=key,
        before=before.version,
        after=after.version,
        counts=_by_kind(shown),
        answers=int(answers[0].ne_missing(answers[1]).sum()),
        holdout=_by_kind(every.filter(is_hidden)),
        sets={name: (int((sets[0]["set"] == name).sum()), int((sets[1]["set"] == name).sum())) for name in SETS},
        moved=dict(sorted(Counter(f"{was} → {now}" for _, was, now in moves.rows()).items())),
        grading={name: (was, graders[1][name]) for name, was in graders[0].items() if was != graders[1][name]},
        examples=history.differences(
            before, after, shown.group_by("change", maintain_order=True).head(_SHOWN)["id"], PIPELINE
        ),
    )


@in_checkout
def since(caller: Caller, key: str, commit: str) -> tuple[int | str, int | str | None, Report]:
    """The version that was locked at a git commit, or 0 if none was, and the version that the checkout takes."""
    root = caller.project.root
    commit_id = _git(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{commit}^{{commit}}")
    if commit_id is None:
        raise SettingsError(
            f"git knows no commit `{commit}` in {root}. In CI, fetch it first: a shallow clone lacks other branches."
        )
    locked = lock_file.parse(_git(root, "show", f"{commit_id.strip()}:./{lock_file.NAME}") or "{}", root).newest(key)
    choice = locks.choose(caller, key, None)
    if locked:
        locks.confirm(caller, key, locked)
    else:
        choice.report.notices.append(f"`{key}` was not locked at {commit}, so all of its cases count as added.")
    return locked.pin if locked else 0, choice.version, choice.report


def _git(folder: Path, *arguments: str) -> str | None:
    try:
        done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, check=False)
    except FileNotFoundError:
        raise SettingsError("--since needs git, which is not installed.") from None
    return done.stdout.decode("utf-8-sig", "replace") if done.returncode == 0 else None


def _changed(before: pl.DataFrame, after: pl.DataFrame) -> pl.DataFrame:
    both = before.select("id", old="digest").join(after.select("id", new="digest"), on="id", how="full", coalesce=True)
    change = pl.when(pl.col("old").is_null()).then(pl.lit("add")).when(pl.col("new").is_null()).then(pl.lit("remove"))
    changed = both.filter(pl.col("old").ne_missing(pl.col("new")))
    return changed.select("id", change=change.otherwise(pl.lit("edit"))).sort("id")


def _by_kind(changed: pl.DataFrame) -> dict[str, int]:
    return {kind: changed.filter(change=kind).height for kind in _KINDS}


def _sets(snapshot: Snapshot) -> pl.DataFrame:
    made = record.try_to_split(snapshot)
    sets = made.sets if made else pl.DataFrame(schema={"id": pl.String, "set": pl.String})
    return sets.select("id", pl.col("set").cast(pl.String))


def _grading(snapshot: Snapshot) -> dict[str, str]:
    policy = snapshot.policy
    options = {
        name: str(getattr(policy, name)).lower()
        for name in ("answers", "tolerance", "decimal_comma", "ordered_calls", "extra_calls", "allow_code")
    }
    return {"grade": ", ".join(policy.grade or [policy.default]), **options, "labels": ", ".join(policy.labels)}


def _counted(counts: dict[str, int]) -> str:
    return ", ".join(f"{counts[kind]:,} {done}" for kind, done in _KINDS.items())


def _part(differences: list[Difference], case_id: str, part: str) -> str:
    own = (one for one in differences if one.case_id == case_id and one.field.startswith(f"{part}."))
    return " · ".join(_plain(one.before if one.change == "remove" else one.after) for one in own)


def _plain(value: object) -> str:
    return value if isinstance(value, str) else "" if value is None else cells.dumps(value)


def _text(value: object) -> str:
    return code(words.shorten(_plain(value), 120)) if _plain(value) else ""
