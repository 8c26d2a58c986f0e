"""The layouts of multiple-choice benchmarks."""

from caseline.ingest.rows.layouts.layout import Layout
from caseline.ingest.rows.layouts.sample import Sample


def _has_lettered_answers(sample: Sample) -> bool:
    return sample.table.frame.height > 1 and sample.cells("answer").is_in(['"A"', '"B"', '"C"', '"D"']).all()


_TO_READ = {"passage|article|paragraph|story|context": "input"}
_FROM_0, _FROM_1 = {"answer_form": "from-0"}, {"answer_form": "from-1"}
_MARKED = {"instruction": "input", "question|input|inputs": "input", "choices": "choices", "answer": "output"}
_LETTER = {"answer_form": "letter"}
_MIXED = "The options are put in a fixed, mixed order, so that their place does not tell the answer."
_MMLU_HEADER = {"header": ["question", "A", "B", "C", "D", "answer"]}

LAYOUTS = (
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
    Layout("big-bench", "input target_scores", _MARKED, source=_LETTER, accepts_any=True, note=_MIXED),
    Layout(
        "big-bench",
        "inputs multiple_choice_targets multiple_choice_scores",
        _MARKED,
        when=lambda sample: sample.holds(sample.find("multiple_choice_targets") or "", list),
        source=_LETTER,
        accepts_any=True,
        note=_MIXED,
    ),
    Layout(
        "distractors",
        "question correct_answer distractor1|incorrect_answer_1|wrong_answer_1",
        _TO_READ | _MARKED,
        source=_LETTER,
        note=_MIXED,
    ),
)
