"""The layouts of eval tools and platforms."""

from collections.abc import Callable

from caseline.ingest.rows.layouts import annotations, exported, names, promptfoo
from caseline.ingest.rows.layouts.layout import Layout
from caseline.ingest.rows.layouts.sample import Sample


def _is_prefixed(sample: Sample) -> bool:
    """Whether the columns are `input_…`, `output_…` and bookkeeping, as in a CSV file of LangSmith or Phoenix."""
    inputs, outputs = sample.parts("input|inputs"), sample.parts("output|outputs")
    rest = [name for name in sample.header if name not in inputs and name not in outputs]
    is_everyday = list(inputs.values()) == list(outputs.values()) or "tokens" in inputs.values()
    return bool(inputs and outputs) and not is_everyday and all(map(names.is_bookkeeping, rest))


def _has_parts(name: str) -> Callable[[Sample], bool]:
    return lambda sample: bool(sample.parts(name))


def _is_promptfoo_table(sample: Sample) -> bool:
    special = ("__expected", "__description", "__metadata:", "__metric", "__threshold", "__prefix", "__suffix")
    return any(name.lower().startswith(special) for name in sample.header)


def _are_promptfoo_tests(sample: Sample) -> bool:
    return "vars" in sample.header or ("assert" in sample.header and "defaultTest" in sample.table.beside)


_GOLDEN = {
    "context": {"role": "context", "split_at": "|"},
    "retrieval_context": {"role": "retrieval_context", "split_at": "|"},
    "expected_tools": "expected_tools",
    "expectations.must": "rubric",
    "expectations.must_not": "rubric",
}

LAYOUTS = (
    Layout("caseline", "", when=exported.fits, assign=exported.assign, retrieves=True, needs_no_answer=True),
    # Eval tools
    Layout("promptfoo", "", when=_is_promptfoo_table, assign=promptfoo.assign, needs_no_answer=True),
    Layout("promptfoo", "", when=_are_promptfoo_tests, assign=promptfoo.assign, needs_no_answer=True),
    Layout(
        "promptfoo",
        "",
        when=_are_promptfoo_tests,
        reading={"records": "tests"},
        assign=promptfoo.assign,
        needs_no_answer=True,
    ),
    Layout(
        "deepeval",
        "scenario turns",
        {"turns": {"role": "input", "kind": "chat"}, "expected_outcome": "output", **_GOLDEN},
        when=lambda sample: len(sample.filled(sample.find("turns") or "")) == sample.table.frame.height,
        metadata="additional_metadata",
        retrieves=True,
        needs_no_answer=True,
    ),
    Layout(
        "deepeval",
        "scenario expected_outcome|user_description|persona|turns",
        {"scenario": "input", "expected_outcome": "output", **_GOLDEN},
        metadata="additional_metadata",
        retrieves=True,
        needs_no_answer=True,
    ),
    Layout(
        "deepeval",
        "input actual_output|retrieval_context|additional_metadata|source_file|tools_called",
        {"input": "input", "expected_output": "output", **_GOLDEN},
        when=lambda sample: bool(sample.find("expected_output")) or not sample.find("|".join(names.ANSWERS)),
        metadata="additional_metadata",
        retrieves=True,
        needs_no_answer=True,
    ),
    Layout(
        "ragas",
        "user_input reference|reference_contexts|retrieved_contexts|reference_tool_calls|rubrics",
        {
            "user_input": "input",
            "reference": "output",
            "reference_contexts": "context",
            "retrieved_contexts": "retrieval_context",
        },
        needs_no_answer=True,
        retrieves=True,
    ),
    # Ragas 0.1. Beside a system's `answer`, the contexts are what it retrieved.
    Layout(
        "ragas",
        "question contexts answer ground_truth|ground_truths|reference",
        {"question": "input", "ground_truth|ground_truths|reference": "output", "contexts": "retrieval_context"},
        retrieves=True,
    ),
    Layout(
        "ragas",
        "question contexts ground_truth|ground_truths",
        {"question": "input", "ground_truth|ground_truths": "output", "contexts": "context"},
        retrieves=True,
    ),
    Layout(
        "ragas",
        "question ground_truth_context ground_truth",
        {"question": "input", "ground_truth": "output", "ground_truth_context": "context"},
        retrieves=True,
    ),
    Layout(
        "rag",
        "question|query contexts reference",
        {"question|query": "input", "reference": "output", "contexts": "context"},
    ),
    # Platforms. In MLflow's older sets, `response` is what the system answered.
    Layout(
        "mlflow",
        "request expected_facts|expected_retrieved_context|guidelines",
        {"expected_response|expected|ground_truth|answer": "output", "expected_retrieved_context": "context"},
        inputs="request",
        retrieves=True,
    ),
    Layout(
        "mlflow",
        "inputs expectations",
        {"dataset_record_id": "id", "expectations.expected_retrieved_context": "context"},
        inputs="inputs",
        outputs="expectations",
        retrieves=True,
    ),
    Layout(
        "langfuse",
        "input expected_output source_trace_id|dataset_name|dataset_id|status|created_at",
        inputs="input",
        outputs="expected_output",
        metadata="metadata",
    ),
    Layout(
        "langfuse",
        "input expected_output",
        when=lambda sample: "expectedOutput" in sample.header or bool(sample.find("metadata")),
        inputs="input",
        outputs="expected_output",
        metadata="metadata",
        is_common=True,
    ),
    Layout(
        "phoenix",
        "node_id|example_id",
        {"id|example_id": "id"},
        when=_has_parts("input"),
        inputs="input",
        outputs="output",
        metadata="metadata",
    ),
    Layout(
        "phoenix",
        "input output metadata",
        when=_has_parts("input"),
        inputs="input",
        outputs="output",
        metadata="metadata",
        is_common=True,
    ),
    Layout("braintrust", "input _xact_id|root_span_id", inputs="input", outputs="expected", metadata="metadata"),
    Layout(
        "braintrust",
        "input expected metadata|tags",
        inputs="input",
        outputs="expected",
        metadata="metadata",
        is_common=True,
    ),
    Layout(
        "langsmith",
        "inputs outputs|dataset_id|metadata",
        when=_has_parts("inputs"),
        inputs="inputs",
        outputs="outputs",
        metadata="metadata",
    ),
    Layout("langsmith", "", when=_is_prefixed, inputs="input|inputs", outputs="output|outputs", metadata="metadata"),
    Layout(
        "label-studio",
        "data annotations|completions",
        when=_has_parts("data"),
        assign=annotations.assign,
    ),
    # Everyday names
    Layout(
        "deepeval",
        "input expected_output",
        {"input": "input", "expected_output": "output", **_GOLDEN},
        is_common=True,
    ),
    Layout(
        "inspect",
        "input target",
        {"input": "input", "choices": {"role": "choices", "split_at": ","}, "target": "output"},
        metadata="metadata",
        is_common=True,
    ),
    Layout("openai-evals", "input|messages ideal", {"input|messages": "input", "ideal": "output"}, is_common=True),
)
