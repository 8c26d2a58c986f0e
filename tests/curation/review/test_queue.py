"""The queue's rules, through Python and the command line."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

import caseline
from caseline.curation.review import rounds, settling
from caseline.store.votes import Votes
from tests.curation.review.conftest import LABELS, answer, vote
from tests.curation.test_review import fill
from tests.workbench import WITH_ID, table


def data(bench):
    return caseline.open(bench.root, author="lead").dataset("d")


def test_agreement_is_one_version_that_names_the_voters_and_survives_an_upload(bench, queue_of):
    vote(queue_of, "r0", "billing", " billing ")
    assert bench.version() == 4 and queue_of("lead").votes() == [] and len(queue_of("ann").votes()) == 1
    queue_of("cy").vote("r0", "billing", failure_class="tone", comment="Plain")
    [*_, made] = data(bench).versions("r0")
    assert (made.version, made.author, made.note) == (5, "ann, bo, cy", "By the votes of ann, bo, cy.")
    assert [(one.author, one.version, one.answer) for one in queue_of("lead").votes()] == [
        (name, 1, "billing") for name in ("ann", "bo", "cy")
    ]
    bench.write([row | {"a": ""} for row in table(5)])
    bench.load()
    assert (answer(bench, "r0"), bench.cases()["r0"]["failure_class"]) == ("billing", "tone")
    assert str(queue_of("lead").add("r0", "r1", "r4")).startswith("Queued 1 case. 1 is in the queue already. 1 was")


def test_disagreement_waits_for_a_member(bench, queue_of, cli):
    vote(queue_of, "r0", "billing", "returns", "returns")
    assert answer(bench, "r0") is None
    assert "ann: billing; bo: returns; cy: returns" in cli("queue", "disputes", "d").out
    assert "must be one of" in cli("queue", "decide", "d", "r0", "--answer", "other", status=1).err
    cli("queue", "decide", "d", "r0", "--answer", "returns", "--author", "lead")
    assert answer(bench, "r0") == "returns" and data(bench).versions()[-1].note.endswith("votes of ann, bo, cy.")
    assert queue_of("lead").disputes() == [] and queue_of("lead").progress().decided == 1
    with pytest.raises(caseline.ConflictError, match="has decided"):
        queue_of("ann").undo()


def test_a_majority_is_enough_if_the_settings_say_so(bench, queue_of):
    bench.configure(review={"reviewers": 3, "agree": 2})
    vote(queue_of, "r0", "billing", "returns", "returns")
    vote(queue_of, "r1", *LABELS)
    assert answer(bench, "r0") == "returns" and [one.id for one in queue_of("lead").disputes()] == ["r1"]


def test_classes_that_differ_are_a_dispute(bench, queue_of):
    for name, failure_class in (("ann", "tone"), ("bo", "refusal"), ("cy", None)):
        queue_of(name).vote("r0", "billing", failure_class=failure_class)
    assert [one.reason for one in queue_of("lead").disputes()] == ["The classes differ."] and bench.version() == 4


@pytest.mark.integration
def test_a_case_goes_to_no_more_people_than_it_needs(bench, queue_of, monkeypatch):
    handed = [queue_of(name).next().id for name in ("ann", "bo", "cy", "di", "ann")]
    assert handed == ["r0", "r0", "r0", "r1", "r0"]
    with pytest.raises(caseline.ConflictError, match="all the reviewers that it needs"):
        queue_of("di").vote("r0", "billing")
    queue_of("cy").skip("r0", comment="Not my area")
    assert (queue_of("cy").next().id, queue_of("ed").next().id) == ("r1", "r0")
    assert [(one.id, [v.comment for v in one.votes]) for one in queue_of("lead").disputes()] == [
        ("r0", ["Not my area"])
    ]

    class Later(rounds.datetime):
        @classmethod
        def now(cls, zone):
            return super().now(zone) + timedelta(hours=1)

    monkeypatch.setattr(rounds, "datetime", Later)
    assert queue_of("flo").next().id == "r0"
    for name, given in (("flo", "billing"), ("ed", "billing"), ("bo", "billing"), ("ann", "returns")):
        queue_of(name).vote("r0", given)
    [dispute] = queue_of("lead").disputes()
    assert answer(bench, "r0") == "billing" and dispute.votes[-1].answer == "returns", (
        "a late vote is kept, and is heard"
    )


@pytest.mark.integration
def test_people_who_work_at_once_give_each_case_exactly_its_votes(bench, queue_of):
    def work(name):
        handed, queue = [], queue_of(name)
        while task := queue.next():
            handed.append(task.id)
            queue.vote(task.id, "billing")
        return handed

    with ThreadPoolExecutor(5) as pool:
        handed = Counter(case_id for own in pool.map(work, "abcde") for case_id in own)
    assert handed == dict.fromkeys(("r0", "r1", "r2", "r3"), 3) and bench.version() == 8


@pytest.mark.integration
def test_undo_takes_back_the_vote_and_the_answer_that_it_made(bench, queue_of):
    bench.configure(review={"reviewers": 1})
    ann = queue_of("ann")
    ann.vote("r0", "billing", failure_class="tone")
    ann.skip("r1")
    assert (ann.undo(), ann.undo(), ann.next().id) == ("r1", "r0", "r0")
    assert (answer(bench, "r0"), bench.cases()["r0"]["failure_class"]) == (None, None)
    ann.vote("r0", "returns")
    assert answer(bench, "r0") == "returns" and [one.counts for one in ann.votes("r0")] == [False, True]
    data(bench).edit("r0", expected="delivery")
    with pytest.raises(caseline.ConflictError, match="changed since"):
        ann.undo()
    assert answer(bench, "r0") == "delivery"


@pytest.mark.integration
def test_skipped_cases_can_be_taken_up_again(queue_of):
    ann = queue_of("ann")
    while task := ann.next():
        ann.skip(task.id)
    assert ann.next(skipped=True).id == "r0" and ann.progress().skipped == 0


@pytest.mark.integration
def test_votes_never_overwrite_an_edit_and_do_not_outlive_their_input(bench, queue_of):
    vote(queue_of, "r0", "billing", "billing")
    vote(queue_of, "r1", "billing", "billing")
    data(bench).edit("r0", expected="returns")
    assert queue_of("cy").next().id == "r0"
    queue_of("cy").vote("r0", "billing")
    assert answer(bench, "r0") == "returns" and "changed while" in queue_of("lead").disputes()[0].reason
    assert queue_of("cy").next().id == "r1"
    data(bench).edit("r1", input="Another question")
    with pytest.raises(caseline.ConflictError, match="input of `r1` has changed"):
        queue_of("cy").vote("r1", "billing")
    assert queue_of("cy").next().input == {"q": "Another question"}
    queue_of("cy").vote("r1", "billing")
    assert answer(bench, "r1") is None and queue_of("ann").next().id == "r1"


@pytest.mark.integration
@pytest.mark.parametrize("broken", ["_agreed", "events"])
def test_a_crash_before_or_after_the_edit_loses_nothing(bench, queue_of, monkeypatch, broken):
    vote(queue_of, "r0", "billing", "billing")
    with monkeypatch.context() as patch, pytest.raises(caseline.CaselineError):
        patch.setattr(settling, broken, lambda *_: 1 / 0)
        queue_of("cy").vote("r0", "billing")
    queue_of("ann").next()
    assert (answer(bench, "r0"), bench.version(), queue_of("lead").progress().agreed) == ("billing", 5, 1)
    queue_of("cy").undo()
    assert answer(bench, "r0") is None


@pytest.mark.integration
def test_evidence_is_judged(bench, queue_of):
    bench.configure(review={"reviewers": 1})
    for case_id in ("right", "wrong"):
        bench.add_evidence("returns", case_id)
    ann = queue_of("ann")
    ann.add("right", "wrong")
    for case_id, given, verdict in (("r0", None, "right"), ("wrong", "returns", "wrong"), ("r0", "", None)):
        with pytest.raises(caseline.CaselineError):
            ann.vote(case_id, given, evidence=verdict)
    ann.vote("right", evidence="right")
    ann.vote("wrong", evidence="wrong", failure_class="tone")
    cases = bench.cases()
    assert (answer(bench, "right"), cases["right"]["from_evidence"]) == ("returns", True)
    assert (answer(bench, "wrong"), cases["wrong"]["failure_class"]) == (None, "tone")


def test_a_typed_label_keeps_the_type_that_the_dataset_gives_it(bench):
    bench.upload([row | {"a": n % 2} for n, row in enumerate(table(6))], WITH_ID, "a.jsonl")
    bench.load()
    queue = data(bench).queue
    queue.add("r0", "r1")
    task = queue.next()
    assert (task.labels, task.answer) == (["0", "1"], None)
    queue.vote("r0", "1")
    queue.vote("r1", "1")
    assert (answer(bench, "r0"), bench.version()) == (1, 7)


@pytest.mark.integration
def test_the_command_line_labels_at_a_terminal(bench, queue_of, cli, monkeypatch):
    bench.configure(review={"reviewers": 1, "guidelines": "Money is billing."})
    typed = iter(["#2", "/undo", "nonsense", "/class tone", "#1", "/skip unclear", "returns", "/quit"])
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("typer.prompt", lambda *_, **__: next(typed))
    printed = cli("queue", "label", "d", "--author", "ann")
    assert "Money is billing." in printed.out and "must be one of" in printed.err
    assert [answer(bench, f"r{n}") for n in range(4)] == ["billing", None, "returns", None]
    assert bench.cases()["r0"]["failure_class"] == "tone" and "unclear" in cli("queue", "votes", "d").out
    assert cli("queue", "next", "d", "--author", "ann", "--json").json["id"] == "r3"
    assert "2 of 4 queued cases are done" in cli("queue", "status", "d").out
    assert "Say which cases" in cli("queue", "add", "d", status=1).err
    assert "Took 2 cases" in cli("queue", "remove", "d", "--all").out


def apply_as(bench, cli, name, changes):
    (bench.root / "r.xlsx").write_bytes((bench.root / "blank.xlsx").read_bytes())
    fill(bench, changes)
    return cli("review", "d", "--apply", "r.xlsx", "--yes", "--author", name)


@pytest.mark.integration
@pytest.mark.needs_store("On a server, a workbook needs no --author.")
def test_workbooks_are_votes_where_several_are_needed(bench, cli):
    bench.upload([row | {"a": "billing"} for row in table(3)], WITH_ID, labels=LABELS, review={"reviewers": 3})
    bench.load()
    cli("review", "d", "--out", "blank.xlsx")
    for name, given in (("ann", "delivery"), ("bo", "returns"), ("cy", "returns"), ("cy", "returns")):
        answers = {"r0": given, "r1": "returns", "r2": "billing"}
        printed = apply_as(bench, cli, name, {(id_, "expected answer"): value for id_, value in answers.items()})
    assert "r0 waits for a decision" in printed.err and "ann: delivery; bo: returns; cy: returns" in printed.err
    assert [answer(bench, f"r{n}") for n in range(3)] == ["billing", "returns", "billing"] and bench.version() == 4
    assert len(data(bench).queue.votes()) == 9 and data(bench).queue.progress().agreed == 2
    assert "with --author" in cli("review", "d", "--apply", "r.xlsx", "--yes", status=1).err

    changes = {("r1", "input: q"): "Another question", ("r1", "expected answer"): "delivery", ("r1", "comment"): "Typo"}
    apply_as(bench, cli, "di", {key: value for key, value in changes.items() if key[1] != "input: q"})
    assert [one.id for one in data(bench).queue.disputes()] == ["r1", "r0"]
    data(bench).edit("r2", input="Changed")
    assert "input has changed since: r2" in apply_as(bench, cli, "di", {("r2", "expected answer"): "returns"}).err


def test_with_one_reviewer_a_conflict_names_both_people_and_values(bench, cli):
    bench.upload([row | {"a": ""} for row in table(2)], WITH_ID)
    bench.load()
    cli("review", "d", "--out", "blank.xlsx")
    apply_as(bench, cli, "ann", {("r0", "expected answer"): "billing"})
    told = apply_as(bench, cli, "bo", {("r0", "expected answer"): "returns"}).err
    assert 'bo has "returns", and the case, as ann left it, has "billing"' in told


@pytest.mark.integration
def test_the_check_and_the_card_follow_the_votes(bench, queue_of, cli):
    vote(queue_of, "r0", *["billing"] * 3)
    vote(queue_of, "r1", *["returns"] * 3)
    bench.build()
    card = bench.root / "exports/d/card.html"
    assert (
        "alpha is 1.00" in card.read_text()
        and cli("check", "d", "--json").json["checks"]["reviewer_agreement"]["passed"]
    )
    queue_of("ann").next()
    assert "up to date" in cli("run", "--dry-run").out, "a hold changes no figure"
    vote(queue_of, "r2", *LABELS)
    assert any("reviewer_agreement" in line and "not reliable" in line for line in bench.build().warnings)
    assert "1 for a decision" in card.read_text()


@pytest.mark.integration
def test_erasure_reaches_votes_and_comments(bench, queue_of):
    queue_of("ann").vote("r0", "billing", comment="This is Zq7 from accounts")
    queue_of("ann").vote("r1", "billing", comment="Stays")
    assert data(bench).erase(text="zq7").ids == ("r0",)
    assert bench.files_with("Zq7") == [] and [one.comment for one in queue_of("ann").votes()] == ["Stays"]
    assert Votes(bench.dataset().folder).scan().filter(id="r0").collect()["answer"].count() == 0
    assert queue_of("lead").progress().queued == 3


@pytest.mark.integration
def test_whatever_people_do_an_answer_is_what_all_its_standing_votes_say(bench, queue_of):
    bench.configure(review={"reviewers": 2})
    chance, queues = random.Random(3), [queue_of(name) for name in ("ann", "bo", "cy")]
    for _ in range(36):
        queue, deed = chance.choice(queues), chance.random()
        task = queue.next(skipped=deed > 0.9)
        if task and deed < 0.65:
            queue.vote(task.id, chance.choice(LABELS[:2]))
        elif task and deed < 0.75:
            queue.skip(task.id)
        elif any(one.counts and one.author == queue._caller().actor.name for one in queue.votes()):
            queue.undo()
        standing = rounds.Rounds(bench.snapshot()).votes
        for case_id, case in bench.cases().items():
            given = standing.filter(id=case_id)["answer"].to_list()
            is_agreed = len(given) == 2 and given[0] == given[1]
            assert len(given) <= 2 and case["expected"] == ({"a": given[0].strip('"')} if is_agreed else None)
