"""Auditing a run's judge: the sample, the reviewers' work, the figures and the disagreements."""

import json
import random
import shutil
from dataclasses import asdict

import pytest

import caseline
from caseline import operations
from caseline.core.base.access import Actor
from caseline.core.base.errors import ConflictError, NotAllowedError, NotFoundError, SettingsError
from caseline.operations.caller import Caller
from caseline.operations.queue import Ballot
from tests.interfaces.service.conftest import serving
from tests.interfaces.web.browsing import Person
from tests.workbench import WITH_ID, Workbench, table

TRUTH = {f"r{n}": n % 5 < 3 for n in range(300)}
JUDGE = {f"r{n}": n % 75 != 0 if n % 5 < 3 else n % 3 == 0 for n in range(300)}
DRAWN = random.Random(1).sample(sorted(TRUTH), 100)


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    bench = Workbench(tmp_path_factory.mktemp("judged"))
    bench.upload(table(300), WITH_ID, near_duplicates=False, grade="factuality")
    bench.load()
    rows = [{"case_id": id_, "passed": passed, "output": f"said {id_}"} for id_, passed in JUDGE.items()]
    caseline.open(bench.root).dataset("d").import_results(bench.write(rows, "results.csv"), name="judged")
    return bench


@pytest.fixture
def data(judged, bench):
    shutil.copytree(judged.root, bench.root, dirs_exist_ok=True)
    return as_person(bench, "ann")


def as_person(bench, name):
    return caseline.open(bench.root, author=name).dataset("d")


def verdicts(bench, ids=DRAWN, truth=TRUTH):
    return bench.write([{"case_id": id_, "passed": truth[id_]} for id_ in ids], "verdicts.csv")


def vote_on_next(data, answer=None, **options):
    task = data.queue.next()
    data.queue.vote(task.id, answer or ("pass" if TRUTH[task.id] else "fail"), **options)
    return task.id


@pytest.mark.integration
def test_show_leads_with_the_corrected_rate_of_this_run_alone(data, bench, cli):
    assert "This rate is the judge's" in cli("eval", "show", "judged").out
    cli("eval", "audit", "judged", "--from", verdicts(bench))
    shown = cli("eval", "show", "judged", "--json").json
    audit = shown["audit"]
    right, wrong = ([JUDGE[id_] for id_ in DRAWN if TRUTH[id_] == is_right] for is_right in (True, False))
    assert audit["cases"] == 100
    assert audit["low"] < 0.6 < audit["high"] < shown["pass_rate"]
    assert audit["true_positive_rate"] == right.count(True) / len(right)
    assert audit["true_negative_rate"] == wrong.count(False) / len(wrong)
    assert {one["id"] for one in audit["disagreements"]} == {id_ for id_ in DRAWN if TRUTH[id_] != JUDGE[id_]}
    told = cli("eval", "show", "judged").out
    assert told.splitlines()[1].startswith(f"Corrected pass rate: {audit['pass_rate']:.1%}")
    assert f"said {audit['disagreements'][0]['id']}" in told
    cli("eval", "import", "d", bench.write([{"case_id": "r0", "passed": True}], "next.csv"), "--name", "next")
    assert cli("eval", "show", "next", "--json").json["audit"] is None


@pytest.mark.integration
def test_reviewers_work_through_the_queue_and_change_no_case(data, cli):
    version = data.version
    cli("eval", "audit", "judged", "--sample", 2)
    task = cli("queue", "next", "d", "--json").json
    assert task["evidence"] == f"said {task['id']}"
    assert "passed" not in json.dumps(task)
    assert "either `pass` or `fail`" in cli("queue", "vote", "d", task["id"], "--answer", "answer 0", status=1).err
    cli("queue", "vote", "d", task["id"], "--answer", "pass")
    assert "The audit has 1 of its 2 verdicts." in cli("eval", "show", "judged").out
    assert cli("eval", "show", "judged", "--json").json["audit"]["pass_rate"] is None
    assert "1 of 2 queued cases are done." in cli("queue", "status", "d").out
    cli("queue", "vote", "d", cli("queue", "next", "d", "--json").json["id"], "--evidence", "wrong")
    assert data.audit("judged").scores().complete
    cli("queue", "undo", "d")
    assert data.audit("judged").scores().cases == 1
    assert data.version == version


@pytest.mark.integration
def test_the_draw_is_seeded_repeatable_and_can_grow(data):
    audit = data.audit("judged")
    firsts = []
    for seed in (1, 1, 2):
        audit.draw(3, seed=seed)
        firsts.append(data.queue.next().id)
        audit.withdraw()
    assert firsts[0] == firsts[1] != firsts[2]
    assert data.queue.next() is None
    assert [audit.draw(size).sample for size in (5, 5, 8, 1000)] == [5, 5, 8, 300]


@pytest.mark.integration
def test_a_case_that_leaves_the_queue_stays_in_the_sample(data):
    audit = data.audit("judged")
    audit.draw(2)
    vote_on_next(data)
    hard = data.queue.next().id
    assert data.queue.remove(hard) == 1
    assert not audit.scores().complete
    audit.draw(2)
    assert vote_on_next(data) == hard
    assert audit.scores().complete


@pytest.mark.integration
def test_a_member_decides_where_reviewers_differ_or_skip(data, bench):
    bench.configure(review={"reviewers": 2})
    audit, bo = data.audit("judged"), as_person(bench, "bo")
    audit.draw(2)
    disputed = vote_on_next(data, "pass")
    assert vote_on_next(bo, "fail") == disputed
    data.queue.skip(skipped := data.queue.next().id)
    assert [one.id for one in data.queue.disputes()] == [disputed, skipped]
    assert [vote.answer for vote in data.queue.disputes()[0].votes] == ["pass", "fail"]
    for case_id in (disputed, skipped):
        assert data.queue.decide(case_id, not JUDGE[case_id]).ids == ()
    assert len(audit.scores().disagreements) == 2


@pytest.mark.integration
def test_a_case_in_the_audit_and_in_the_labelling_gets_each_vote_in_its_place(data, bench):
    version, audit = data.version, data.audit("judged")
    audit.draw(1)
    case_id = data.queue.next().id
    data.queue.add(case_id)
    with pytest.raises(ConflictError, match="more than once"):
        as_person(bench, "bo").queue.vote(case_id, "fail")
    data.queue.vote(case_id, "fail")
    assert data.version == version
    assert data.queue.next().audit is None
    data.queue.vote(case_id, "something else")
    assert data.case(case_id).answer == "something else"
    data.queue.undo()
    assert audit.scores().complete


@pytest.mark.integration
def test_a_late_verdict_does_not_become_the_answer_of_a_case_that_waits_for_a_label(data, bench):
    version = data.version
    data.audit("judged").draw(1)
    case_id = data.queue.next().id
    data.queue.add(case_id)
    as_person(bench, "bo").queue.decide(case_id, "pass", audit="judged")
    data.queue.vote(case_id, "fail")
    assert data.version == version


@pytest.mark.integration
def test_reviewers_see_the_case_as_it_was_run_with_every_output(data, bench):
    rows = [{"case_id": "r1", "passed": passed, "output": output} for output, passed in (("a", True), ("b", False))]
    data.import_results(bench.write(rows, "repeats.csv"), name="repeats")
    data.edit("r1", input="edited since")
    data.audit("repeats").draw()
    task = data.queue.next()
    assert task.input == {"q": "question 1"}
    assert task.evidence == "Output 1 of 2:\na\n\nOutput 2 of 2:\nb"


@pytest.mark.integration
def test_a_table_that_cannot_be_a_random_sample_is_refused(data, bench):
    audit = data.audit("judged")
    refused = {
        "the judge passed 0 of": [id_ for id_ in JUDGE if not JUDGE[id_]][::2],
        "the judge passed 50 of": [id_ for id_ in JUDGE if JUDGE[id_]][:50],
        "only disagreements": [id_ for id_ in JUDGE if JUDGE[id_] != TRUTH[id_]][:12],
    }
    for cause, ids in refused.items():
        with pytest.raises(SettingsError, match=cause):
            audit.import_verdicts(verdicts(bench, ids))
    for content, cause in (
        ("case_id,passed\nr1,true\nr1,false\n", "both pass and fail"),
        ("case_id,passed\nr1,true\nx,false\n", "no result for 1 case"),
        ("case_id,passed\nr1,maybe\n", "row 2"),
        ("id,passed\nr1,true\n", "with `case_id` and `passed`"),
    ):
        (bench.root / "bad.csv").write_text(content)
        with pytest.raises(caseline.CaselineError, match=cause):
            audit.import_verdicts(bench.root / "bad.csv")
    assert audit.scores() is None
    with pytest.warns(caseline.CaselineWarning, match="stand together"):
        audit.import_verdicts(verdicts(bench, list(TRUTH)[:60]))


@pytest.mark.integration
def test_a_table_completes_corrects_or_replaces_a_sample_and_loses_no_vote(data, bench):
    audit = data.audit("judged")
    audit.draw(2, seed=5)
    voted, waiting = vote_on_next(data), data.queue.next().id
    with pytest.raises(ConflictError, match="reviewers are working on"):
        audit.import_verdicts(verdicts(bench))
    assert audit.import_verdicts(verdicts(bench, [waiting])).complete
    corrected = audit.import_verdicts(verdicts(bench, [voted], {voted: not JUDGE[voted]}))
    assert voted in [one.id for one in corrected.disagreements]
    audit.withdraw()
    audit.draw(5)
    first = audit.import_verdicts(verdicts(bench))
    assert first.sample == 100
    assert audit.import_verdicts(verdicts(bench)) == first


@pytest.mark.integration
def test_a_run_that_is_open_or_has_no_outputs_is_not_sampled(data, bench):
    data.import_results(verdicts(bench), name="bare")
    with pytest.raises(ConflictError, match="kept no output"):
        data.audit("bare").draw()
    with caseline.run("d", project=bench.root) as run, pytest.raises(ConflictError, match="is open"):
        data.audit(run.id).draw()


@pytest.mark.integration
def test_disagreements_become_cases_for_the_judge_which_erasure_reaches(data, bench, cli):
    audit = data.audit("judged")
    differing = [one.id for one in audit.import_verdicts(verdicts(bench)).disagreements]
    copy = ("eval", "copy", "judged", "--to", "judge", "--cases", "disagreements", "--json")
    assert cli(*copy).json["copied"] == len(differing)
    copies = {case["source"]["case_id"]: case for case in bench.cases("judge").values()}
    assert {id_: case["expected"] for id_, case in copies.items()} == {id_: {"passed": TRUTH[id_]} for id_ in differing}
    first = data.case(differing[0])
    assert copies[first.id]["input"] == first.input | {
        "output": f"said {first.id}",
        "reference": first.answer,
        "criteria": "",
    }
    data.erase(first.id)
    assert audit.scores().cases == 99
    assert cli(*copy).json["copied"] == 0
    assert len(bench.cases("judge")) == len(differing) - 1


@pytest.mark.integration
def test_a_comment_is_found_and_cleared_by_erase(data, bench):
    data.audit("judged").draw(2)
    vote_on_next(data, comment="It names Zq7x")
    assert bench.files_with("Zq7x")
    data.erase(text="Zq7x")
    assert bench.files_with("Zq7x") == []
    assert data.audit("judged").scores().sample == 1


@pytest.mark.integration
def test_the_holdouts_guard_applies(bench, held, evaluate):
    run = evaluate(split="all").id
    key, member, reviewer = (
        Caller(bench.project, actor)
        for actor in (Actor("ci", "member", is_key=True), Actor("mo", "member"), Actor("rev", "reviewer"))
    )
    audit = as_person(bench, "ann").audit(run)
    file = verdicts(bench, [*held["dev"], *held["holdout"]], dict.fromkeys(TRUTH, False))
    for refused in (
        audit.draw,
        lambda: operations.audits.draw(member, run, holdout=True),
        lambda: operations.audits.draw(key, run, holdout=True),
        lambda: operations.audits.import_verdicts(key, run, key.attach(file)),
        lambda: operations.audits.withdraw(key, run),
    ):
        with pytest.raises(NotAllowedError):
            refused()
    audit.draw(holdout=True)
    assert operations.queue.take_next(reviewer, "d").left == 60
    assert operations.queue.take_next(key, "d").task is None
    with pytest.raises(NotFoundError):
        operations.queue.vote(key, "d", Ballot(held["holdout"][0], "pass"))
    with pytest.raises(NotAllowedError):
        operations.queue.vote(key, "d", Ballot(held["dev"][0], "pass"), audit=run)
    seen = audit.import_verdicts(file)
    assert asdict(operations.runs.show(key, run).audit) == asdict(seen) | {"disagreements": []}
    with pytest.raises(NotAllowedError, match="cannot be copied"):
        operations.runs.copy(member, run, "judge", "disagreements", operations.runs.Query())
    audit.withdraw()
    audit.import_verdicts(verdicts(bench, held["holdout"][:1]))
    assert operations.runs.show(key, run).audit.pass_rate is None


@pytest.mark.integration
def test_an_audit_on_the_pages(data, bench):
    with serving(bench) as service:
        member, reviewer = (Person(service.url, service.token(role, role)) for role in ("member", "reviewer"))
        page = member.get("/app/datasets/d/run", id="judged")
        assert "This rate is the judge's" in page.text
        assert "The audit has 0 of its 2 verdicts." in page.press("Audit this run", sample=2).text
        task = reviewer.get("/app/review").press("Start labelling")
        first = task.soup.select_one("[name=id]")["value"]
        assert f"said {first}" in task.text
        task = task.press("Fail" if JUDGE[first] else "Pass", comment="<b>Look</b>")
        second = task.soup.select_one("[name=id]")["value"]
        assert "No case waits" in task.press("Skip").text
        member.get("/app/datasets/d/decisions").press("Pass" if JUDGE[second] else "Fail")
        page = member.get("/app/datasets/d/run", id="judged")
        assert page.text.index("Corrected pass rate") < page.text.index("By the judge alone")
        assert [row[3:] for row in page.rows("Disagreements")] == [[f"said {first}", "<b>Look</b>"]]
        assert "1 case copied to d-judge" in page.press("Copy the disagreements").text
        assert "Audit this run" in page.press("Withdraw").text
