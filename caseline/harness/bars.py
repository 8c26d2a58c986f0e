"""What a whole run must reach under pytest, in place of every single case having to pass."""

from numbers import Real

import msgspec

from caseline import operations
from caseline.core.base.errors import SettingsError
from caseline.evals.gate import wording
from caseline.evals.gate.result import Criteria
from caseline.evals.reports import RunTotals
from caseline.operations.caller import Caller


class Bar(msgspec.Struct, frozen=True):
    """The marker's `min_pass_rate`, `gate` and `tolerance`."""

    min_pass_rate: float | None = None
    gate: bool | str = False
    """True for the dataset's baseline, or the id or name of another run."""
    tolerance: float = 0

    def __post_init__(self) -> None:
        rate = self.min_pass_rate
        if rate is not None and (isinstance(rate, bool) or not isinstance(rate, Real) or not 0 <= rate <= 1):
            raise SettingsError("`min_pass_rate` is a share from 0 to 1, such as 0.9.")
        if not isinstance(self.gate, bool | str):
            raise SettingsError("`gate` is True for the dataset's baseline, or the id or name of a run.")
        Criteria(self.tolerance)  # It refuses a tolerance that is no number of points.

    @property
    def is_set(self) -> bool:
        return self.min_pass_rate is not None or bool(self.gate)

    def judge(self, caller: Caller, run: RunTotals) -> tuple[bool, list[str]]:
        """Whether a closed run reaches the bar, and the sentences that say why."""
        passed, sentences = True, []
        if self.min_pass_rate is not None:
            # A case with no result counts against the run, or an outage of the hard cases would raise its rate.
            passed = run.passed / run.cases >= self.min_pass_rate
            reach = "reaches" if passed else "is below"
            sentences.append(f"{run.passed:,} of {run.cases:,} {reach} `min_pass_rate` of {self.min_pass_rate:g}.")
        if self.gate:
            baseline = self.gate if isinstance(self.gate, str) else None
            gate = operations.runs.gate(caller, baseline, run.id, Criteria(self.tolerance), run.dataset)
            passed = passed and gate.passed
            sentences += [*wording.sentences(gate), *gate.warnings]
        return passed, sentences
