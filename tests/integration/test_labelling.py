"""Three reviewers label one queue at once in Chromium, by keyboard."""

import krippendorff
import pytest

import caseline
from tests.integration.test_pages import window  # noqa: F401
from tests.interfaces.web.conftest import site  # noqa: F401
from tests.workbench import WITH_ID, table

pytestmark = pytest.mark.integration
LABELS = ["billing", "delivery", "returns"]


def key(person, *keys):
    """The last key leads to the next screen."""
    # `autofocus` acts when the page is first drawn, which may be after it has loaded.
    person.page.evaluate("new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)))")
    for one in keys[:-1]:
        person.page.keyboard.press(one) if len(one) == 1 or one[0].isupper() else person.page.keyboard.type(one)
    with person.page.expect_navigation():
        person.page.keyboard.press(keys[-1])


def test_three_reviewers_a_disagreement_and_a_decision(window, bench):  # noqa: F811
    review = {"reviewers": 3, "guidelines": "Money is billing."}
    bench.upload([row | {"a": ""} for row in table(4)], WITH_ID, labels=LABELS, review=review)
    bench.load()
    lead = window("member", "lead")
    lead.page.goto("/app/datasets/d/queue")
    lead.audit("No case has been queued")
    lead.press("Queue them")
    people = [window("reviewer", "ann"), window("reviewer", "bo", scheme="dark"), window("reviewer", "cy", width=390)]
    for person in people:
        person.audit("4 cases wait for you")
        key(person, "Enter")
        person.audit("question 0")
    ann, bo, _ = people
    key(ann, "3")
    key(ann, "u")
    ann.see("question 0")
    ann.page.keyboard.press("c")
    ann.page.keyboard.type("a 1 in a comment")
    ann.page.keyboard.press("Escape")
    votes = [[0, 1, 2, 0], [0, 1, 2, 1], [0, 1, 2, 1]]
    for case in range(4):
        for person, own in zip(people, votes, strict=True):
            person.see(f"question {case}")
            assert "in a comment" not in bo.page.content()
            key(person, str(own[case] + 1))
    for person in people:
        person.audit("No case waits for you")

    lead.page.reload()
    lead.audit("3 of 4")
    alpha = krippendorff.alpha(votes, level_of_measurement="nominal")
    data = caseline.open(bench.root).dataset("d")
    lead.see(f"{alpha:.2f}")
    assert data.queue.progress().alpha == pytest.approx(alpha) and data.case("r3").answer is None
    lead.follow("Decide 1 case")
    lead.audit("The answers differ")
    lead.press("delivery")
    lead.audit("No case waits for a decision")
    assert [data.case(f"r{n}").answer for n in range(4)] == [*LABELS, "delivery"]
    assert [version.author for version in data.versions()[4:]] == ["ann, bo, cy"] * 3 + ["lead"]
    assert [vote.comment for vote in data.queue.votes() if vote.comment] == ["a 1 in a comment"]


def test_many_labels_evidence_and_a_class_by_keyboard(window, bench):  # noqa: F811
    labels = [
        f"{topic}_{state}" for topic in ("card", "transfer", "cash", "top_up") for state in ("lost", "late", "fee")
    ]
    bench.upload([row | {"a": ""} for row in table(1)], WITH_ID, labels=labels)
    bench.load()
    for case_id in ("right", "wrong"):
        bench.add_evidence("cash_fee", case_id)
    data = caseline.open(bench.root).dataset("d")
    data.queue.add(pending=True)
    ann = window("reviewer", "ann")
    ann.audit("3 cases wait for you")
    key(ann, "Enter")
    ann.audit("question 0")
    key(ann, "transfer l", "ArrowDown", "Enter")
    ann.audit("What the system really did")
    key(ann, "r")
    key(ann, "w", "f", "t", "Escape", "Control+Enter")
    ann.audit("No case waits for you")
    found = [(case.answer, case.failure_class) for case in map(data.case, ("r0", "right", "wrong"))]
    assert found == [("transfer_late", None), ("cash_fee", None), (None, "tone")]
