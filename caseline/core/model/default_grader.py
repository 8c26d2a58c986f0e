"""How answers are graded when the settings name no grader, and which of them are the labels of a classification set."""

import re
from collections.abc import Callable
from dataclasses import replace

import polars as pl

from caseline.core.base import cells
from caseline.core.model.shape import Shape
from caseline.core.settings.grading import Policy

MOST_LABELS = 200
_MOST_WORDS_OF_A_LABEL = 8
_MOST_POINTS_OF_A_SCALE = 11
_ENOUGH_ANSWERS = 5_000
_NAME_OF_LABELS = re.compile(
    r"(?i)(?:^|[\W_])(?:label|categor(?:y|ie)|class(?:ification)?|intent|sentiment|topic)e?s?$"
)

_NUMBER = r"-?[$€£]?(?:0|[1-9]\d*|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d+(?:[eE][-+]?\d+)?|/[1-9]\d*)?%?"
_ENDS_IN = r"(?i)(?:####|\bthe (?:final )?answer is:?|\banswer:) *"
_FORMULA = r"\\(?:frac|dfrac|sqrt|pi|infty|cdot|begin\{[a-z]*matrix)(?:\b|\d)"
_CODE = (
    r"^(?:SELECT|INSERT|UPDATE|DELETE|CREATE|WITH) .|(?i:^select .* from )"
    r"|^(?:def|function|class|import|return) .*[(:.;=]"
    r"|\w\.\w+\(|\w\([^()]*[=,'\"][^()]*\)|=>|[;{]$|^[a-z]+ .*(?: --?[a-z]| \| )|^\w+ = "
)
_SMALL_WORD = r"(?i)\b(?:the|a|an|is|are|was|were|of|to|in|on|for|with|and|that|it|you|we|has|have|will|can|not)\b"
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"


def answers_of(cases: pl.DataFrame, shape: Shape) -> pl.Series:
    """The cell of each case's expected answer."""
    return cells.unpack(cases["expected"], [shape.output])[shape.output].alias("answer").replace("null", None)


def choose(cases: pl.DataFrame, shape: Shape) -> str | None:
    """The grader that suits most of the cases' answers, if they have any. Of a list, the first item counts."""
    answers = answers_of(cases, shape).drop_nulls()
    if answers.is_empty():
        return None
    if labels_among(answers, shape.output):
        return "answer"
    given = answers.gather_every(1 + len(answers) // _ENOUGH_ANSWERS).to_frame("answer")
    shares = given.select(_first_item(pl.col("answer"))).select(kind=_kind(pl.first(), _is_prose))
    share = {kind: count / given.height for kind, count in shares.group_by("kind").len().iter_rows()}
    if share.get("json", 0) > 0.5:
        return "json"
    if share.get("math", 0) >= 0.1 and share["math"] + share.get("number", 0) > 0.5:
        return "math"
    if share.get("factuality", 0) >= 1 / 3:
        return "factuality"
    return "number" if share.get("number", 0) >= 0.9 else "answer"


def for_each(answers: pl.Series, policy: Policy) -> pl.Series:
    """Each answer's grader: the dataset's default, unless that cannot grade it, as `number` cannot grade a word."""
    if policy.default == "equals":
        return pl.repeat("equals", len(answers), eager=True)
    cell = pl.col("answer")
    item = cell if policy.answers == "one" else _first_item(cell)
    distinct = answers.unique().to_frame("answer").with_columns(item=item)
    is_label = cells.decode(pl.col("item")).is_in(list(policy.labels))
    if policy.default == "answer" and distinct.select(is_label.fill_null(False).all()).item():
        return pl.repeat("answer", len(answers), eager=True)  # The patterns below are slow to compile.
    if policy.default == "factuality":
        own = pl.when(_is_json(pl.col("item"))).then(pl.lit("json")).otherwise(pl.lit("factuality"))
    else:
        own = _kind(pl.col("item"), _is_long_prose if policy.default in ("answer", "math") else _is_prose)
    distinct = distinct.with_columns(own=own, is_label=is_label)
    grader = (
        pl.when(
            cell.str.starts_with("[") & (policy.answers == "all") | pl.col("is_label") & (policy.default == "answer")
        )
        .then(pl.lit("answer"))
        .when(pl.col("own").is_in(["json", "factuality"]))
        .then("own")
        .when(policy.default == "math")
        .then(pl.lit("math"))
        .when((pl.col("own") == "number") & (policy.default == "answer"))
        .then(pl.lit("answer"))
        .otherwise("own")
    )
    graders = distinct.select("answer", grader=grader)
    if graders["grader"].n_unique() == 1:
        return pl.repeat(graders["grader"][0], len(answers), eager=True)
    return answers.to_frame("answer").join(graders, on="answer", how="left", maintain_order="left")["grader"]


def labels_among(answers: pl.Series, output_key: str) -> tuple[str, ...]:
    """The labels, if the answers are those of a classification set: few, short and repeated."""
    counts = answers.drop_nulls().alias("cell").value_counts()
    if not 2 <= counts.height <= 5 * MOST_LABELS or counts["cell"].str.contains(r"^[\[{]").any():
        return ()
    counts = counts.select("count", label=cells.decode(pl.col("cell")).str.strip_chars())
    commonest_first = counts.sort("count", "label", descending=[True, False])
    counts = commonest_first.group_by(pl.col("label").str.to_lowercase().alias("key"), maintain_order=True).agg(
        pl.col("label").first(), pl.col("count").sum()
    )
    labels, total = counts["label"], int(counts["count"].sum())
    are_repeated = 2 * counts.height <= total and 5 * int((counts["count"] == 1).sum()) <= total
    if not (2 <= counts.height <= MOST_LABELS and (are_repeated or _NAME_OF_LABELS.search(output_key))):
        return ()
    if labels.str.contains(f"^{_NUMBER}$").all():
        return _as_scale(labels)
    are_short = (labels.str.count_matches(" ") < _MOST_WORDS_OF_A_LABEL) & ~labels.str.contains(r"[\n\\]")
    are_words = labels.str.contains(r"\p{L}").sum() * 2 > len(labels)
    return tuple(labels.sort()) if are_short.all() and are_words else ()


def labels_of(answers: pl.Series, shape: Shape, policy: Policy) -> tuple[str, ...]:
    """The declared labels, or else those that the answers show."""
    if policy.labels or shape.choices or policy.default == "equals":
        return policy.labels
    if policy.answers == "all":
        lists = answers.filter(answers.str.contains(cells.LIST_OF_TEXTS)).str.json_decode(pl.List(pl.String))
        answers = pl.select(cells.encode(pl.lit(lists.explode()))).to_series()
    return labels_among(answers, shape.output) if policy.grade or policy.default == "answer" else ()


def resolved(cases: pl.DataFrame, shape: Shape, policy: Policy) -> Policy:
    """The policy that a new dataset of these cases gets."""
    answers = answers_of(cases, shape)
    policy = replace(policy, default=choose(cases, shape) or policy.default)
    return replace(policy, labels=labels_of(answers, shape, policy))


def _as_scale(numbers: pl.Series) -> tuple[str, ...]:
    """Numbers are labels if they are classes or ratings, such as 0 and 1, or 1 to 5."""
    points = numbers.cast(pl.Int64, strict=False).sort()
    if points.has_nulls() or len(points) > _MOST_POINTS_OF_A_SCALE or points[0] not in (-1, 0, 1):
        return ()
    return tuple(map(str, points)) if points[-1] - points[0] == len(points) - 1 else ()


def _first_item(cell: pl.Expr) -> pl.Expr:
    return pl.coalesce(cell.str.extract(r'^\[("(?:[^"\\]|\\.)*"|[^"\[\]{},]+)[,\]]'), cell)


def _kind(cell: pl.Expr, is_prose: Callable[[pl.Expr], pl.Expr]) -> pl.Expr:
    """The grader that one answer calls for."""
    text = cells.decode(cell).str.strip_chars()
    return (
        pl.when(_is_json(cell))
        .then(pl.lit("json"))
        .when(text.str.contains(r"\\(?:boxed|fbox) ?\{"))
        .then(pl.lit("math"))
        .when(text.str.contains(rf"(?:^|{_ENDS_IN}){_NUMBER}\.?$"))
        .then(pl.lit("number"))
        .when(text.str.contains(_FORMULA) & ~text.str.contains(r"(?:\b[a-z]{3,} [^\n]*){3}"))
        .then(pl.lit("math"))
        .when(text.str.contains(rf"{_ENDS_IN}(?:\S+ ){{0,3}}\S+$") | ~is_prose(text))
        .then(pl.lit("answer"))
        .otherwise(pl.lit("factuality"))
    )


def _is_json(cell: pl.Expr) -> pl.Expr:
    """A structure, or text that holds one. Brackets alone, such as `[ ]`, are signs."""
    may_hold_one = pl.when(cell.str.contains(r'^"(?:\s|\\n)*[\[{].*["\d].*[\]}](?:\s|\\n)*"$')).then(cell)
    return cell.str.contains(r"^[\[{]") | cells.decode(may_hold_one).str.json_path_match("$").is_not_null()


def _is_prose(text: pl.Expr) -> pl.Expr:
    """Sentences and code, which can be right in other words."""
    words = text.str.count_matches(r"\S+")
    is_phrase = (text.str.count_matches(_SMALL_WORD) >= 2) | text.str.contains(r"^\p{Lu}.*(?: \p{Ll}+){3}")
    return (
        _is_long_prose(text)
        | ((words >= 3) & _is_sentence(text))
        | ((words >= 6) & is_phrase)
        | text.str.contains(_CODE)
    )


def _is_long_prose(text: pl.Expr) -> pl.Expr:
    words = text.str.count_matches(r"\S+")
    has_clauses = (words >= 12) & (text.str.count_matches(_SMALL_WORD) * 5 >= words)
    is_unspaced = (text.str.count_matches(UNSPACED) > 15) | text.str.contains("[。！？]")
    return ((words >= 5) & (_is_sentence(text) | text.str.contains("\n"))) | has_clauses | (words > 40) | is_unspaced


def _is_sentence(text: pl.Expr) -> pl.Expr:
    return text.str.contains(r"""[.!?]["')”]?$""") & text.str.contains(r" \p{Ll}")
