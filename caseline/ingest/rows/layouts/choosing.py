"""Finds a file's layout, and the settings that it means."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from caseline.core.base import cells, words
from caseline.core.base.errors import UnreadableFileError
from caseline.core.base.report import Report
from caseline.core.settings.reading import Limits
from caseline.core.settings.sources import Column, Role, TableSource
from caseline.ingest.readers import Table
from caseline.ingest.rows import paths, pins, records, roles
from caseline.ingest.rows.layouts import following, guessing, leftovers, preparing, promptfoo, questions, usual, values
from caseline.ingest.rows.layouts.choice import Choice
from caseline.ingest.rows.layouts.known import LAYOUTS
from caseline.ingest.rows.layouts.layout import Layout
from caseline.ingest.rows.layouts.plan import RoleDraft
from caseline.ingest.rows.layouts.sample import Sample

Read = Callable[[TableSource], Table]
_LABELLED: dict[str, Role] = {"input": "input", "label": "output"}
_LOSSY_LAYOUTS = ("promptfoo", "bfcl")
"""What these warn of changes the prompt or the verdicts, so it needs a person's consent."""


@dataclass(frozen=True)
class Chooser:
    """Chooses the roles that a source leaves open."""

    source: TableSource
    limits: Limits
    labelled: bool = False
    """Whether the file is a test set, which must have an input and a label by name."""
    earlier: Sequence[Mapping[str, Column]] = ()
    """The roles of the dataset's other sources. The first whose inputs the file has are taken over."""
    is_new: bool = False
    """Whether the source has no cases yet, so that even the columns that it names may get a kind."""

    @property
    def has_nothing_to_choose(self) -> bool:
        """Whether the source says all that there is to say."""
        given = self.source.columns
        lacks_form = not self.source.answer_form and any(column.role == "choices" for column in given.values())
        return roles.are_complete(given, labelled=self.labelled) and not (
            self.source.layout or self.is_new or lacks_form
        )

    def choose(self, read: Read) -> tuple[Choice, Table]:
        """The choice, and the table as it is read with it. Raises `UnreadableFileError`."""
        choice, table = self._choose_roles(read)
        choice.header, choice.warnings = choice.header or table.frame.columns, table.warnings
        is_open = self.source.split_column is None and not self.source.split and not records.is_records(table)
        if is_open and (column := pins.find_column(table, self.source)):
            choice.source["split_column"] = column
        return choice, table

    def _choose_roles(self, read: Read) -> tuple[Choice, Table]:
        source = self.source
        if self.has_nothing_to_choose:
            return Choice(dict(source.columns)), read(source)
        if not source.layout and roles.are_complete(source.columns, labelled=self.labelled):
            table = read(source)
            return self._as_given(Sample(table)), table
        layout, table = self._find_layout(read)
        if records.is_records(table) and records.are_wanted(source):
            return Choice(dict(source.columns), "caseline", dataset=records.dataset_settings(table)), table
        if not layout and source.layout != "none" and promptfoo.tests_are_elsewhere(table):
            raise UnreadableFileError(f"{source.location}: {promptfoo.NO_TESTS}")
        preparation = Report()
        sample = Sample(preparing.prepared(table, layout.name if layout else None, self.limits, preparation))
        inherited = self._inherited(sample)
        plan = RoleDraft(sample, inherited | self._spelled_by(layout, sample))
        if layout and not roles.are_complete(inherited, labelled=self.labelled):
            following.follow(plan, layout)
        elif not roles.are_complete(plan.given, labelled=self.labelled):
            self._go_by_names(plan)
        choice = self._choice(plan, layout)
        if choice.layout in _LOSSY_LAYOUTS and preparation.warnings and not plan.is_given("input"):
            choice.questions.append(questions.about_differences(preparation.warnings))
        if layout and sample.table is not table and not source.layout:  # Each load must prepare the table so.
            choice.source["layout"] = layout.name
        return choice, table

    def _spelled_by(self, layout: Layout | None, sample: Sample) -> dict[str, Column]:
        """The given roles. A new source's get the key, kind and separator that its named layout has for them."""
        given = dict(self.source.columns)
        if not (layout and self.source.layout and self.is_new and given):
            return given
        plan = RoleDraft(sample, {})
        following.follow(plan, layout)
        values.set_kinds(plan)
        for name, column in plan.chosen.items():
            if name in given and column.role in given[name].roles:
                details = column.model_dump(include={"key", "kind", "split_at"}, exclude_defaults=True)
                given[name] = given[name].model_copy(update=details | given[name].model_dump(exclude_defaults=True))
        return given

    def _as_given(self, sample: Sample) -> Choice:
        """The roles of the settings, with the kinds that make chats of their chats."""
        given = dict(self.source.columns)
        if self.is_new and not self.earlier:
            plan = RoleDraft(sample, {})
            plan.chosen = {name: column for name, column in given.items() if column.role == "input"}
            values.set_kinds(plan)
            given |= plan.chosen
        for columns in self.earlier:  # Twins are found only if all sources spell a chat alike.
            kinds = {name: column.kind for name, column in columns.items() if column.kind in ("chat", "system")}
            alike = [name for name in kinds if given.get(name) == Column(role="input")]
            given |= {name: Column(role="input", kind=kinds[name]) for name in alike}
        choice = Choice({n: c for n, c in self._inherited(sample).items() if n not in given} | given)
        values.settle_options(choice, sample, self.source.answer_form, None)
        return choice

    def _find_layout(self, read: Read) -> tuple[Layout | None, Table]:
        forced = self.source.layout
        possible = [layout for layout in LAYOUTS if forced in (None, layout.name)]
        try:
            table = read(self.source)
        except UnreadableFileError:
            if found := next(self._read_otherwise(read, possible, None), None):
                return found
            if forced != "none" and self._names_files_of_tests(read):
                raise UnreadableFileError(f"{self.source.location}: {promptfoo.TESTS_IN_FILES}") from None
            raise
        if records.is_records(table) or table.frame.is_empty():
            return None, table
        sample = Sample(table)
        if self.labelled and not forced and sample.find("input") and sample.find("label"):
            return None, table
        if layout := next((one for one in possible if not one.reading and self._fits(one, sample)), None):
            return layout, table
        if found := next(self._read_otherwise(read, possible, table), None):
            return found
        if forced == "caseline":
            raise UnreadableFileError(f"{self.source.location} is no export of Caseline's. Name another layout.")
        return (self._nearest(possible, sample) if forced and possible else None), table

    def _names_files_of_tests(self, read: Read) -> bool:
        """Whether the file is a Promptfoo config with a file's name among its tests, which is why they are no rows."""
        prompts = Choice({}, source={"records": "prompts", "header": ["prompt"]})
        try:
            tests = read(prompts.applied_to(self.source)).beside.get("tests")
        except UnreadableFileError:
            return False
        listed = cells.loads(tests.decode()) if tests else None
        return isinstance(listed, list) and any(isinstance(test, str) for test in listed)

    def _fits(self, layout: Layout, sample: Sample) -> bool:
        if not all(map(sample.find, layout.marks.split())) or not layout.when(sample):
            return False
        if layout.name == "promptfoo" and not self.source.layout:
            # The layout joins those columns into one, so it cannot go with roles that name them.
            roled = [
                *self.source.columns,
                *(n for one in self.earlier for n, c in one.items() if c.role != "assertions"),
            ]
            return not any(name.lower().startswith("__expected") for name in roled)
        if not layout.is_common or self.source.layout:
            return True
        plan = RoleDraft(sample, self.source.columns)
        following.follow(plan, layout)
        return not (plan.all_doubts or leftovers.unexplained(plan, sample.top))

    def _read_otherwise(self, read: Read, layouts: list[Layout], table: Table | None) -> Iterator[tuple[Layout, Table]]:
        """The layouts that fit once the file is read with their own options."""
        for layout in layouts:
            if not layout.reading or not _is_worth_reading(layout, table, self.source):
                continue
            with suppress(UnreadableFileError):
                other = read(Choice({}, source=dict(layout.reading)).applied_to(self.source))
                if not other.frame.is_empty() and self._fits(layout, Sample(other)):
                    yield layout, other

    def _nearest(self, layouts: list[Layout], sample: Sample) -> Layout:
        """For a layout that is forced on a file which lacks some of its marks."""
        layout = max(layouts, key=lambda one: sum(bool(sample.find(mark)) for mark in one.marks.split()))
        plan = RoleDraft(sample, self.source.columns)
        following.follow(plan, layout)
        if not plan.named("input"):
            wanted = words.listing(f"`{mark.split('|')[0]}`" for mark in layout.marks.split()) or "`inputs`"
            raise UnreadableFileError(
                f"{self.source.location} is not in the layout `{layout.name}`, which has the columns {wanted}. "
                f"The file has {words.quoted(sample.header)}. Name another layout, or give the roles."
            )
        return layout

    def _inherited(self, sample: Sample) -> dict[str, Column]:
        def is_there(name: str) -> bool:
            return sample.find(name.removesuffix(paths.EVERY)) == name.removesuffix(paths.EVERY)

        skipped = {n: c for columns in self.earlier for n, c in columns.items() if c.role == "skip" and is_there(n)}
        taken = {column.role for column in self.source.columns.values()} - {"skip", "metadata"}
        for columns in () if "input" in taken else self.earlier:
            inputs = [name for name, column in columns.items() if column.role == "input"]
            if inputs and all(map(is_there, inputs)):
                return skipped | {n: c for n, c in columns.items() if is_there(n) and c.role not in taken}
        return skipped

    def _go_by_names(self, plan: RoleDraft) -> None:
        top = plan.sample.top
        if self.labelled:
            usual.assign_id(plan, top)
            for name, role in _LABELLED.items():
                if column := plan.sample.find(name):
                    plan.put(column, role)
            if not roles.are_complete(plan.columns, labelled=True):
                rest = RoleDraft(plan.sample, plan.columns)
                guessing.assign_all(rest, top, by_place=False)
                plan.chosen |= rest.chosen
            for name, role in _LABELLED.items():
                if not plan.named(role):  # It is then reported as a missing column.
                    plan.put(name, role)
        else:
            # OpenAI's hosted evals keep each row under `item`.
            guessing.assign_all(plan, (plan.sample.parts("item") if list(top) == ["item"] else None) or top)

    def _choice(self, plan: RoleDraft, layout: Layout | None) -> Choice:
        values.cut_repeated_answer(plan)
        values.set_kinds(plan)
        choice = Choice(plan.columns, layout.name if layout else None, header=plan.sample.header)
        plan.doubts += _doubts_of_answers(plan, layout)
        if layout:
            choice.source |= layout.reading
            choice.dataset |= layout.dataset
            choice.notes += [layout.note] if layout.note else []
        if plan.withheld:
            choice.notes.append(
                f"The model is not shown {words.quoted(plan.withheld)}, named like an answer or a rubric. "
                "If it needs to see that, give it the role `input`."
            )
        if choice.layout == "langfuse" and (status := plan.sample.find("status")):
            choice.source["leave_out"] = {status: "ARCHIVED"}
        values.choose_graders(choice, plan, layout)
        if plan.all_doubts and not self.labelled:
            choice.questions.append(questions.about_roles(choice.columns, plan.all_doubts))
        if not self.labelled:
            values.settle_passages(choice, plan, layout)
        values.settle_options(choice, plan.sample, self.source.answer_form, layout)
        values.settle_decimal_mark(choice, plan.sample)
        choice.source = {name: value for name, value in choice.source.items() if not getattr(self.source, name)}
        return choice


def _doubts_of_answers(plan: RoleDraft, layout: Layout | None) -> Iterator[str]:
    """Why the prompt may show the answer, or the answer may be no right one."""
    sample = plan.sample
    inputs = [name for name in plan.named("input") if name in plan.chosen and not plan.columns[name].also]
    if any(sample.ends_in_answer(name) for name in inputs if sample.find(name)):
        if plan.named("expected_tools") and not (layout and layout.name == "caseline"):
            yield "the chats end with the assistant, so they may show the expected calls"
        elif plan.named("output") and not layout:
            yield "the chats end with the assistant, so they may show the answer"
    if not layout and not leftovers.is_asked(plan) and (wrong := leftovers.wrong_answers(plan)):
        yield f"{words.quoted(wrong)} holds wrong answers and nothing is asked, so the model may have to choose"
    answer = sample.find("answer|response")
    if sample.find("contexts|retrieved_contexts") and answer in plan.named("output") and answer in plan.chosen:
        yield f"in a file from Ragas, `{answer}` is what your system answered, and not the right answer"


def _is_worth_reading(layout: Layout, table: Table | None, source: TableSource) -> bool:
    """Whether a second reading might fit. `table` is the first, or None if that was refused."""
    if "records" in layout.reading:
        steps = set(layout.reading["records"].split("."))
        return not source.records and (table is None or bool(steps & {*table.frame.columns, *table.beside}))
    if source.header or source.header_row:
        return False
    # A header that was lost leaves a row of data in its place, which ends in an answer.
    header = table.frame.columns if table and not table.typed else []
    return table is None or (len(header) == len(layout.reading["header"]) and header[-1] in ("A", "B", "C", "D"))
