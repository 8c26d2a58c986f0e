"""Which traces a source's `where` takes."""

from caseline.core.base import hashing
from caseline.core.settings.traces import ScoreRule, Where
from caseline.ingest.traces.messages.conventions import kinds
from caseline.ingest.traces.model import MLFLOW_EVALUATION, Score, Trace

# Langfuse keeps the environments that start with its name for itself.
_EVALUATION_PREFIX = "langfuse"
_EVALUATION_ENVIRONMENTS = ("sdk-experiment", MLFLOW_EVALUATION)


def is_sampled(trace_id: str, where: Where) -> bool:
    """Salted, so that the sample tells nothing about a case's side."""
    return where.sample == 1 or int(hashing.of_bytes(f"sample:{trace_id}".encode())[:8], 16) < where.sample * 2**32


def takes(trace: Trace, where: Where) -> bool:
    failed = where.errors and any(span.error for span in trace.spans)
    scored = where.score is not None and any(meets(score, where.score) for score in trace.scores)
    return (
        (failed or scored or not (where.errors or where.score))
        and is_named(trace, where)
        and (not where.tag or any(tag in where.tag for tag in trace.tags))
        and (not where.environment or trace.environment in where.environment)
    )


def is_named(trace: Trace, where: Where) -> bool:
    return not where.name or (trace.root or min(trace.spans, key=lambda span: span.start)).name in where.name


def is_unwanted_evaluation(trace: Trace, where: Where) -> bool:
    """Whether a judge or an experiment made the trace, and the rule does not ask for it by environment or name."""
    environment = trace.environment or ""
    if environment.startswith(_EVALUATION_PREFIX) or environment in _EVALUATION_ENVIRONMENTS:
        return environment not in where.environment
    root = trace.root
    return root is not None and "evaluator" in kinds(root) and root.name not in where.name


def meets(score: Score, rule: ScoreRule) -> bool:
    if score.name != rule.name:
        return False
    if rule.label is not None and (score.label or "").casefold() != rule.label.casefold():
        return False
    is_low = rule.below is None or (score.value is not None and score.value < rule.below)
    is_high = rule.above is None or (score.value is not None and score.value > rule.above)
    return is_low and is_high
