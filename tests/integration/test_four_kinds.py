"""Each kind of dataset goes from a spreadsheet to an export in Chromium, with no JSON typed.

A case is edited and one is added on the way. What the export means is judged by the graders in the downloaded file.
"""

import io
import json
from dataclasses import dataclass, replace

import pytest
import xlsxwriter

import caseline
from caseline.evals.exports.formats.graded import GRADERS_KEY
from caseline.evals.exports.formats.offered import TOOLS_KEY
from tests.integration.test_pages_store_what_is_meant import ann, browser  # noqa: F401
from tests.interfaces.web.conftest import site  # noqa: F401

pytestmark = pytest.mark.integration


@dataclass
class Owner:
    """Someone who only ever clicks, and types words."""

    window: object
    bench: object

    def __post_init__(self):
        self.page = self.window.page

    def upload(self, rows, **roles):
        sheet = io.BytesIO()
        with xlsxwriter.Workbook(sheet) as book:
            worksheet = book.add_worksheet()
            for number, row in enumerate(rows):
                worksheet.write_row(number, 0, row)
        self.page.goto("/app/import")
        with self.page.expect_navigation():
            file = {"name": "d.xlsx", "mimeType": "application/octet-stream", "buffer": sheet.getvalue()}
            self.page.get_by_label("File", exact=True).set_input_files(file)
        for column, role in roles.items():
            self.choose(f"The role of {column}", role)

    def finish_import(self):
        self.window.press("Continue")
        self.window.press("Import")
        self.window.see("The import is done")

    def open(self, text):
        self.page.goto("/app/datasets/d")
        self.window.follow(text)

    def type(self, label, text):
        assert not set(text) & set('[]{}"')
        self.page.get_by_role("textbox", name=label, exact=True).fill(text)

    def choose(self, label, option):
        self.page.get_by_label(label, exact=True).first.select_option(label=option)

    def click(self, name):
        self.page.get_by_role("button", name=name).first.click()

    def save(self):
        self.window.press("Save")
        self.window.see("Saved")

    def add(self):
        self.window.press("Add the case")
        self.window.see("Added")

    def export(self):
        self.page.goto("/app/datasets/d/export?format=inspect")
        with self.page.expect_download() as download:
            self.click("Download")
        self.samples = [json.loads(line) for line in download.value.path().read_text().splitlines()]

    def sample(self, text):
        [sample] = (one for one in self.samples if text in str(one["input"]))
        return sample

    def passes(self, text, output):
        sample = self.sample(text)
        case = caseline.open(self.bench.root).dataset("d").case(sample["id"])
        return bool(caseline.grade(replace(case, graders=parsed(sample["metadata"][GRADERS_KEY])), output))


def parsed(value):
    return json.loads(value) if isinstance(value, str) else value


@pytest.fixture
def owner(ann, bench):  # noqa: F811
    return Owner(ann, bench)


def test_classification(owner):
    teams = ["billing", "delivery", "returns"]
    rows = [("Message", "Team"), ("I was charged twice", "returns"), *((f"Note {n}", teams[n % 3]) for n in range(11))]
    owner.upload(rows, Message="Input", Team="Expected answer")
    owner.window.press("Check again")
    owner.page.get_by_label("Only these labels").check()
    owner.finish_import()

    owner.open("I was charged twice")
    owner.page.get_by_label("Expected answer").select_option("billing")
    owner.save()
    owner.open("Add a case")
    owner.type("Message", "Where is my parcel?")
    owner.page.get_by_label("Expected answer").select_option("delivery")
    owner.add()

    owner.export()
    assert len(owner.samples) == 13
    assert owner.passes("charged twice", "That is one for billing.")
    assert not owner.passes("charged twice", "returns")
    assert owner.passes("my parcel", "**Delivery**")
    assert not owner.passes("my parcel", "billing")


def test_rag(owner):
    rows = [("Question", "Documents", "Answer")]
    rows += [(f"When does shop {n} open?", f"Shop {n} opens at {n}.\nIt has a café.", str(n)) for n in range(3, 9)]
    owner.upload(rows, Question="Input", Documents="Passages, for model and judge", Answer="Expected answer")
    owner.page.get_by_label("More about Documents").click()
    owner.choose("Items are parted by, in Documents", "A new line")
    owner.finish_import()

    owner.open("shop 3")
    owner.type("Passage 1", "Shop 3 opens at 10 now.")
    owner.click("Remove passage 2")
    owner.click("Add a passage")
    owner.page.keyboard.type("It is closed on Sundays.")
    owner.click("Move passage 2 up")
    owner.type("Expected answer", "10")
    owner.window.audit()
    owner.save()
    owner.open("Add a case")
    owner.type("Question", "How many floors are there?")
    owner.click("Add a passage")
    owner.page.keyboard.type("The shop has four floors.")
    owner.type("Expected answer", "4")
    owner.add()

    owner.export()
    edited, added = owner.sample("shop 3"), owner.sample("floors")
    assert parsed(edited["metadata"]["context"]) == ["It is closed on Sundays.", "Shop 3 opens at 10 now."]
    assert "opens at 10 now" in edited["input"]
    assert parsed(added["metadata"]["context"]) == ["The shop has four floors."]
    assert "four floors" in added["input"]
    assert owner.passes("shop 3", "It opens at 10.")
    assert not owner.passes("shop 3", "It opens at 3.")
    assert owner.passes("floors", "There are 4.")


def test_multiple_choice(owner):
    rows = [("Question", "One", "Two", "Three", "Right"), ("What floats?", "Brick", "Cork", "Coin", "B")]
    rows += [(f"What is {n} and {n}?", f"just {n}", "nothing", f"twice {n}", "C") for n in range(1, 6)]
    options = dict.fromkeys(("One", "Two", "Three"), "Options to choose from")
    owner.upload(rows, Question="Input", Right="Expected answer", **options)
    owner.finish_import()

    owner.open("What floats?")
    owner.click("Add an option")
    owner.page.keyboard.type("Anvil")
    owner.click("Move option B down")
    owner.window.audit()
    owner.save()
    owner.open("Add a case")
    owner.type("Question", "Which is a bird?")
    owner.type("Option A", "Bat")
    owner.type("Option B", "Wren")
    owner.page.get_by_label("Option A is right").check()
    owner.page.get_by_label("Option B is right").check()
    owner.add()

    owner.export()
    assert owner.sample("floats")["choices"] == ["Brick", "Coin", "Cork", "Anvil"]
    assert owner.passes("floats", "ANSWER: C")
    assert owner.passes("floats", "Cork")
    assert not owner.passes("floats", "ANSWER: B")
    assert owner.passes("a bird", "Wren")
    assert not owner.passes("a bird", "ANSWER: A")


def test_agent(owner):
    def calls(name, **arguments):
        return {"output": "", "tool_calls": [{"name": name, "arguments": arguments}]}

    tools = "refund(order, reason): Pays an order back\ntrack(order): Says where an order is"
    rows = [("Request", "Tools", "Calls"), ("Refund order 7, it was late", tools, "refund(order=7, reason=late)")]
    rows += [(f"Where is order {n}?", tools, f"track(order={n})") for n in range(11, 16)]
    owner.upload(rows, Request="Input", Tools="Tools on offer", Calls="Expected calls")
    owner.finish_import()

    owner.open("order 11")
    owner.type("Request", "Order 11 came broken")
    owner.choose("Tool of call 1", "refund")
    owner.type("reason", "broken")
    owner.type("order", "eleven")
    owner.window.press("Save")
    owner.window.audit("order must be a")
    assert owner.page.locator("[aria-invalid]").input_value() == "eleven"
    owner.type("order", "11")
    owner.save()

    owner.open("Add a case")
    owner.type("Request", "Get me a person")
    owner.click("Add a tool")
    owner.type("Name of tool 3", "hand_over")
    owner.click("Add an argument")
    owner.page.keyboard.type("urgent")
    owner.choose("Kind of argument 1 of tool 3", "Yes or no")
    owner.click("Add a call")
    owner.choose("Tool of call 1", "hand_over")
    owner.choose("urgent", "Yes")
    owner.add()
    owner.open("Add a case")
    owner.type("Request", "Thank you")
    owner.page.get_by_label("No tool may be called").check()
    owner.add()

    owner.export()
    assert owner.passes("came broken", calls("refund", order=11, reason="broken"))
    assert not owner.passes("came broken", calls("track", order=11))
    assert owner.passes("a person", calls("hand_over", urgent=True))
    assert not owner.passes("a person", calls("hand_over", urgent=False))
    assert "hand_over" in str(owner.sample("a person")["metadata"][TOOLS_KEY])
    assert owner.passes("Thank you", "You are welcome.")
    assert not owner.passes("Thank you", calls("track", order=1))
