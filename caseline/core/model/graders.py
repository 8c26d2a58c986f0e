"""Which graders a case has, and `grade`, which applies them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import msgspec

from caseline.core.base import cells
from caseline.core.base.errors import CaselineError
from caseline.core.model.case import Case
from caseline.core.model.checks.replies import NO_VERDICT, NoVerdictError
from caseline.core.model.checks.verdicts import (
    JUDGES,
    MATCHERS,
    Grader,
    Verdict,
    check,
    kind_of,
    overall,
    reply_to,
    require_matcher,
)
from caseline.core.model.grading import normalized, runs_code
from caseline.core.settings.grading import Policy

TAKE_THE_ANSWER = (
    *("answer", "number", "math", "json", "choice", "factuality"),
    *("equals", "iequals", "contains", "icontains", "regex"),
)
_OWN_KINDS = (*TAKE_THE_ANSWER, "tools", "rubric", "faithfulness", "none")


def grade(case: Case, output: Any) -> Verdict:
    """Grade an output by the case's own graders, as Promptfoo, DeepEval and Inspect do on its export.

    `output` is text, another JSON value, or a response, message or list of tool calls as a model's API gives it.
    The result is true for a pass, and has a `reason`. Caseline calls no model, so a case that needs a judge raises
    `CaselineError`, as do one with nothing to grade by and an output of a shape that is not known.
    """
    if not isinstance(case, Case):
        raise CaselineError(f"`grade` takes a case and then an output. It was given a `{type(case).__name__}` first.")
    try:
        graders = _applicable(case.graders)
        reply = reply_to(graders, output)
        return overall(check(grader, reply) for grader in graders)
    except NoVerdictError as error:
        if NO_VERDICT in str(error):
            raise CaselineError(f"Case `{case.id}`: {error}.") from None
        raise CaselineError(
            f"Case `{case.id}` gets no verdict here: {error}. Run an export in an eval tool, or grade the output "
            "yourself and record it with `passed`."
        ) from None
    except RecursionError:
        raise CaselineError(f"Case `{case.id}` gets no verdict: the output is nested too deeply.") from None


def _applicable(graders: Sequence[Grader]) -> list[Grader]:
    """The graders to apply, if none of them needs an eval tool. A case's own assertions also apply beside `none`."""
    if not graders:
        raise NoVerdictError("it lacks what its graders need, such as an expected answer")
    applied = [grader for grader in graders if kind_of(grader) != "none"]
    if not applied:
        raise NoVerdictError("its grader is `none`")
    for grader in applied:
        require_matcher(grader)
    return applied


def graders_of(
    answer: Any, grading: Mapping[str, Any], choices: Sequence[Any] | None, policy: Policy
) -> list[dict[str, Any]]:
    """The graders that must all pass, each with all that it needs. A case that lacks something has none.

    An answer given as `msgspec.Raw` keeps its spelling, such as `1.50`.
    """
    options = option_texts(choices)
    held = _Held(answer_texts(answer, several=policy.answers != "one" or bool(options)), grading, options, policy)
    names = ["choice" if name == "answer" and options else name for name in policy.grade or held.default_names()]
    implied = [held.complete({"type": name}) for name in names]
    if None in implied:
        return []
    return [*filter(None, implied), *map(held.assertion, grading.get("assertions") or ())]


def rules_of(kind: str, policy: Policy) -> dict[str, Any]:
    """The dataset's settings that a grader of this kind goes by."""
    compares_numbers = kind in ("answer", "number", "math")
    rules = {
        "tolerance": compares_numbers and policy.tolerance,
        "decimal_comma": compares_numbers and policy.decimal_comma,
        "labels": kind == "answer" and list(policy.labels),
        "ordered_calls": kind == "tools" and policy.ordered_calls,
        "extra_calls": kind == "tools" and policy.extra_calls,
        "all": kind in ("answer", "choice") and policy.answers == "all",
    }
    return {name: rule for name, rule in rules.items() if rule}


def answer_texts(answer: Any, *, several: bool) -> list[str]:
    """The accepted answers. Any value but a string is its JSON text, as in an export."""
    cell = cells.dumps(answer)
    items = [cell]
    if several and cell.startswith("["):
        listed = (bytes(item).decode() for item in msgspec.json.decode(cell, type=list[msgspec.Raw]))
        items = [item for item in listed if item != '""']  # Every output contains an empty text.
    return list(dict.fromkeys(cells.loads(item) if item.startswith('"') else item for item in items if item != "null"))


def option_texts(choices: Any) -> list[str]:
    """The options as the model sees them. Inspect refuses a blank one."""
    given = choices if isinstance(choices, list | tuple) else ()
    texts = ["" if option is None else option if isinstance(option, str) else cells.dumps(option) for option in given]
    return [text if text.strip() else "(blank)" for text in texts]


def passages_of(grading: Mapping[str, Any]) -> list[str]:
    """All that an answer may rest on."""
    passages = [*(grading.get("context") or ()), *(grading.get("retrieval_context") or ())]
    return list(dict.fromkeys(filter(None, passages)))


@dataclass(frozen=True)
class _Held:
    """What one case holds for its graders."""

    answers: list[str]
    grading: Mapping[str, Any]
    options: list[str]
    policy: Policy

    def default_names(self) -> list[str]:
        names = []
        if self.answers and self.options:
            names.append("choice")
        elif self.answers and not (self.grading.get("rubric") or self.grading.get("assertions")):
            names.append(self.policy.default)
        if self.grading.get("expected_tools") is not None:
            names.append("tools")
        if self.grading.get("rubric"):
            names.append("rubric")
        return names

    def complete(self, given: Grader) -> dict[str, Any] | None:
        """The grader with what it takes from the case, or None if the case does not have that."""
        grader, kind = dict(given), kind_of(given)
        needed: dict[str, Any] = {}
        rules = {
            name: rule for name, rule in rules_of(kind, self.policy).items() if name != "all" or "value" not in given
        }
        if kind in TAKE_THE_ANSWER:
            needed["value"] = self.answers if len(self.answers) > 1 else next(iter(self.answers), None)
            if "all" in rules:
                needed["value"] = self.answers or None
            elif len(self.answers) > 1 and "value" not in given:
                grader["any"] = True
        elif kind in ("tools", "rubric"):
            needed["value"] = self.grading.get("expected_tools" if kind == "tools" else "rubric")
        elif JUDGES.get(kind) == "faithfulness":
            needed["passages"] = passages_of(self.grading) or None
        if kind == "choice":
            needed["choices"] = self.options or None
        completed = {"type": grader["type"], **needed, **rules, **grader}
        return None if any(completed[key] is None for key in needed) else completed

    def assertion(self, given: Grader) -> dict[str, Any]:
        """One of the case's own assertions. What only Promptfoo can apply is wrapped, and stays as it was."""
        readable = None if runs_code(given) else _readable(given)
        grader = self.complete(readable) if readable else None
        return grader or {"type": "promptfoo", "value": dict(given)}


class _Options(msgspec.Struct, rename={"form": "normalizeUnicode", "is_any": "any", "is_all": "all"}):
    """The keys of an assertion that the checks rely on, beside its value."""

    type: str
    tolerance: Annotated[float, msgspec.Meta(ge=0)] = 0
    threshold: float | None = None
    weight: float = 1
    form: bool | Literal["NFC", "NFD", "NFKC", "NFKD"] = False
    is_any: bool = False
    is_all: bool = False
    decimal_comma: bool = False
    ordered_calls: bool = False
    extra_calls: bool = False
    labels: list[str] = []
    choices: list[str] = []
    passages: list[str] = []


def _readable(assertion: Any) -> Grader | None:
    """The assertion as the checks take it, or None if they cannot."""
    try:
        options = msgspec.convert(assertion, _Options)
        kind, value = kind_of(assertion), assertion.get("value")
        if kind == "tools" and value is not None:
            return None if options.is_any else {**assertion, "value": normalized("expected_tools", value)}
    except ValueError:
        return None
    if (options.is_any or options.is_all) and not (kind in TAKE_THE_ANSWER and isinstance(value, list) and value):
        return None
    if kind.endswith(("-any", "-all")) and isinstance(value, str) and '"' not in value:
        assertion = {**assertion, "value": [item.strip() for item in value.split(",") if item.strip()]}
    return assertion if kind in _OWN_KINDS or _is_portable(assertion) else None


def _is_portable(assertion: Grader) -> bool:
    """Whether Caseline knows what Promptfoo does with one of its own assertions."""
    kind, value = kind_of(assertion), assertion.get("value")
    if kind == "assert-set":
        members = assertion.get("assert")
        return isinstance(members, list) and all(map(_is_plain_member, members))
    if kind == "is-json":
        return not value  # A value is a schema.
    if kind.endswith(("-any", "-all")):
        return kind in MATCHERS and isinstance(value, list)
    if kind in JUDGES:
        return JUDGES[kind] == "faithfulness" or bool(value)
    return kind in MATCHERS and isinstance(value, str)


def _is_plain_member(member: Any) -> bool:
    if member is None or _readable(member) != member or "any" in member:
        return False
    kind = kind_of(member)
    is_text = kind in ("equals", "contains", "icontains", "regex") and "value" in member
    return is_text or kind not in (*JUDGES, *_OWN_KINDS, "assert-set")
