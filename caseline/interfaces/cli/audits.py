"""The command that audits a run's judge."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from caseline import operations
from caseline.core.base.errors import SettingsError
from caseline.evals import wording
from caseline.interfaces.cli import app, output


def audit(
    run: Annotated[str, typer.Argument(metavar="RUN", help="The run's id or name.")],
    sample: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Bring the sample up to this many cases. Default: 100.")
    ] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="The draw's seed. Default: the run's own.")] = None,
    include_holdout: Annotated[
        bool, typer.Option("--include-holdout", help="Sample a holdout run, whose cases reviewers then see.")
    ] = False,
    file: Annotated[
        Path | None, typer.Option("--from", metavar="FILE", help="Take verdicts from a table of case_id and passed.")
    ] = None,
    withdraw: Annotated[bool, typer.Option("--withdraw", help="Give the audit up.")] = False,
    author: app.Author = None,
    as_json: app.AsJson = False,
) -> None:
    """Have reviewers check a sample of a run's verdicts. `eval show` then corrects its pass rate."""
    if [sample is not None or seed is not None, file is not None, withdraw].count(True) > 1:
        raise SettingsError("Give only one of --sample, --from and --withdraw.")
    caller = app.caller(author)
    if withdraw:
        operations.audits.withdraw(caller, run)
        output.as_json({"audit": None}) if as_json else output.result(f"Withdrew the audit of run {run}.")
        return
    if file:
        done = operations.audits.import_verdicts(caller, run, caller.attach(file))
    else:
        size = sample or operations.audits.USUAL_SAMPLE
        done = operations.audits.draw(caller, run, size, seed, holdout=include_holdout)
    output.report(done.report)
    if as_json:
        output.as_json({"run": done.run, "audit": done.audit and asdict(done.audit)})
    elif done.audit:
        output.result("\n".join([wording.audit_headline(done.audit), *wording.audit_details(done.audit)]))
        if not done.audit.complete:
            output.notice(
                f"Reviewers find the cases on the Review page, or with `caseline queue label {done.dataset}`."
            )
