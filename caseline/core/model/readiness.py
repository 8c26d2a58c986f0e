"""Whether a case has what its graders need. The log keeps a summary of each case, so that no content is read for it."""

import polars as pl

from caseline.core.base import cells
from caseline.core.model.shape import Shape
from caseline.core.settings.grading import Policy

ANSWER = "expected answer"
_CHOICES, _NO_ITEMS = "choices", "no_items"


def summarized(cases: pl.DataFrame, shape: Shape) -> pl.DataFrame:
    """Set `answered`, and `holds`: the fields of `grading`, whether there are options, and an answer that is `[]`."""
    places = cases["grading"].is_not_null().arg_true()
    keys = pl.Series([",".join(cells.split(text)) for text in cases["grading"][places]], dtype=pl.String)
    marks = [pl.lit(cases["grading"].clear(cases.height).scatter(places, keys))]
    empty_list = "^" + pl.escape_regex(f"{{{cells.dumps(shape.output)}:") + r'\[(?:""|null|,)*\]\}$'
    marks.append(pl.when(pl.col("expected").str.contains(empty_list)).then(pl.lit(_NO_ITEMS)))
    if shape.choices:
        options = pl.lit(cells.member(cases["input"], shape.choices))
        marks.append(pl.when(options.str.starts_with("[") & (options != "[]")).then(pl.lit(_CHOICES)))
    holds = pl.concat_str(marks, separator=",", ignore_nulls=True).replace("", None)
    return cases.with_columns(answered=pl.col("expected").is_not_null(), holds=holds)


def lacks(policy: Policy) -> pl.Expr:
    """What a case lacks in order to be graded, in words. Null if nothing."""
    several = pl.lit(policy.answers != "one") | _holds(_CHOICES)
    has = {
        ANSWER: pl.col("answered") & ~(several & _holds(_NO_ITEMS)),
        "options": _holds(_CHOICES),
        "rubric": _holds("rubric"),
        "expected tools": _holds("expected_tools"),
        "passages": _holds("context", "retrieval_context"),
    }
    if not policy.grade:
        return pl.when(~has[ANSWER] & ~_holds("rubric", "expected_tools", "assertions")).then(pl.lit(ANSWER))
    special = {
        "choice": [ANSWER, "options"],
        "rubric": ["rubric"],
        "tools": ["expected tools"],
        "faithfulness": ["passages"],
        "none": [],
    }
    needs = [need for grader in policy.grade for need in special.get(grader, [ANSWER])]
    return pl.coalesce(*(pl.when(~has[need]).then(pl.lit(need)) for need in needs), pl.lit(None, pl.String))


def _holds(*names: str) -> pl.Expr:
    return pl.col("holds").str.contains(rf"(?:^|,)(?:{'|'.join(names)})(?:,|$)").fill_null(False)
