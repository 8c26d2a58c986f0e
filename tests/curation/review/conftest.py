import pytest

import caseline
from tests.workbench import WITH_ID, table

LABELS = ["billing", "delivery", "returns"]


@pytest.fixture
def queue_of(bench):
    """Four pending cases in the queue of three reviewers. Gives each person's queue by name."""
    bench.upload([row | {"a": ""} for row in table(4)], WITH_ID, labels=LABELS, review={"reviewers": 3})
    bench.load()

    def of(name):
        return caseline.open(bench.root, author=name).dataset("d").queue

    of("lead").add(pending=True)
    return of


def answer(bench, case_id):
    return (bench.cases()[case_id]["expected"] or {}).get("a")


def vote(queue_of, case_id, *answers, **more):
    for name, given in zip(("ann", "bo", "cy"), answers, strict=False):
        queue_of(name).vote(case_id, given, **more)
