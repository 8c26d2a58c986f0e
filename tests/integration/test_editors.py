"""The editors, the ballot and the lists in Chromium, with a reload, Back, a lost connection and a second person."""

import pytest

from tests.evals.exports.test_formats import PNG
from tests.integration.chromium import Window
from tests.integration.test_pages_store_what_is_meant import ann, browser, labelled, load, start_labelling  # noqa: F401
from tests.interfaces.web.conftest import site  # noqa: F401
from tests.workbench import WITH_ID, table

# ruff: noqa: F811
pytestmark = pytest.mark.integration
CHAT = [{"role": "user", "content": "Hello", "name": "kept"}, {"role": "assistant", "content": "Hi"}]
REFUND = {
    "name": "refund",
    "parameters": {"type": "object", "properties": {"order": {"type": "integer"}}, "required": ["order"]},
}
AGENT = {"id": "id", "q": "input", "tools": "tools", "calls": "expected_tools"}


def refund(order):
    return [{"name": "refund", "arguments": {"order": order}}]


def box(person, name):
    return person.page.get_by_role("textbox", name=name, exact=True)


def click(person, name):
    person.page.get_by_role("button", name=name).first.click()


def key(person, pressed):
    with person.page.expect_navigation():
        person.page.keyboard.press(pressed)


def survive_mishaps(person, button):
    """Reload, leave and come Back, and then press a button with no connection."""
    page = person.page
    page.reload()
    page.goto("/app/review")
    person.back()
    person.see("changes that you have not saved")
    page.wait_for_load_state("networkidle")
    page.route("**/app/alive", lambda route: route.abort())
    page.get_by_role("button", name=button, exact=True).click()
    person.see("The server cannot be reached")
    page.unroute("**/app/alive")
    person.faults[:] = [fault for fault in person.faults if "ERR_FAILED" not in fault]


def test_an_edited_chat_survives_every_mishap_and_a_second_editor(ann, load):
    data, page = load([{"id": "r0", "q": CHAT, "a": "Done"}]), ann.page
    page.goto("/app/datasets/d/case?id=r0")
    box(ann, "Turn 1").fill("Cancel order 7")
    click(ann, "Add a turn")
    ann.press("Save")
    ann.audit("Turn 3 is empty")
    box(ann, "Turn 3").fill("Be brief.")
    page.get_by_label("Role of turn 3").select_option(label="System")
    click(ann, "Move turn 3 up")
    page.keyboard.press("Enter")
    click(ann, "Remove turn 3")
    survive_mishaps(ann, "Save")
    data.edit("r0", input={"q": [*CHAT, {"role": "user", "content": "Theirs"}]}, expected="Their answer")
    ann.press("Save")
    ann.audit("Someone else has changed this case")
    assert "{" not in page.locator("main").inner_text()
    page.get_by_label("Yours").check()
    ann.press("Save these values")
    assert data.case("r0").input["q"] == [
        {"role": "system", "content": "Be brief."},
        CHAT[0] | {"content": "Cancel order 7"},
    ]
    assert data.case("r0").answer == "Their answer"


def test_a_new_case_survives_every_mishap_and_an_output_is_tried_on_unsaved_changes(ann, bench, load):
    rows = [row | {"a": ["Paris", "Lutetia"]} for row in table(2)]
    data, page = load(rows, answers="any", grade="answer"), ann.page
    page.goto("/app/datasets/d/add")
    box(ann, "q").fill("Name a primary colour")
    box(ann, "Answer 1").fill("red")
    click(ann, "Add an answer")
    page.keyboard.type("blue")
    page.get_by_text("Other ways to grade it").click()
    click(ann, "Add an assertion")
    page.get_by_label("Kind of assertion 1").select_option(label="Does not contain")
    box(ann, "Assertion 1").fill("sorry")
    survive_mishaps(ann, "Add the case")
    ann.press("Add the case")
    [added] = (case for case in data.cases() if "colour" in case.input["q"])
    assert added.answer == ["red", "blue"]
    assert added.grading == {"assertions": [{"type": "not-contains", "value": "sorry"}]}

    page.get_by_text("Try an output").click()
    box(ann, "What a model might answer").fill("yellow")
    click(ann, "Try it")
    ann.see("This output fails")
    box(ann, "Answer 2").fill("yellow")
    click(ann, "Try it")
    ann.audit("This output passes")
    assert data.case(added.id).answer == ["red", "blue"]


def test_json_is_a_second_view_and_numbers_keep_their_spelling(ann, bench):
    (bench.root / "a.jsonl").write_text('{"id":"r0","q":{"price":1.50,"id":12345678901234567890,"of":"tea"},"a":"x"}')
    bench.configure(sources=[{"upload": "a.jsonl", "columns": WITH_ID}])
    bench.load()
    ann.page.goto("/app/datasets/d/case?id=r0")
    click(ann, "Show as JSON")
    box(ann, "JSON").fill(box(ann, "JSON").input_value().replace("tea", "jam"))
    click(ann, "Back to the form")
    assert box(ann, "of").input_value() == "jam"
    box(ann, "price").fill("cheap")
    click(ann, "Save")
    ann.see("This must be a number")
    box(ann, "price").fill("2.50")
    ann.press("Save")
    stored = bench.dataset().log.read().latest(ids=["r0"])["input"].item()
    assert '"price":2.50' in stored
    assert '"id":12345678901234567890' in stored
    assert '"of":"jam"' in stored


def test_an_image_is_chosen_from_a_file_and_a_yes_or_no_stays_one(ann, bench, load):
    columns = WITH_ID | {"photo": {"role": "input", "kind": "image"}}
    load([{"id": "r0", "q": "A dot?", "photo": "http://127.0.0.1/a.png", "a": False}], columns, labels="boolean")
    ann.page.goto("/app/datasets/d/case?id=r0")
    ann.page.get_by_label("Choose an image").set_input_files({"name": "a.png", "mimeType": "image/png", "buffer": PNG})
    ann.page.get_by_alt_text("The chosen image").wait_for()
    ann.page.get_by_label("Expected answer").select_option("true")
    ann.press("Save")
    case = bench.cases()["r0"]
    assert case["expected"] == {"a": True}
    assert bench.project.store.image(case["input"]["photo"]).read_bytes() == PNG


def test_calls_are_corrected_on_the_ballot_taken_back_and_decided(ann, bench, load):
    rows = [{"id": "r0", "q": "Refund order 8", "tools": [REFUND], "calls": refund(7)}]
    data, page = load(rows, AGENT, review={"reviewers": 2}), ann.page
    data.queue.add(all=True)
    start_labelling(ann)
    page.keyboard.press("w")
    box(ann, "order").fill("9")
    box(ann, "Comment, for the members C").fill("Not seven")
    survive_mishaps(ann, "Vote Ctrl ↵")
    ann.press("Vote")
    ann.see("You voted on r0")
    key(ann, "u")
    ann.audit("Took back")
    assert box(ann, "order").input_value() == "9"
    assert page.get_by_label("They are wrong").is_checked()
    ann.press("Vote")
    data.queue.vote("r0", evidence="right")
    assert (refund(9), "Not seven") in [(vote.calls, vote.comment) for vote in data.queue.votes() if vote.counts]

    page.goto("/app/datasets/d/decisions")
    page.get_by_label("As I correct them").check()
    box(ann, "order").fill("8")
    survive_mishaps(ann, "Decide")
    ann.audit()
    ann.press("Decide")
    assert data.case("r0").grading == {"expected_tools": refund(8)}


def test_on_a_phone_the_case_is_in_view_and_closed_guidelines_stay_closed(browser, site, load):
    guidelines = "\n".join(f"Rule {n}" for n in range(60))
    load(table(3), review={"guidelines": guidelines}).queue.add(all=True)
    reviewer = Window(browser, site.url, width=390).sign_in(site.token("cy", "reviewer"))
    start_labelling(reviewer)
    assert reviewer.page.evaluate("scrollY") == 0
    reviewer.page.get_by_text("Guidelines").click()
    reviewer.press("Skip")
    reviewer.see("question 1")
    assert not reviewer.page.get_by_text("Rule 1").is_visible()
    reviewer.page.context.close()


def test_suspects_are_settled_by_keyboard_and_the_second_person_is_told(ann, bench, load):
    rows = labelled(3)
    twins = [row | {"id": f"{row['id']}-{n}"} for row in rows for n in range(2)]
    data, page = load([*twins, *(row | {"a": "odd"} for row in rows)]), ann.page
    page.goto("/app/datasets/d/suspects")
    ann.audit("Its twins")
    page.keyboard.press("ArrowDown")
    key(ann, "a")
    assert data.case("r1").answer == "delivery"
    assert "question 2" in page.locator("tr[aria-current]").inner_text()
    key(ann, "u")
    assert data.case("r1").answer == "odd"
    key(ann, "d")
    assert page.locator("tbody a").all_inner_texts() == ["question 0", "question 2"]

    data.edit("r2", expected="theirs")
    key(ann, "a")
    ann.see("someone has changed r2")
    assert data.case("r2").answer == "theirs"


def test_the_place_among_the_findings_is_kept(ann, load):
    load([*table(20), *(row | {"id": f"t{row['id']}", "a": "other"} for row in table(20))], near_duplicates=False)
    page = ann.page
    page.goto("/app/datasets/d/checks?check=conflicting_labels")
    for case_id in ("tr5", "tr6"):
        page.get_by_label(f"Select {case_id}", exact=True).check()
    top = page.evaluate("scrollY")
    key(ann, "Enter")
    ann.audit("Removed 2 cases")
    assert page.evaluate("scrollY") == pytest.approx(top, abs=200)
    assert top > 400
