"""Applies the graders that need no model. A grader is plain JSON, such as `{"type": "icontains", "value": "x"}`."""

import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from caseline.model.checks.options import named_option
from caseline.model.checks.patterns import PATTERN_SECONDS, InvalidPatternError, pattern_matches
from caseline.model.checks.replies import Reply, plain_value, read_reply
from caseline.model.checks.values import NOT_JSON, are_close, json_text, last_number, parse_json, printed, same_json

Grader = Mapping[str, Any]
JUDGES = {
    **dict.fromkeys(("rubric", "llm-rubric", "g-eval", "model-graded-closedqa"), "rubric"),
    **dict.fromkeys(("factuality", "model-graded-factuality"), "factuality"),
    **dict.fromkeys(("faithfulness", "context-faithfulness"), "faithfulness"),
}
"""The graders that need a model, with Promptfoo's names for them."""
FAITHFUL = "Every claim in the answer is supported by these passages:\n\n"
"""Faithfulness as a rubric, where a tool has no judge for it."""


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


class NoVerdictError(Exception):
    """A grader can say neither pass nor fail. The message says why."""


def kind_of(grader: Grader) -> str:
    """The grader's type, without `not-`."""
    return str(grader["type"]).removeprefix("not-")


def accepted_values(grader: Grader) -> list[Any]:
    """With `any`, a grader's value is a list of which one must match."""
    return list(grader["value"]) if grader.get("any") else [grader.get("value")]


def judged_texts(grader: Grader) -> list[str]:
    """What a judge is given. Of several texts, each is an accepted answer."""
    values = [grader["passages"]] if JUDGES[kind_of(grader)] == "faithfulness" else accepted_values(grader)
    return ["\n\n".join(map(printed, value)) if isinstance(value, list) else printed(value) for value in values]


def reply_to(graders: Sequence[Grader], output: Any) -> Reply:
    """An output as these graders read it."""
    kinds, output = set(map(kind_of, graders)), plain_value(output)
    if "json" in kinds and "tools" not in kinds and not isinstance(output, str):
        return Reply(json_text(output))  # The wanted value may itself look like a message.
    return read_reply(output, expects_calls="tools" in kinds)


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
    found = f"the output is {_brief(reply.text)}"
    if kind == "tools":
        found = f"the calls are {_brief(reply.calls)}"
    elif kind == "choice":
        found = f"the output names {named_option(reply.text, grader['choices']) or 'no one option'}"
    elif kind == "number":
        number = last_number(reply.text)
        found = "the output has no number" if number is None else f"the output's last number is {str(number)[:80]}"
    return f"{found}, against {_brief(grader['value'])}." if "value" in grader else f"{found}."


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
    found = [_contains(item, reply, {"type": grader["type"]}) for item in value]
    return all(found) if kind_of(grader).endswith("-all") else any(found)


def _number(value: Any, reply: Reply, grader: Grader) -> bool:
    wanted, found = last_number(printed(value)), last_number(reply.text)
    return wanted is not None and found is not None and are_close(wanted, found, grader.get("tolerance", 0))


def wanted_json(value: Any) -> Any:
    """A text that holds JSON stands for that value, as a cell of a CSV file has no other way to give one."""
    parsed = parse_json(value) if isinstance(value, str) else NOT_JSON
    return value if parsed is NOT_JSON else parsed


def _tools(value: Any, reply: Reply, grader: Grader) -> bool:
    """Each expected call needs a call of its own, in any order, and none may be left over."""
    left = list(reply.calls)
    # Those with arguments choose first, so that one which takes any arguments cannot use up their call.
    for wanted in sorted(value, key=lambda call: "arguments" not in call):
        fitting = (
            position
            for position, call in enumerate(left)
            if call["name"] == wanted["name"]
            and ("arguments" not in wanted or same_json(wanted["arguments"], call["arguments"]))
        )
        position = next(fitting, None)
        if position is None:
            return False
        del left[position]
    return not left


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
    "number": _number,
    "json": lambda value, reply, grader: same_json(wanted_json(value), parse_json(reply.text)),
    "choice": lambda value, reply, grader: named_option(reply.text, grader["choices"]) == value,
    "tools": _tools,
    # Promptfoo's own assertions, which a case may bring.
    **dict.fromkeys(("contains-any", "contains-all", "icontains-any", "icontains-all"), _contains_several),
    "starts-with": lambda value, reply, grader: reply.text.startswith(printed(value)),
    "is-json": lambda value, reply, grader: parse_json(reply.text) is not NOT_JSON,
    "assert-set": _assertion_set,
}
"""Whether a reply matches one value, by the grader's type."""
