"""The layouts of chats, instructions and public benchmarks, apart from multiple choice."""

from collections.abc import Callable

from caseline.ingest.rows.layouts import names
from caseline.ingest.rows.layouts.layout import Layout
from caseline.ingest.rows.layouts.sample import Sample


def _ends_in_answer(column: str) -> Callable[[Sample], bool]:
    def test(sample: Sample) -> bool:
        has_answer = any(names.plain(name) in names.ANSWERS for name in sample.header)
        return not has_answer and sample.ends_in_answer(sample.find(column) or "")

    return test


def _is_bfcl(sample: Sample) -> bool:
    has_answer = any(names.plain(name) in names.ANSWERS for name in sample.header if name != "ground_truth")
    return not has_answer and sample.holds(sample.find("function") or "", list)


_PASSAGE = {"role": "input", "also": "context"}
_CHAT_WITH_ANSWER = {"role": "input", "also": "output", "kind": "chat"}
_SQUAD = {"context": _PASSAGE, "question": "input", "answers.text": {"role": "output", "key": "answers"}}

LAYOUTS = (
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
)
