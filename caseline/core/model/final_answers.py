"""What an answer or an output comes to under a dataset's graders, so that two can be seen to agree."""

from decimal import Decimal

import polars as pl

from caseline.core.model.checks.amounts import IRRATIONAL, result_statement, stated_values
from caseline.core.model.checks.answers import named_label, truth_of
from caseline.core.model.checks.conclusions import final_answer
from caseline.core.model.checks.mentions import spelling
from caseline.core.model.checks.values import parse_json
from caseline.core.settings.grading import Policy

_KEEP_EVERY_BYTE = ("equals", "contains", "regex")


def of(texts: pl.Series, policy: Policy) -> pl.Series:
    """Each text without its reasoning: the number, the label or the final answer that the graders would read."""
    distinct = texts.drop_nulls().unique()
    answers = pl.Series([_read(text, policy) for text in distinct], dtype=pl.String)
    return texts.replace_strict(distinct, answers, default=None, return_dtype=pl.String)


def keys(texts: pl.Series, policy: Policy) -> pl.Series:
    """The same key for two texts that the graders would take for the same answer."""
    short = of(texts, policy)
    if _graders(policy) & set(_KEEP_EVERY_BYTE):
        return short
    distinct = short.drop_nulls().unique()
    return short.replace_strict(distinct, list(map(_key, distinct)), default=None, return_dtype=pl.String)


def _graders(policy: Policy) -> set[str]:
    return set(policy.grade or [policy.default])


def _read(text: str, policy: Policy) -> str:
    graders = _graders(policy)
    if graders & {"number", "math"}:
        statement, is_first = result_statement(text, decimal_comma=policy.decimal_comma)
        values = [] if IRRATIONAL.search(statement) else stated_values(statement, is_first)
        if values:
            decimal = Decimal(values[0].numerator) / Decimal(values[0].denominator)
            return f"{decimal:f}" if decimal == values[0] else str(values[0])
    if graders & {"answer", "number", "math", "choice"} and not isinstance(parse_json(text), dict | list):
        return named_label(text, policy.labels) or final_answer(text)
    return text


def _key(answer: str) -> str:
    spelled = spelling(answer)
    return truth_of(spelled) or spelled
