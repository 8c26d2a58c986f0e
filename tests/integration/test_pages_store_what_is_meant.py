"""A page stores what the person saw and meant, or refuses. In Chromium, whose Back button and drafts play a part."""

import pytest

import caseline
from tests.ingest.traces.making import append, otlp, source, trace_id
from tests.integration.chromium import Window, launched
from tests.interfaces.web.conftest import site  # noqa: F401
from tests.interfaces.web.test_import import csv, tickets
from tests.workbench import WITH_ID, table

pytestmark = pytest.mark.integration
LABELS = ["billing", "delivery", "returns"]


@pytest.fixture(scope="module")
def browser():
    with launched() as opened:
        yield opened


@pytest.fixture
def ann(browser, site):  # noqa: F811
    """A member at the pages."""
    window = Window(browser, site.url).sign_in(site.token("ann", "member"))
    yield window
    window.page.context.close()
    assert window.faults == []


@pytest.fixture
def load(bench):
    """Makes the dataset `d`, and gives it as a colleague has it."""

    def run(rows, columns=WITH_ID, **settings):
        bench.upload(rows, columns, "a.jsonl", exports=["inspect"], **settings)
        assert not bench.load().errors
        return caseline.open(bench.root, author="bo").dataset("d")

    return run


def labelled(count):
    return [row | {"a": LABELS[n % 3]} for n, row in enumerate(table(count))]


def open_case(person, case_id="r0"):
    person.page.goto(f"/app/datasets/d/case?id={case_id}")
    for summary in person.page.locator("form summary").all():
        summary.click()


def start_labelling(person):
    person.page.goto("/app/review")
    person.press("Label d")


def test_back_brings_no_old_value_into_a_fresh_form(ann, load):
    data, page = load(table(20)), ann.page
    open_case(ann)
    page.get_by_label("Expected answer").fill("mine")
    ann.press("Save")
    ann.follow("Cases")
    data.edit("r0", expected="corrected")
    page.go_back()
    page.go_back()
    page.get_by_label("Failure class").select_option("tone")
    ann.press("Save")
    assert data.case("r0").answer == "corrected"

    page.goto("/app/datasets/d/export")
    page.get_by_label("Split").select_option("test")
    ann.press("Count")
    ann.back()
    is_offered = page.get_by_role("button", name="Download").is_visible()
    assert not is_offered or page.get_by_label("Split").input_value() == page.input_value("[type=hidden][name=split]")


def test_settings_a_class_and_a_deletion_spare_what_a_colleague_changed(ann, bench, load):
    data, page = load(table(3)), ann.page
    page.goto("/app/datasets/d/settings")
    bench.configure(description="Theirs", tags=["theirs"])
    page.get_by_label("Name", exact=True).fill("Mine")
    page.get_by_label("Tags").fill("mine")
    ann.press("Save")
    ann.audit("someone has just changed the tags")
    assert bench.dataset().settings.tags == ("theirs",)
    ann.press("Save")
    settings = bench.dataset().settings
    assert (settings.name, settings.description, settings.tags) == ("Mine", "Theirs", ("mine",))

    page.goto("/app/datasets/d")
    data.edit("r0", failure_class="refusal")
    page.get_by_label("Select r0", exact=True).check()
    page.get_by_label("The class to set").select_option("tone")
    ann.press("Set the class")
    ann.see("someone has changed r0")
    assert data.case("r0").failure_class == "refusal"

    open_case(ann, "r1")
    data.edit("r1", expected="corrected")
    ann.press("Delete the case")
    ann.see("someone has changed r1")
    assert data.case("r1").answer == "corrected"


def test_a_draft_hides_no_saved_answer(ann, bench, load):
    data, page = load(table(3)), ann.page
    open_case(ann)
    page.get_by_label("Expected answer").fill("my draft")
    page.get_by_label("Failure class").select_option("tone")
    data.edit("r0", expected="newer")
    page.reload()
    ann.audit("This has changed since you typed a draft")
    assert page.get_by_label("Expected answer").input_value() == "newer"
    assert page.get_by_label("Failure class").input_value() == "tone"
    page.get_by_role("button", name="Use my draft").click()
    ann.press("Save")
    assert (data.case("r0").answer, data.case("r0").failure_class) == ("my draft", "tone")

    bench.add_evidence("It said so")
    open_case(ann, "traced")
    page.get_by_label("Note for the history").fill("Looks fine")
    page.get_by_label("it was correct").check()
    ann.press("Use it as the answer")
    assert page.get_by_label("Expected answer").input_value() == "It said so"


def test_after_a_label_is_renamed_a_vote_is_for_the_label_that_was_pressed(ann, load):
    data = load(labelled(9))
    data.queue.add("r1")
    start_labelling(ann)
    ann.page.get_by_label("Comment").fill("Hard one")
    data.rename_label("billing", "the bill")
    ann.page.reload()
    ann.press("returns")
    assert [(vote.answer, vote.comment) for vote in data.queue.votes()] == [("returns", "Hard one")]


def test_a_typed_answer_is_not_swapped_for_another_cases_reply(ann, load):
    data = load([row | {"a": a} for row, a in zip(table(2), ["It ships on Monday morning", ""], strict=True)])
    data.queue.add("r1")
    start_labelling(ann)
    assert "Monday" not in ann.page.content()
    ann.page.get_by_label("The right answer").fill("On Monday")
    ann.press("Vote")
    assert data.case("r1").answer == "On Monday"


def test_a_slip_is_no_new_label_and_a_vote_is_not_both_right_and_a_failure(ann, bench, load):
    data, page = load(labelled(9)), ann.page
    bench.add_evidence("billing")
    data.queue.add("traced")
    start_labelling(ann)
    page.get_by_label("Failure class").select_option("tone")
    ann.press("The evidence is right")
    ann.see("What is right has no failure class")
    page.get_by_label("Find a label").fill("biling")
    ann.press("Vote")
    ann.audit('Did you mean "billing"?')
    assert data.queue.votes() == []
    page.get_by_label("It is a new label").check()
    ann.press("Vote")
    assert data.case("traced").answer == "biling"

    open_case(ann)
    page.get_by_label("Expected answer").fill("retruns")
    ann.press("Save")
    ann.see('Did you mean "returns"?')
    assert data.case("r0").answer == "billing"


def test_a_decision_takes_the_class_of_the_answer_that_wins(ann, bench, load):
    data = load(labelled(2), labels=LABELS, review={"reviewers": 2})
    data.queue.add(all=True)
    votes = {"bo": [("returns", None), ("returns", "tone")], "cy": [("delivery", "tone"), ("returns", "refusal")]}
    for name, own in votes.items():
        for case_id, (answer, failure_class) in zip(("r0", "r1"), own, strict=True):
            caseline.open(bench.root, author=name).dataset("d").queue.vote(case_id, answer, failure_class=failure_class)
    ann.page.goto("/app/datasets/d/decisions")
    ann.audit("The classes differ")
    ann.press("returns")
    assert (data.case("r0").answer, data.case("r0").failure_class) == ("returns", None)

    ann.press("returns")
    ann.see("Choose the class")
    ann.page.get_by_label("Failure class").select_option("refusal")
    ann.press("returns")
    assert (data.case("r1").answer, data.case("r1").failure_class) == ("returns", "refusal")


def test_a_vote_of_only_a_class_settles_no_suspect(ann, load):
    rows = labelled(9)
    data = load([*rows, rows[0] | {"id": "again"}, rows[0] | {"id": "odd", "a": "returns"}])
    data.queue.add("odd")
    start_labelling(ann)
    ann.page.get_by_label("Failure class").select_option("tone")
    ann.press("Vote")
    assert data.case("odd").failure_class == "tone"
    ann.page.goto("/app/datasets/d/suspects")
    assert ann.page.get_by_label("Select odd").is_visible()


def test_the_answer_follows_its_option_and_the_judge_reads_the_edited_passage(ann, load):
    row = {"id": "r0", "passage": "Cork floats.", "q": "What floats?", "options": ["Brick", "Cork", "Coin"], "a": "B"}
    data, page = load([row], WITH_ID | {"passage": ["input", "context"], "options": "choices"}), ann.page
    open_case(ann)
    page.get_by_label("Remove option A").click()
    page.locator("[name='input.passage']").fill("Cork floats well.")
    ann.press("Save")
    assert data.case("r0").answer == "A"
    assert data.case("r0").grading == {"context": ["Cork floats well."]}

    open_case(ann)
    page.get_by_label("Remove option A").click()
    ann.press("Save")
    ann.see("No option is ticked any more")
    assert data.case("r0").input["options"] == ["Cork", "Coin"]


def test_reviewing_an_agents_case_adds_no_grader(ann, bench, load):
    rows = [{"id": f"r{n}", "q": f"Cancel order {n}", "calls": ["cancel_order"]} for n in range(2)]
    data = load(rows, {"id": "id", "q": "input", "calls": "expected_tools"})
    bench.add_evidence("I have cancelled it for you.")
    data.edit("traced", grading={"expected_tools": ["cancel_order"]})
    data.queue.add(all=True)
    start_labelling(ann)
    ann.audit("cancel_order")
    ann.press("The expected calls are right")
    ann.page.get_by_label("They are wrong").check()
    ann.press("Vote")
    ann.press("The evidence is right")
    assert [[grader["type"] for grader in case["graders"]] for case in bench.cases().values()] == [["tools"]] * 3
    assert [dispute.id for dispute in data.queue.disputes()] == ["r1"]


def test_the_wizard_keeps_what_was_chosen_and_imports_only_what_it_showed(ann, bench):
    def upload(rows):
        file = {"name": "d.csv", "mimeType": "text/csv", "buffer": csv(rows)}
        with page.expect_navigation():
            page.get_by_label("File", exact=True).set_input_files(file)

    page, rows = ann.page, [row | {"email": f"{row['id']}@example.com"} for row in tickets(6)]
    page.goto("/app/import")
    upload(rows)
    page.get_by_label("The role of email").select_option("skip")
    page.get_by_text("Choose the graders").click()
    page.get_by_label("Mentions the answer").check()
    page.get_by_text("How the file is read").click()
    page.get_by_label("Separator").select_option("comma")
    ann.press("Check again")
    assert page.get_by_label("The role of email").input_value() == "skip"
    assert page.get_by_label("Mentions the answer").is_checked()
    page.get_by_label("Mentions the answer").uncheck()
    ann.press("Continue")
    ann.press("Import")
    ann.see("The import is done")
    assert bench.dataset().settings.grade == ()
    assert "email" not in bench.cases()["r0"]["metadata"]

    ann.follow("Upload")
    upload(rows[1:])
    ann.press("Continue")
    caseline.open(bench.root).dataset("d").edit("r0", expected="by hand")
    ann.press("Import")
    ann.see("has changed since you looked")
    assert bench.cases()["r0"]["expected"] == {"answer": "by hand"}


def test_a_traces_question_goes_under_the_question(ann, bench, load):
    columns = {"id": "id", "passages": ["input", "context"], "question": "input", "a": "output"}
    load([{"id": "r0", "passages": ["Cork floats."], "question": "What floats?", "a": "Cork"}], columns)
    bench.configure(sources=[{"upload": "a.jsonl", "columns": columns}, source()])
    append(bench, otlp(7, answer="It said so"))
    ann.page.goto("/app/datasets/d/traces")
    ann.page.get_by_label("Trace id").fill(trace_id(7))
    ann.press("Add it")
    added = bench.cases()[f"t{trace_id(7)}"]["input"]
    assert added["passages"] == ""
    assert added["question"]


def test_a_comparison_lists_the_cases_whose_scores_fell(ann, bench, load):
    load(table(30))
    for name, score in (("before", 0.9), ("after", 0.6)):
        with caseline.run("d", "dev", project=bench.root, name=name) as run:
            for case in run.cases:
                run.record(case, "An answer", passed=True, score=score)
    ann.page.goto("/app/datasets/d/runs")
    ann.press("Compare")
    ann.see("Worse")
    ann.see("Regressed (30)")


def test_near_duplicates_share_a_set_with_no_button_to_press(ann, bench, load):
    topics = [" ".join(f"word{place}x{n}" for place in range(12)) for n in range(30)]
    rows = [
        {"id": f"r{n}{end}", "q": f"{topic} {end}", "a": "x"}
        for n, topic in enumerate(topics)
        for end in ("now", "too")
    ]
    load(rows)
    bench.build()
    ann.page.goto("/app/datasets/d/checks")
    assert "passed" in ann.page.locator("section", has_text="Near duplicate leakage").inner_text()
    assert not ann.page.get_by_role("button", name="Keep near-duplicates").count()
    sets = bench.sets()
    parted = [n for n in range(30) if sets[f"r{n}now"] != sets[f"r{n}too"]]
    assert parted == []
