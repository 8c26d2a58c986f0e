"""Reads the trace sources into the inbox. It runs on a schedule or on request, never from the sensor."""

import os
from collections import Counter
from contextlib import suppress

from caseline.core.base import hashing
from caseline.core.base.errors import CaselineError, DamagedStoreError
from caseline.core.base.failures import storage_errors
from caseline.core.base.report import Report
from caseline.core.settings.options import Options, Pull
from caseline.ingest.sources.kinds import is_remote
from caseline.ingest.traces import ingest
from caseline.ingest.traces.inbox import Inbox
from caseline.operations.steps.base import Step
from caseline.store.records import WHOLE, Outcome


class TraceCases(Step):
    """Is due only in a run whose options ask for a pull."""

    name = "trace_cases"
    stage = "read_traces"

    def settings(self) -> object:
        sources = self.dataset.settings.trace_sources.values()
        return [source.traces.model_dump(mode="json", exclude_defaults=True) for source in sources]

    def has_remote_source(self, options: Options) -> bool:
        pulled = self.ingestions(options.pull).values() if options.pull else ()
        return any(is_remote(ingestion.settings.path or "") for ingestion in pulled)

    def reason(self, options: Options) -> str | None:
        if options.pull is None:
            return None
        if self.outcome and not options.pull.start:
            with suppress(CaselineError), storage_errors():  # The build will meet the same error, and report it.
                pulled = self.ingestions(options.pull).values()
                watched = (each for each in pulled if options.ask_remote or not is_remote(each.settings.path or ""))
                if all(ingestion.is_idle() for ingestion in watched):
                    return None
        return "there may be new traces"

    def build(self, options: Options) -> Outcome:
        counts, report = Counter[str](), Report()
        for name, ingestion in self.ingestions(options.pull or Pull()).items():
            try:
                with storage_errors():
                    ingestion.run()
            except DamagedStoreError:
                raise
            except CaselineError as error:  # One store that is down must not hold up the others.
                report.errors.append(f"{name}: {error}")
            counts += ingestion.counts
            report.include(ingestion.report(), f"{name}: ")
        if report.errors:
            raise CaselineError("\n".join(report.errors))
        inbox = Inbox(self.dataset.folder)
        figures = {"dagster/row_count": len(inbox.ids()), **{name: counts[name] for name in ingest.COUNTS}}
        return Outcome(
            versions={WHOLE: hashing.of_values(inbox.head(self.dataset.project.fingerprints))},
            summary=ingest.describe(counts),
            figures={WHOLE: figures},
            report=report,
        )

    def ingestions(self, pull: Pull) -> dict[str, ingest.Ingestion]:
        environment = {**os.environ, **pull.environment}
        return {
            name: ingest.Ingestion(self.dataset, settings, environment, pull.start, pull.end)
            for name, settings in ingest.chosen(self.dataset, pull.source).items()
        }
