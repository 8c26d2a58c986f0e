"""What a column's name says about it. Names are compared without their letter case and separators."""

import re
from collections.abc import Sequence

from caseline.core.settings.sources import Role


def plain(name: str) -> str:
    """`expectedoutput` for `Expected Output`, `expected_output` and `expectedOutput`."""
    return re.sub(r"[\W_]+", "", name.casefold())


def words_in(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def _names(text: str) -> tuple[str, ...]:
    return tuple(map(plain, text.split()))


INPUTS = _names("input question prompt text")
"""Each of these is an input."""
SOLE_INPUTS = (*INPUTS, "message", "query")
"""Beside one of these, a column of an unknown name is metadata. Beside any other input, it is an input too."""
OTHER_INPUTS = _names(
    """messages conversations conversation chat user_input user_query user_question user_prompt user_message query
    message input_text input_prompt question_text inputs questions instruction problem problem_statement utterance
    sentence request task q ticket tweet"""
)
"""If there is none of those, the first of these is."""
COMPANIONS = _names(
    """system system_prompt system_message instruction instructions passage paragraph article document story premise
    hypothesis sentence1 sentence2 history chat_history conversation_history"""
)
"""Shown beside the input, in this order and before it."""
_ASKS = _names("question questions prompt instruction problem statement request task q messages conversation chat")
SYSTEM = _names("system system_prompt system_message")
ANSWERS = _names(
    """expected expected_output expected_answer expected_answers expected_response expected_result expected_label
    ground_truth ground_truths ground_truth_answer reference_answer reference_answers reference_output correct_answer
    reference_response right_answer best_answer correct_answers correct_option correct_choice gold_answer gold_answers
    golden_answer golden_answers gold gold_label true_label true_answer ideal ideal_answer ideal_response
    accepted_answers answer_key preferred_output final_decision answer answers final_answer label_text label_name label
    target targets reference references output outputs labels output_text target_text
    response completion solution tgt"""
)
"""The first of these is the output."""
GRADING: dict[Role, tuple[str, ...]] = {
    "tools": _names("tools functions available_tools tool_definitions"),
    "context": _names("context contexts reference_contexts reference_context ground_truth_context passages documents"),
    "retrieval_context": _names(
        "retrieval_context retrieval_contexts retrieved_context retrieved_contexts retrieved_documents"
    ),
    "expected_tools": _names(
        """expected_tools expected_tool expected_tool_calls expected_tool_use expected_calls reference_tool_calls
        reference_trajectory expected_trajectory expected_call expected_tool_call tool_to_call correct_tool"""
    ),
    "rubric": _names(
        """rubric rubrics criteria grading_criteria evaluation_criteria grading_rubric grading_notes guidelines
        expected_facts score_rubric scoring_rubric"""
    ),
    "assertions": _names("assert asserts assertion assertions"),
}
ARGUMENTS = _names("arguments expected_arguments tool_arguments args expected_args")
"""Beside a column of expected calls."""
CHOICES = _names("choices options answer_choices answer_options endings")
OPTION = re.compile(r"(|option|opt|op|choice|answer|ans|mcanswer|ending|alternative)([a-z]|[0-9]{1,2})")
"""One of several columns of options: what they share, and its letter or number."""

_INPUT_WORDS = frozenset(_names("input question prompt query text message instruction utterance request sentence"))
_ANSWER_WORDS = frozenset(
    _names(
        """answer answers ans expected truth truths groundtruth gold golden ideal target targets label labels reference
        references solution solutions output outputs response responses completion reply correct chosen"""
    )
)
_SEVERAL_WORDS = frozenset(_names("answer answers ideal target targets reference references truths accepted"))
_PRODUCED_WORDS = frozenset(
    _names(
        """actual predicted prediction predictions generated model llm rejected wrong incorrect distractor hallucinated
        bad"""
    )
)
_RECORD_WORDS = frozenset(
    _names(
        """date dates time timestamp datetime created updated modified added source sources url link citation file
        filename comment comments note notes remark remarks author annotator reviewer owner id ids uuid uid idx index
        key version split splits metadata meta tags difficulty confidence explanation rationale reasoning kwargs
        unnamed reason reasons justification canary license licence qid guid hash no nr year links urls tag
        annotators other extra misc"""
    )
)
_TOPIC_WORDS = frozenset(
    _names("category subcategory subject topic domain language lang locale type level title name description genre")
)


_TRUSTED_WORDS = frozenset(
    _names("expected truth truths groundtruth gold golden ideal reference references correct right true best final")
)
_CLASS_WORDS = frozenset(
    _names(
        """intent sentiment emotion class classification polarity stance queue department team route spam toxic
        translation summary"""
    )
)
_VERDICT_WORDS = frozenset(
    _names("label verdict score rating judgement judgment winner preference preferred correct correctness pass passed")
)
_WORKING_WORDS = frozenset(
    _names(
        """solution solutions equation equations formula derivation calculation steps cot thought thoughts analysis
        decomposition program proof exp test tests"""
    )
)
_MATERIAL_WORDS = frozenset(
    _names(
        """body background scenario situation knowledge table schema code snippet context contexts passage passages
        paragraph paragraphs article document documents story dialogue dialog transcript premise hypothesis claim
        abstract content image images img picture photo figure audio video options choices candidates aspect entity
        word term persona profile policy definition"""
    )
)
_FORM_WORDS = frozenset(_names("type types format start end idx index id length count len tokens toks parse position"))


def is_bookkeeping(name: str) -> bool:
    """A date, a source, a comment and the like, which never become the answer."""
    words = words_in(name)
    if not words or words[-1] in _ANSWER_WORDS | _INPUT_WORDS or plain(name) in ANSWERS:
        return False
    return words[0] in _RECORD_WORDS or not _RECORD_WORDS.isdisjoint(words[-2:]) or plain(name) in _RECORD_WORDS


def may_lead(name: str, *, in_a_pair: bool) -> bool:
    """Bookkeeping that as a file's first column is what the file is about, as in `comment, sentiment`."""
    spelled = plain(name)
    return spelled in ("source", "comment", "note", "remark") or (
        in_a_pair and spelled in ("comments", "notes", "remarks")
    )


def may_answer(name: str) -> bool:
    """Bookkeeping that as the second of two columns is what is asked for, as in `text, author`."""
    return plain(name) in ("author", "owner", "tags", "difficulty", "explanation", "rationale", "reasoning")


def names_the_case(name: str) -> bool:
    """A column that, before the input, is the case's own name, as in `name, question`."""
    return plain(name) in ("name", "case", "casename", "testname", "testcase", "testcasename")


def is_topic(name: str) -> bool:
    """A column that describes a case. Only in a set for classification is it the answer."""
    words = words_in(name)
    is_asked_for = "target" in words  # `target_language`
    return not _TOPIC_WORDS.isdisjoint(words[-1:]) and not tells_answer(name) and not is_asked_for


def is_ask(name: str) -> bool:
    """An input that says what to do with it, unlike a text that is to be classified."""
    return any(word in _ASKS for word in words_in(name)[-1:]) or plain(name) in ("questiontext", "userinput")


def of_the_question(inputs: Sequence[str]) -> str:
    """Among a case's input keys, the likeliest to hold what the user asks."""

    def unlikeliness(name: str) -> tuple[bool, ...]:
        is_aside = is_material(name) or plain(name) in (
            *SYSTEM,
            *GRADING["retrieval_context"],
            "history",
            "chathistory",
        )
        return is_aside, not (is_ask(name) or "query" in words_in(name)), not tells_input(name)

    return min(inputs, key=unlikeliness)


def is_class(name: str) -> bool:
    """What a text is classified by, or turned into."""
    return not _CLASS_WORDS.isdisjoint(words_in(name)[-1:])


def is_trusted(name: str) -> bool:
    """An answer that its name calls the right one, unlike `answer` or `response`, which may be a system's."""
    return not _TRUSTED_WORDS.isdisjoint(words_in(name)) and not is_produced(name)


def is_verdict(name: str) -> bool:
    """What someone made of an answer, in a set for judging answers."""
    return not _VERDICT_WORDS.isdisjoint(words_in(name)[-1:])


def is_reply(name: str) -> bool:
    """What a system may have answered, which a set for judging answers has to show."""
    replies = {"answer", "response", "output", "completion", "reply", "generation", "summary"}
    return not replies.isdisjoint(words_in(name)) and not (describes_another(name) or is_bookkeeping(name))


def is_working(name: str) -> bool:
    """How the answer is reached or checked, which would give it away."""
    return not _WORKING_WORDS.isdisjoint(words_in(name)[-1:]) or plain(name) in ("longanswer", "entrypoint")


def is_material(name: str) -> bool:
    """What a question is often about, and cannot be answered without."""
    return not _MATERIAL_WORDS.isdisjoint(words_in(name)[-1:]) and not tells_answer(name)


def describes_another(name: str) -> bool:
    """A column such as `answer_type` or `question_length`."""
    words = words_in(name)
    return len(words) > 1 and words[-1] in _FORM_WORDS


def is_produced(name: str) -> bool:
    """What some system answered, or a wrong answer."""
    return not _PRODUCED_WORDS.isdisjoint(words_in(name))


def tells_answer(name: str) -> bool:
    """Whether the name says that the column is an answer, right or wrong, so that no prompt may show it."""
    words = set(words_in(name))
    if words & {"language", "lang", "audience", "format", "length", "style", "tone"}:  # `target_language`
        return False
    return plain(name) in ANSWERS or bool(words & (_ANSWER_WORDS | {"prediction", "predictions", "rejected"}))


def tells_rubric(name: str) -> bool:
    return not {"rubric", "rubrics", "grading"}.isdisjoint(words_in(name))


def tells_passage(name: str) -> bool:
    return words_in(name)[-1:] == ["passage"] and not tells_answer(name)


def tells_input(name: str) -> bool:
    is_other = tells_answer(name) or is_bookkeeping(name) or is_topic(name) or describes_another(name)
    return not _INPUT_WORDS.isdisjoint(words_in(name)) and not is_other


def accepts_any(name: str) -> bool:
    """Whether a list under this name is several accepted answers. Under `labels` or `output` it may be one value."""
    return not _SEVERAL_WORDS.isdisjoint(words_in(name))
