"""Sending a dataset's sets to its destinations, now."""

from dataclasses import dataclass

from caseline.core.base.errors import CaselineError, SettingsError
from caseline.core.base.report import Report
from caseline.core.settings.options import Options, Pull
from caseline.operations import builds
from caseline.operations.caller import Caller, operation
from caseline.operations.steps import planner
from caseline.operations.steps.destinations import COUNTS, Push
from caseline.store import records
from caseline.store.records import WHOLE


@dataclass(frozen=True)
class Pushed:
    """What a push did to one destination."""

    destination: str
    """The platform and its dataset, such as `phoenix:support-test`."""
    split: str
    version: int
    added: int
    updated: int
    removed: int
    unchanged: int


@dataclass(frozen=True)
class Pushes:
    """The destinations that were brought up to date. The report has an error for each of the others."""

    destinations: list[Pushed]
    report: Report


@operation("member", "push a dataset", writes=True, sends_checkout=True)
def push(caller: Caller, key: str) -> Pushes:
    """Build a dataset, and make each of its destinations equal to its set. No holdout case is sent."""
    dataset = caller.project.dataset(key)
    builds.require_person_for_holdout(caller, [key])
    if not dataset.settings.destinations:
        raise SettingsError(
            f"`{key}` has no destination. Add one to its file, such as "
            f"`destinations: [{{store: phoenix, dataset: {key}, split: test}}]`."
        )
    for step in _steps(caller, key):  # The platform may have changed, though the cases have not.
        records.expire(dataset.folder, step.name)
    built = builds.build(caller, [key], Options(pull=Pull()))
    statuses, pushed = {status.label: status.status for status in built.steps}, []
    for step in _steps(caller, key):
        location = step.destination.location
        if statuses[step.label] in ("ran", "up to date") and step.outcome:  # The daemon may have come first.
            counts = {name: step.outcome.figures[WHOLE][name] for name in COUNTS}
            pushed.append(Pushed(location, step.destination.split, step.outcome.pinned, **counts))
        elif statuses[step.label] == "waiting":
            built.report.errors.append(f"Nothing is sent to {location} until `{key}` is split and passes its checks.")
            try:
                step.delete_erased()
            except CaselineError as error:
                built.report.errors.append(str(error))
    return Pushes(pushed, built.report)


def _steps(caller: Caller, key: str) -> list[Push]:
    return [step for step in planner.graph(caller.project.dataset(key)).values() if isinstance(step, Push)]
