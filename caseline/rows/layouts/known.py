"""The known layouts, one row each. The first that fits a file is taken."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from caseline.rows.layouts import exported, names, promptfoo
from caseline.rows.layouts.plan import Plan
from caseline.rows.layouts.sample import Sample
from caseline.settings.sources import LayoutName


@dataclass(frozen=True)
class Layout:
    """The columns that identify a kind of file, and the settings that they mean.

    A column is named in any letter case and with any separators. `a|b` is the first of the two that the file has.
    """

    name: LayoutName
    marks: str
    """The columns that it must have, between spaces."""
    roles: Mapping[str, Any] = field(default_factory=dict)
    """As under `columns:`, for those that the file has. Other columns get tools, rubrics and so on by their names.
    With no roles and no `inputs`, all columns go by their names."""
    assign: Callable[[Plan], None] | None = None
    """Gives the roles instead, for a layout whose table `preparing` rewrites."""
    when: Callable[[Sample], bool] = lambda _: True
    """What the values must be like."""
    inputs: str = ""
    """An object whose members are the inputs. A CSV file may have a column for each."""
    outputs: str = ""
    """Likewise for the answer."""
    metadata: str = ""
    """An object whose members are the metadata."""
    reading: Mapping[str, Any] = field(default_factory=dict)
    """The options without which the file is not read as its maker meant."""
    source: Mapping[str, Any] = field(default_factory=dict)
    """Other settings of the source. `answer_form` holds only where the answers leave a doubt."""
    dataset: Mapping[str, Any] = field(default_factory=dict)
    is_common: bool = False
    """Its names are everyday ones, so it fits only if every other column is accounted for."""
    needs_no_answer: bool = False
    """Its tool runs cases that hold nothing to grade by, so a file of such cases gets `grade: none`."""
    note: str = ""


def _ends_in_answer(column: str) -> Callable[[Sample], bool]:
    def test(sample: Sample) -> bool:
        has_answer = any(names.plain(name) in names.ANSWERS for name in sample.header)
        return not has_answer and sample.ends_in_answer(sample.find(column) or "")

    return test


def _is_prefixed(sample: Sample) -> bool:
    """Whether the columns are `input_…`, `output_…` and bookkeeping, as in a CSV file of LangSmith or Phoenix."""
    inputs, outputs = sample.parts("input|inputs"), sample.parts("output|outputs")
    rest = [name for name in sample.header if name not in inputs and name not in outputs]
    is_everyday = list(inputs.values()) == list(outputs.values()) or "tokens" in inputs.values()
    return bool(inputs and outputs) and not is_everyday and all(map(names.is_bookkeeping, rest))


def _has_parts(name: str) -> Callable[[Sample], bool]:
    return lambda sample: bool(sample.parts(name))


def _has_lettered_answers(sample: Sample) -> bool:
    return sample.table.frame.height > 1 and sample.cells("answer").is_in(['"A"', '"B"', '"C"', '"D"']).all()


def _is_bfcl(sample: Sample) -> bool:
    has_answer = any(names.plain(name) in names.ANSWERS for name in sample.header if name != "ground_truth")
    return not has_answer and sample.holds(sample.find("function") or "", list)


def _is_promptfoo_table(sample: Sample) -> bool:
    special = ("__expected", "__description", "__metadata:", "__metric", "__threshold", "__prefix", "__suffix")
    return any(name.lower().startswith(special) for name in sample.header)


def _are_promptfoo_tests(sample: Sample) -> bool:
    return "vars" in sample.header or ("assert" in sample.header and "defaultTest" in sample.table.beside)


_FREE_TEXT = "Answers are compared exactly. To have a model judge free text, use `--grade factuality`."
_PASSAGE = {"role": "input", "also": "context"}
_CHAT_WITH_ANSWER = {"role": "input", "also": "output", "kind": "chat"}
_SQUAD = {"context": _PASSAGE, "question": "input", "answers.text": {"role": "output", "key": "answers"}}
_GOLDEN = {
    "context": {"role": "context", "split_at": "|"},
    "retrieval_context": {"role": "retrieval_context", "split_at": "|"},
    "expected_tools": "expected_tools",
    "expectations.must": "rubric",
    "expectations.must_not": "rubric",
}
_TO_READ = {"passage|article|paragraph|story|context": "input"}
_FROM_0, _FROM_1 = {"answer_form": "from-0"}, {"answer_form": "from-1"}
_MARKED = {"instruction": "input", "question|input|inputs": "input", "choices": "choices", "answer": "output"}
_LETTER = {"answer_form": "letter"}
_MIXED = "The options are put in a fixed, mixed order, so that their place does not tell the answer."
_MMLU_HEADER = {"header": ["question", "A", "B", "C", "D", "answer"]}

LAYOUTS = (
    Layout("caseline", "", when=exported.fits, assign=exported.assign, needs_no_answer=True),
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
        needs_no_answer=True,
    ),
    Layout(
        "deepeval",
        "scenario expected_outcome|user_description|persona|turns",
        {"scenario": "input", "expected_outcome": "output", **_GOLDEN},
        metadata="additional_metadata",
        needs_no_answer=True,
    ),
    Layout(
        "deepeval",
        "input actual_output|retrieval_context|additional_metadata|source_file|tools_called",
        {"input": "input", "expected_output": "output", **_GOLDEN},
        when=lambda sample: bool(sample.find("expected_output")) or not sample.find("|".join(names.ANSWERS)),
        metadata="additional_metadata",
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
        note=_FREE_TEXT,
    ),
    # Ragas 0.1. Beside a system's `answer`, the contexts are what it retrieved.
    Layout(
        "ragas",
        "question contexts answer ground_truth|ground_truths|reference",
        {"question": "input", "ground_truth|ground_truths|reference": "output", "contexts": "retrieval_context"},
        note=_FREE_TEXT,
    ),
    Layout(
        "ragas",
        "question contexts ground_truth|ground_truths",
        {"question": "input", "ground_truth|ground_truths": "output", "contexts": "context"},
        note=_FREE_TEXT,
    ),
    Layout(
        "ragas",
        "question ground_truth_context ground_truth",
        {"question": "input", "ground_truth": "output", "ground_truth_context": "context"},
        note=_FREE_TEXT,
    ),
    Layout(
        "rag",
        "question|query contexts reference",
        {"question|query": "input", "reference": "output", "contexts": "context"},
        note=_FREE_TEXT,
    ),
    # Platforms. In MLflow's older sets, `response` is what the system answered.
    Layout(
        "mlflow",
        "request expected_facts|expected_retrieved_context|guidelines",
        {"expected_response|expected|ground_truth|answer": "output", "expected_retrieved_context": "context"},
        inputs="request",
    ),
    Layout(
        "mlflow",
        "inputs expectations",
        {"dataset_record_id": "id", "expectations.expected_retrieved_context": "context"},
        inputs="inputs",
        outputs="expectations",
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
    # Chats and instructions
    Layout(
        "openai-chat",
        "messages",
        {"system|system_prompt": "input", "messages": _CHAT_WITH_ANSWER},
        when=_ends_in_answer("messages"),
    ),
    Layout(
        "sharegpt",
        "conversations|conversation",
        {"system|system_prompt": "input", "conversations|conversation": _CHAT_WITH_ANSWER},
        when=_ends_in_answer("conversations|conversation"),
    ),
    Layout(
        "gemini",
        "contents",
        {"system_instruction.parts.0.text": {"role": "input", "key": "system"}, "contents": _CHAT_WITH_ANSWER},
        when=_ends_in_answer("contents"),
    ),
    Layout(
        "alpaca",
        "instruction input output",
        {"system": "input", "history": "input", "instruction": "input", "input": "input", "output": "output"},
        note=_FREE_TEXT,
    ),
    Layout(
        "mt-bench",
        "question_id turns.0",
        {
            "question_id": "id",
            "turns.0": {"role": "input", "key": "question"},
            "reference.0": {"role": "output", "key": "reference"},
        },
        when=lambda sample: sample.holds("turns.0", str),
        dataset={"grade": "none"},
        note="The first turn is the input. Later turns depend on the model's reply, and are kept as metadata.",
    ),
    Layout("healthbench", "prompt rubrics prompt_id", {"prompt_id": "id", "prompt": "input"}),
    Layout(
        "bfcl",
        "question function",
        {"question": "input", "function": "tools", "expected_tools": "expected_tools"},
        when=_is_bfcl,
        needs_no_answer=True,
    ),
    Layout(
        "triviaqa",
        "question answer.aliases",
        {"question": "input", "answer.aliases": {"role": "output", "key": "answers"}},
    ),
    Layout(
        "hotpotqa",
        "question context answer supporting_facts",
        {"context": _PASSAGE, "question": "input", "answer": "output"},
    ),
    # Questions on a passage. SQuAD 2.0 marks some as impossible, and these have no answer.
    Layout("squad", "context question answers.text", {"qid": "id", **_SQUAD}),
    Layout("squad", "context question answers.text", _SQUAD, reading={"records": "data.paragraphs.qas"}),
    # Multiple choice
    Layout(
        "mmlu",
        "question subject choices answer",
        {**_TO_READ, "question": "input", "choices": "choices", "answer": "output"},
        source=_FROM_0,
    ),
    Layout(
        "mmlu",
        "question options answer answer_index",
        {"question": "input", "options": "choices", "answer": "output"},
    ),
    Layout(
        "mmlu",
        "question|input|prompt A B C D answer|target",
        {**_TO_READ, "question|input|prompt": "input", "answer|target": "output"},
        is_common=True,
    ),
    Layout(
        "mmlu",
        "question A B C D answer",
        {"question": "input", "answer": "output"},
        when=_has_lettered_answers,
        reading=_MMLU_HEADER,
    ),
    Layout(
        "arc",
        "question.stem question.choices",
        {"question.stem": {"role": "input", "key": "question"}, "question.choices": "choices", "answer_key": "output"},
    ),
    Layout(
        "arc",
        "question|question_stem choices answer_key",
        {**_TO_READ, "question|question_stem": "input", "choices": "choices", "answer_key": "output"},
    ),
    Layout(
        "hellaswag",
        "ctx endings",
        {"ctx": "input", "endings": "choices", "label": "output"},
        source=_FROM_0,
    ),
    Layout("winogrande", "sentence option1 option2 answer", {"sentence": "input", "answer": "output"}, source=_FROM_1),
    Layout(
        "piqa",
        "goal sol1 sol2",
        {"goal": "input", "sol1": "choices", "sol2": "choices", "label": "output"},
        source=_FROM_0,
    ),
    Layout(
        "siqa",
        "context question answerA answerB answerC label",
        {"context": "input", "question": "input", "label": "output"},
        source=_FROM_1,
    ),
    Layout(
        "copa",
        "premise question choice1 choice2 label",
        {"premise": "input", "question": "input", "label": "output"},
        source=_FROM_0,
    ),
    Layout("medmcqa", "question opa opb opc opd cop", {"question": "input", "cop": "output"}),
    Layout("truthfulqa", "question mc1_targets", _MARKED, source=_LETTER, note=_MIXED),
    Layout("big-bench", "input target_scores", _MARKED, source=_LETTER, note=_MIXED),
    Layout(
        "big-bench",
        "inputs multiple_choice_targets multiple_choice_scores",
        _MARKED,
        when=lambda sample: sample.holds(sample.find("multiple_choice_targets") or "", list),
        source=_LETTER,
        note=_MIXED,
    ),
    Layout(
        "distractors",
        "question correct_answer distractor1|incorrect_answer_1|wrong_answer_1",
        _TO_READ | _MARKED,
        source=_LETTER,
        note=_MIXED,
    ),
    # Kinds of file that no maker defines
    Layout("agent", "messages|input|question|prompt expected_tools|expected_tool_calls", is_common=True),
    Layout("rubric", "prompt|input|question rubric|rubrics|criteria", is_common=True),
    Layout("qa", "question|input answer|answers", is_common=True),
)
