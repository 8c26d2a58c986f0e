"""Applies the graders that need no model. A grader is plain JSON, such as `{"type": "icontains", "value": "x"}`."""

import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from caseline.core.model.checks.answers import gives_all_answers, gives_amount, gives_answer, stated_json
from caseline.core.model.checks.conclusions import final_answer
from caseline.core.model.checks.options import named_options
from caseline.core.model.checks.patterns import PATTERN_SECONDS, InvalidPatternError, pattern_matches
from caseline.core.model.checks.replies import NoVerdictError, Reply, plain_value, read_reply, without_thinking
from caseline.core.model.checks.values import NOT_JSON, json_text, parse_json, printed, same_json

Grader = Mapping[str, Any]
JUDGES = {
    **dict.fromkeys(("rubric", "llm-rubric", "g-eval", "model-graded-closedqa"), "rubric"),
    **dict.fromkeys(("factuality", "model-graded-factuality"), "factuality"),
    **dict.fromkeys(("faithfulness", "context-faithfulness"), "faithfulness"),
}
"""The graders that need a model, with Promptfoo's names for them."""


class Verdict(int):
    """A grader's result. It is true for a pass and counts as 1 or 0, and `reason` says why."""

    reason: str

    def __new__(cls, passed: bool, reason: str = "") -> "Verdict":
        verdict = super().__new__(cls, bool(passed))
        verdict.reason = reason
        return verdict

    @property
    def passed(self) -> bool:
        """The result as a plain `bool`."""
        return bool(self)

    def __repr__(self) -> str:
        return f"Verdict(passed={self.passed}, reason={self.reason!r})"


def kind_of(grader: Grader) -> str:
    """The grader's type, without `not-`."""
    return str(grader["type"]).removeprefix("not-")


def accepted_values(grader: Grader) -> list[Any]:
    """With `any`, a grader's value is a list of which one must match."""
    return list(grader["value"]) if grader.get("any") else [grader.get("value")]


def reply_to(graders: Sequence[Grader], output: Any) -> Reply:
    """An output as these graders read it. Raises `NoVerdictError` if its shape is not known."""
    output = plain_value(output)
    expects_calls = any(kind_of(grader) == "tools" for grader in graders)
    if expects_calls or output is None or not wants_json(graders):
        return read_reply(output, expects_calls=expects_calls)
    if isinstance(output, str):
        return Reply(without_thinking(output))
    # The wanted value may itself look like a message, so only a message that holds JSON is unwrapped.
    with suppress(NoVerdictError):
        reply = read_reply(output, expects_calls=False)
        is_wanted = any(same_json(wanted_json(value), output) for one in graders for value in accepted_values(one))
        if not is_wanted and isinstance(stated_json(reply.text), dict | list):
            return reply
    return Reply(json_text(output))


def wants_json(graders: Sequence[Grader]) -> bool:
    """Whether an output that is a structure is the answer itself."""
    kinds = set(map(kind_of, graders))
    compared = [value for one in graders if kind_of(one) == "equals" for value in accepted_values(one)]
    return bool(kinds & {"json", "is-json"}) or any(isinstance(wanted_json(value), dict | list) for value in compared)


def require_matcher(grader: Grader) -> None:
    if kind_of(grader) == "promptfoo":
        raise NoVerdictError(f"only Promptfoo can apply this `{grader['value']['type']}` assertion")
    if kind_of(grader) not in MATCHERS:
        raise NoVerdictError(f"`{grader['type']}` needs a model as its judge")


def check(grader: Grader, reply: Reply) -> Verdict:
    """Apply one grader that needs no model."""
    require_matcher(grader)
    kind = kind_of(grader)
    try:
        matched = any(MATCHERS[kind](value, reply, grader) for value in accepted_values(grader))
    except InvalidPatternError as error:
        return Verdict(False, f"`{grader['type']}` fails, as its pattern is not valid: {error}.")
    except TimeoutError:
        raise NoVerdictError(f"the pattern is too large, or took over {PATTERN_SECONDS} s on this output") from None
    return verdict_of(grader, matched, _comparison(grader, reply))


def verdict_of(grader: Grader, matched: bool, why: str) -> Verdict:
    """`not-` turns a match round, and Promptfoo passes any assertion whose weight is 0."""
    passed = matched != str(grader["type"]).startswith("not-") or grader.get("weight") == 0
    return Verdict(passed, f"`{grader['type']}` {'passes' if passed else 'fails'}: {why}")


def overall(results: Iterable[Verdict | NoVerdictError]) -> Verdict:
    """All graders must pass. Unless one fails, one without a verdict leaves the case without one."""
    results = list(results)
    verdicts = [result for result in results if isinstance(result, Verdict)]
    failed = [verdict for verdict in verdicts if not verdict]
    if failed:
        return Verdict(False, " ".join(verdict.reason for verdict in failed))
    for result in results:
        if isinstance(result, NoVerdictError):
            raise result
    return Verdict(True, " ".join(verdict.reason for verdict in verdicts))


def _comparison(grader: Grader, reply: Reply) -> str:
    kind = kind_of(grader)
    actual = f"the output is {_brief(reply.text)}"
    if kind == "tools":
        actual = f"the calls are {_brief(reply.calls)}"
    elif kind == "choice":
        actual = f"the output names {', '.join(chosen_options(grader, reply.text)) or 'no option'}"
    elif kind in ("answer", "number", "math"):
        actual = f"the output's final answer is {_brief(final_answer(reply.text))}"
    return f"{actual}, against {_brief(grader['value'])}." if "value" in grader else f"{actual}."


def chosen_options(grader: Grader, text: str) -> list[str]:
    return named_options(text, grader["choices"], several=bool(grader.get("all")))


def _brief(value: Any) -> str:
    text = json_text(value)
    return text if len(text) <= 200 else f"{text[:100]}…{text[-100:]}"


def _normalized(text: str, grader: Grader) -> str:
    form = grader.get("normalizeUnicode")
    return unicodedata.normalize("NFC" if form is True else form, text) if form else text


def _equals(value: Any, reply: Reply, grader: Grader) -> bool:
    if isinstance(value, dict | list) or value is None:
        return same_json(value, parse_json(reply.text))
    return _normalized(printed(value), grader) == _normalized(reply.text, grader)


def _contains(value: Any, reply: Reply, grader: Grader) -> bool:
    if kind_of(grader).startswith("i"):
        return printed(value).lower() in reply.text.lower()
    return _normalized(printed(value), grader) in _normalized(reply.text, grader)


def _contains_several(value: Any, reply: Reply, grader: Grader) -> bool:
    verdicts = [_contains(item, reply, {"type": grader["type"]}) for item in value]
    return all(verdicts) if kind_of(grader).endswith("-all") else any(verdicts)


def _answer(value: Any, reply: Reply, grader: Grader) -> bool:
    if grader.get("all"):
        return gives_all_answers([printed(item) for item in value], reply.text, grader)
    return gives_answer(printed(value), reply.text, grader)


def _choice(value: Any, reply: Reply, grader: Grader) -> bool:
    return set(chosen_options(grader, reply.text)) == set(value if grader.get("all") else [value])


def wanted_json(value: Any) -> Any:
    """A text that holds JSON stands for that value, as a cell of a CSV file has no other way to give one."""
    parsed = parse_json(value) if isinstance(value, str) else NOT_JSON
    return value if parsed is NOT_JSON else parsed


def _tools(value: Any, reply: Reply, grader: Grader) -> bool:
    """Each expected call needs a call of its own. By default they may come in any order, and none may be left over."""
    left = list(reply.calls)
    if len(left) > len(value) and not grader.get("extra_calls"):
        return False
    is_ordered = grader.get("ordered_calls")
    # Those with arguments choose first, so that one which takes any arguments cannot use up their call.
    for wanted in value if is_ordered else sorted(value, key=lambda call: "arguments" not in call):
        fitting = (
            position
            for position, call in enumerate(left)
            if call["name"] == wanted["name"]
            and ("arguments" not in wanted or same_json(wanted["arguments"], call["arguments"]))
        )
        position = next(fitting, None)
        if position is None:
            return False
        del left[0 if is_ordered else position : position + 1]
    return True


def _assertion_set(value: Any, reply: Reply, grader: Grader) -> bool:
    members = grader["assert"]
    verdicts = [check(member, reply) for member in members]
    if grader.get("threshold") is None:
        return all(verdicts)
    weights = [member.get("weight", 1) for member in members]
    earned = sum(weight for weight, verdict in zip(weights, verdicts, strict=True) if verdict)
    return bool((earned / sum(weights) if earned else 0) >= grader["threshold"])


MATCHERS: dict[str, Callable[[Any, Reply, Grader], bool]] = {
    "equals": _equals,
    "iequals": lambda value, reply, grader: printed(value).lower() == reply.text.lower(),
    "contains": _contains,
    "icontains": _contains,
    "regex": lambda value, reply, grader: pattern_matches(printed(value), reply.text),
    "answer": _answer,
    **dict.fromkeys(("number", "math"), lambda value, reply, grader: gives_amount(printed(value), reply.text, grader)),
    "json": lambda value, reply, grader: same_json(wanted_json(value), stated_json(reply.text)),
    "choice": _choice,
    "tools": _tools,
    # Promptfoo's own assertions, which a case may bring.
    **dict.fromkeys(("contains-any", "contains-all", "icontains-any", "icontains-all"), _contains_several),
    "starts-with": lambda value, reply, grader: reply.text.startswith(printed(value)),
    "is-json": lambda value, reply, grader: parse_json(reply.text) is not NOT_JSON,
    "assert-set": _assertion_set,
}
"""Whether a reply matches one value, by the grader's type."""
