"""Promptfoo's tests, made into rows that say in full what Promptfoo would run and check.

Promptfoo adds `defaultTest` to each test, runs a list of values as one test each, and fills `{{name}}` in an
assertion from the test's vars. A case holds the outcome, since its own text is never a template.
"""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Collection
from functools import partial
from typing import Any

from caseline.core.base import cells, words
from caseline.core.base.report import Report
from caseline.core.model import grading
from caseline.core.settings.reading import Limits
from caseline.ingest.readers import Table
from caseline.ingest.rows import assertions, literals
from caseline.ingest.rows.layouts import names, objects, usual
from caseline.ingest.rows.layouts.plan import RoleDraft
from caseline.ingest.rows.roles import Roles

Test = dict[str, Any]
_PLACEHOLDER = re.compile(r'\{\{\s*(?:(?P<path>[^\W\d][\w.]*)|"(?P<text>[^"\\]*)")\s*\}\}')
_TEMPLATE = re.compile(r"\{[{%]")
_CODE = ("javascript", "python", "ruby")
NO_TESTS = (
    "this Promptfoo config lists no tests. Import the file that its `tests:` names, or write out its `scenarios` there."
)
TESTS_IN_FILES = (
    "the `tests:` of this Promptfoo config name other files, which are not opened. Import those, and a copy of the "
    "config without their names if it has other tests."
)
_DEEPEST_VAR = 5
_MOST_FILLED_IN = 1_000_000
_FLAGS = ("disableVarExpansion", "disableDefaultAsserts", "transform")


def assign(plan: RoleDraft) -> None:
    """The roles of a table that `resolved` has made."""
    header = plan.sample.header
    is_flat = "vars" not in header
    variables = {name: name for name in header if not name.startswith("__")} if is_flat else plan.sample.parts("vars")
    column = "__expected" if is_flat else "assert"
    plan.put(column, "assertions")
    has_assertions = column in header and not plan.sample.filled(column).is_empty()
    usual.assign_inputs_among(plan, variables, adds_graders=not has_assertions)
    for name in header:
        if name.startswith("__metadata:"):
            plan.put(name, "metadata", name.removeprefix("__metadata:").removesuffix("[]"))
    if not is_flat and plan.sample.parts("metadata"):
        plan.put("metadata.*", "metadata")
    if "__description" in header:
        plan.put("__description", "metadata", "description")


def resolved(table: Table, limits: Limits, report: Report) -> Table:
    """The table with one row for each test that Promptfoo would run, and all its assertions in one column."""
    is_flat = not {"vars", "assert"} & set(table.frame.columns)
    resolver = _Resolver(table, limits)
    tests = objects.rewritten(table, resolver.flat if is_flat else resolver.nested, report)
    report.warnings += [f"In {words.rows(set(places))}: {cause}." for cause, places in resolver.warnings.items()]
    if tests.frame.height > table.frame.height:
        report.notices.append(f"Lists of vars make {words.count(tests.frame.height, 'case')}, as they do in Promptfoo.")
    if resolver.hidden:
        hidden = words.quoted(sorted(resolver.hidden))
        report.notices.append(f"Only assertions use {hidden}, so the model is not shown that. It is metadata.")
    report.warnings += resolver.passed_over()
    if "defaultTest" in table.beside:
        report.notices.append("Applied `defaultTest` to each test.")
    return tests


def warn_of_new_vars(table: Table, bound: Roles, named: Collection[str], report: Report) -> None:
    """A var that came after the roles were saved is metadata, so the model would not see it."""
    is_flat = "vars" not in table.frame.columns
    kept = [one.column for one in bound.all("metadata") if one.name not in named and not names.tells_answer(one.key)]
    new = [name for name in kept if (not name.startswith("__") if is_flat else name.startswith("vars."))]
    if new:
        report.warnings.append(
            f"No role is given for {words.quoted(new)}, so the model does not see it. "
            "Add it under `columns:` as `input` and run with --rekey, or add it as `metadata`."
        )


def tests_are_elsewhere(table: Table) -> bool:
    """Whether the file is a config without tests of its own, so that its rows would be providers or prompts."""
    keys = {*table.beside, table.under} if table.under else set(table.frame.columns)
    return {"prompts", "providers"} <= keys and table.under != "tests" and "vars" not in keys


class _Resolver:
    """Resolves tests one by one, and collects the rows that earn each warning."""

    def __init__(self, table: Table, limits: Limits) -> None:
        self._room = limits.run_cases
        self.warnings: dict[str, list[int]] = defaultdict(list)
        self.hidden: set[str] = set()
        """The vars that only assertions use."""
        self._beside = {key: cells.loads(value.decode()) for key, value in table.beside.items()}
        self._prompts = _written_prompts(self._beside.get("prompts"))

    def passed_over(self) -> list[str]:
        """Warnings of what else in the config changes its tests."""
        notes = []
        if self._beside.get("scenarios"):
            notes.append("The config's `scenarios` are not imported. Write them out under `tests:`.")
        providers = self._beside.get("providers")
        for provider in providers if isinstance(providers, list) else ():
            match provider:
                case {"config": {"tools": _} | {"functions": _}}:
                    return [
                        *notes,
                        "A provider's tools are not imported. Give them to the provider that runs the export.",
                    ]
        return notes

    def flat(self, row: Test, number: int) -> list[Test]:
        """A row of a CSV file or sheet."""
        row = {name.lower() if name.lower().startswith("__expected") else name: value for name, value in row.items()}
        variables = _interlinked({name: value for name, value in row.items() if not name.startswith("__")})
        row |= variables
        lines = [literals.as_text(value) for name, value in row.items() if name.startswith("__expected")]
        checks = [assertions.from_line(line) for line in lines if line.strip()]
        kept: Test = {}
        for name, value in row.items():
            config = re.fullmatch(r"__config:__expected([0-9]*):threshold", name)
            if config and 0 < int(config[1] or 1) <= len(checks) and value != "":
                checks[int(config[1] or 1) - 1]["threshold"] = _number(value)
            elif name.startswith("__metadata:") and name.endswith("[]"):
                items = re.split(r"(?<!\\),", literals.as_text(value)) if value else []
                kept[name] = [item.strip().replace("\\,", ",") for item in items]
            elif not config and not name.startswith("__expected") and name not in ("__metric", "__threshold"):
                kept[name] = value
            if value and name in ("__prefix", "__suffix", "__providerOutput"):
                self._has_no_effect(name, number)
        if row.get("__metric"):
            checks = [check | {"metric": row["__metric"]} for check in checks]
        threshold = _number(row["__threshold"]) if row.get("__threshold") not in (None, "") else None
        self._warn_of_files(variables, number)
        self._warn_of_answers(checks, variables, number)
        return [kept | {"__expected": _together(self._filled(checks, variables, number), threshold)}]

    def nested(self, row: Test, number: int) -> list[Test]:
        """A test of a YAML or JSON file."""
        test = self._dereferenced(row)
        default = _part({"defaultTest": self._dereferenced(self._beside.get("defaultTest"))}, "defaultTest", dict)
        options = _part(default, "options", dict) | _part(test, "options", dict)
        variables = _part(default, "vars", dict) | _part(test, "vars", dict)
        inherited = [] if options.get("disableDefaultAsserts") else _part(default, "assert", list)
        checks = [*inherited, *_part(test, "assert", list)]
        metadata = _part(default, "metadata", dict) | _part(test, "metadata", dict)
        if options.get("transform"):
            checks = _transformed(checks, options["transform"])
        unused = [f"options.{name}" for name in options if name not in _FLAGS]
        for name in [*unused, *({"provider", "providerOutput", "assertScoringFunction"} & test.keys())]:
            self._has_no_effect(name, number)
        kept = {name: value for name, value in test.items() if name not in ("options", "threshold", "metadata")}
        kept |= {"metadata": metadata} if metadata else {}
        kept |= {"options": options} if unused else {}
        self._warn_of_files(variables, number)

        hidden = self._only_graded(checks, variables)
        self.hidden |= hidden
        if self._prompts is None:
            self._warn_of_answers(checks, variables, number)

        values = [_values(value, expand=not options.get("disableVarExpansion")) for value in variables.values()]
        if math.prod(map(len, values)) > max(1, self._room):
            raise ValueError("the lists of vars make more cases than `limits.run_cases`. Shorten them")
        tests = []
        for combination in itertools.product(*values):
            own = _interlinked(dict(zip(variables, combination, strict=True)))
            filled = self._filled(checks, own, number)
            threshold = test.get("threshold", default.get("threshold"))
            shown = {name: value for name, value in own.items() if name not in hidden}
            unshown = {"metadata": metadata | {name: own[name] for name in sorted(hidden)}} if hidden else {}
            tests.append(kept | unshown | {"vars": shown, "assert": _together(filled, threshold)})
        self._room -= len(tests)
        return tests

    def _only_graded(self, checks: list[Any], variables: Test) -> set[str]:
        """The vars that an assertion fills in and no prompt names. An export would show them to the model."""
        if self._prompts is None or any(grading.runs_code(check) for check in checks if isinstance(check, dict)):
            return set()
        unused = {name for name in _placeholders(checks) & variables.keys() if name not in self._prompts}
        # Judges read `context` and `query` themselves, and a var that is named as an answer becomes the answer.
        hidden = {name for name in unused - {"context", "query"} if not names.tells_answer(name)}
        return hidden if variables.keys() - unused else set()

    def _warn_of_answers(self, checks: list[Any], variables: Test, number: int) -> None:
        """Without the prompts, there is no telling whether such a var is the model's to see."""
        for name in sorted(_placeholders(checks) & variables.keys()):
            if len(variables) > 1 and not (
                names.tells_answer(name) or names.tells_rubric(name) or names.tells_input(name)
            ):
                advice = "If it is the answer and still an input, give it the role `metadata`"
                self.warnings[f"an assertion uses the var `{name}`. {advice}"].append(number)

    def _dereferenced(self, value: Any, depth: int = 0) -> Any:
        """With each `$ref` to the config replaced. Those inside vars and values are data, such as a JSON Schema."""
        match value:
            case {"$ref": str(pointer)}:
                target: Any = self._beside
                for step in pointer.removeprefix("#/").split("/"):
                    target = target.get(step) if isinstance(target, dict) else None
                if target is None or depth > 2:
                    raise ValueError("a `$ref` leads out of the file or round in it. Write what it stands for")
                return self._dereferenced(target, depth + 1)
            case {"assert": inner}:
                return value | {"assert": self._dereferenced(inner, depth)}
            case [*items]:
                return [self._dereferenced(item, depth) for item in items]
        return value

    def _filled(self, checks: list[Any], variables: Test, number: int) -> list[Any]:
        filled = []
        for check in checks:
            match check:
                case {"assert": list(inner)}:
                    check = check | {"assert": self._filled(inner, variables, number)}
                case {"type": str(kind), "value": str(text)}:
                    check = check | {"value": self._text(text, variables, number, kind)}
                case {"type": str(kind), "value": list(items)}:
                    texts = [
                        self._text(item, variables, number, kind) if isinstance(item, str) else item for item in items
                    ]
                    check = check | {"value": texts}
            filled.append(check)
        return filled

    def _text(self, template: str, variables: Test, number: int, kind: str) -> str:
        if _TEMPLATE.search(_PLACEHOLDER.sub("", template)) and kind.removeprefix("not-") not in _CODE:
            raise ValueError("an assertion is a template that does more than fill in {{name}}. Write out its value")

        def fill(match: re.Match[str]) -> str:
            if match["text"] is not None:
                return match["text"]
            value: Any = variables
            for step in match["path"].split("."):
                value = value.get(step) if isinstance(value, dict) else None
            if value is None:
                self.warnings["an assertion names a var that the test lacks, which stands for no text"].append(number)
            return ",".join(map(literals.as_text, value)) if isinstance(value, list) else literals.as_text(value)

        return _PLACEHOLDER.sub(fill, template)

    def _has_no_effect(self, name: str, number: int) -> None:
        self.warnings[f"`{name}` is kept as metadata, and has no effect on an export"].append(number)

    def _warn_of_files(self, variables: Test, number: int) -> None:
        if any(isinstance(value, str) and value.startswith("file://") for value in variables.values()):
            self.warnings["a var begins with file://. It is kept as text, and no file is opened"].append(number)


def _interlinked(variables: Test) -> Test:
    """The vars, with `{{name}}` in one filled from another. An unknown name stays as it is, and so does an answer's."""
    filled = dict(variables)
    room = _MOST_FILLED_IN

    def fill(match: re.Match[str], within: tuple[str, ...]) -> str:
        nonlocal room
        name = match["path"]
        if name not in variables or name in within or names.tells_answer(name) or len(within) > _DEEPEST_VAR:
            return match[0]
        text = literals.as_text(variables[name])
        room -= len(text) + 1
        if room < 0:
            raise ValueError("the vars fill each other in to over a million characters. Write them out")
        return _PLACEHOLDER.sub(partial(fill, within=(*within, name)), text)

    for name, value in variables.items():
        if isinstance(value, str) and "{{" in value:
            filled[name] = _PLACEHOLDER.sub(partial(fill, within=(name,)), value)
    return filled


def _placeholders(checks: list[Any]) -> set[str]:
    return {match["path"].split(".")[0] for match in _PLACEHOLDER.finditer(cells.dumps(checks)) if match["path"]}


def _written_prompts(prompts: Any) -> set[str] | None:
    """The words inside the prompts' templates. None unless the config itself holds every prompt."""
    listed = prompts if isinstance(prompts, list) else [prompts]
    texts = [prompt.get("raw") if isinstance(prompt, dict) else prompt for prompt in listed]
    if not texts or not all(isinstance(text, str) and _TEMPLATE.search(text) for text in texts):
        return None
    templates = re.findall(r"\{[{%]([^{}]*)", " ".join(map(str, texts)))
    return set(re.findall(r"\w+", " ".join(templates)))


def _part(test: Test, name: str, kind: type) -> Any:
    value = test.get(name) or kind()
    if not isinstance(value, kind):
        raise ValueError(
            f"`{name}` is no {'list' if kind is list else 'mapping'}. If it names a file, put its content here"
        )
    return value


def _number(value: Any) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number):
        raise ValueError("a threshold is not a number. Mend it")
    return number


def _values(value: Any, *, expand: bool) -> list[Any]:
    return value if expand and isinstance(value, list) and value and isinstance(value[0], str) else [value]


def _together(checks: list[Any], threshold: Any) -> list[Any]:
    """A test with a threshold passes on its assertions' mean score, as a set of assertions does."""
    return (
        [{"type": "assert-set", "threshold": threshold, "assert": checks}]
        if checks and threshold is not None
        else checks
    )


def _transformed(checks: list[Any], transform: Any) -> list[Any]:
    """The assertions, each with the test's own transform of the output."""
    changed = []
    for check in checks:
        match check:
            case {"transform": _}:
                raise ValueError("both the test and an assertion have a `transform`. Join them in the assertion")
            case {"assert": list(inner)}:
                check = check | {"assert": _transformed(inner, transform)}
            case dict():
                check = check | {"transform": transform}
        changed.append(check)
    return changed
