"""The solver and the scorer of an export's tasks."""

import functools
import logging
from typing import Any

from inspect_ai.model import ChatMessage, ChatMessageAssistant, ChatMessageTool, ChatMessageUser, get_model, model_roles
from inspect_ai.scorer import (
    CORRECT,
    INCORRECT,
    Score,
    Scorer,
    Target,
    accuracy,
    model_graded_qa,
    scorer,
    stderr,
)
from inspect_ai.solver import Generate, Solver, TaskState, multiple_choice, solver
from inspect_ai.tool import ToolInfo

from caseline.core.model.checks.prompts import (
    CHOICE_INSTRUCTION,
    CHOICES_INSTRUCTION,
    criterion,
    facts,
    instruction,
    judged_passages,
    transcript,
    with_labels,
)
from caseline.core.model.checks.replies import NO_VERDICT, NoVerdictError, Reply, passages_in
from caseline.core.model.checks.verdicts import (
    JUDGES,
    Grader,
    Verdict,
    check,
    chosen_options,
    kind_of,
    overall,
    reply_to,
    verdict_of,
)

LABELS: list[str] = []
"""The labels of a classification set. The export adds them at the end of this file."""
NO_JUDGE = "no judge is named, and a model does not judge itself. Add `--model-role grader=MODEL`"
JUDGE_TEMPLATE = "{criterion}\n\nThink it through, and end with the line `GRADE: C` if it passes or `GRADE: I` if not."
MOST_TURNS = 8
NO_RESULT = "The call is noted. This is a test, so the tool was not run and has no result. Do not call it again."


@solver
def respond() -> Solver:
    """Asks the model, with the sample's options and tools if it has any."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        if "caseline_tools" in state.metadata or _expected_calls(state) is not None:
            generate = _generate_with_tools
        if state.choices:
            several = any(grader.get("all") for grader in _graders(state))
            template = "{question}\n\n{choices}\n\n" + (CHOICES_INSTRUCTION if several else CHOICE_INSTRUCTION)
            return await multiple_choice(template=template, multiple_correct=several)(state, generate)
        if text := instruction(_graders(state)):
            if state.messages[-1].role == "user":
                state.messages[-1].text += f"\n\n{text}"
            else:
                state.messages.append(ChatMessageUser(content=text))
        return await generate(state)

    return solve


async def _generate_with_tools(state: TaskState, *ignored: Any, **config: Any) -> TaskState:
    """The tools are declarations, and nothing is executed. The model goes on while there is more to grade."""
    tools = [ToolInfo(**{"description": ""} | tool["function"]) for tool in state.metadata.get("caseline_tools", [])]
    needs_text = [kind_of(grader) for grader in _graders(state)] != ["tools"]
    previous = None
    for _ in range(MOST_TURNS):
        state.output = await get_model().generate(state.messages, tools=tools)
        calls = state.output.message.tool_calls or []
        made = [(call.function, call.arguments) for call in calls]
        if made == previous:
            break  # The model is going round in circles.
        state.messages.append(state.output.message)
        if not calls or (not needs_text and len(_calls(state)) >= len(_expected_calls(state) or ())):
            break
        state.messages.extend(
            ChatMessageTool(content=NO_RESULT, tool_call_id=call.id, function=call.function) for call in calls
        )
        previous = made
    return state


@scorer(metrics=[accuracy(), stderr()])
def graders() -> Scorer:
    """Applies each sample's own graders. The judge is the model in the role `grader`."""
    ask_judge = model_graded_qa(template=JUDGE_TEMPLATE)

    async def judge(grader: Grader, state: TaskState, reply: Reply) -> Verdict:
        if "grader" not in model_roles():
            _warn_once(f"Some samples get no score: {NO_JUDGE}.")
            raise NoVerdictError(NO_JUDGE)
        known = facts(_conversation(state), judged_passages(grader, reply), reply)
        try:
            score = await ask_judge(state, Target(f"{known}\n\nThe criterion:\n{criterion(grader)}"))
        except Exception as error:
            raise NoVerdictError(f"the judge raised {type(error).__name__}: {error}") from error
        if score.value not in (CORRECT, INCORRECT):
            raise NoVerdictError("the judge gave no grade")
        return verdict_of(grader, score.value == CORRECT, score.explanation)

    async def result(grader: Grader, state: TaskState, reply: Reply) -> Verdict | NoVerdictError:
        try:
            return await judge(grader, state, reply) if kind_of(grader) in JUDGES else check(grader, reply)
        except NoVerdictError as error:
            return error

    async def score(state: TaskState, target: Target) -> Score | None:
        wanted = [grader for grader in _graders(state) if kind_of(grader) != "none"]
        if not wanted:
            return None
        try:
            reply = _reply(state, wanted)
            verdict = overall([await result(grader, state, reply) for grader in wanted])
        except NoVerdictError as error:
            return Score(value=float("nan"), explanation=f"No verdict: {error}.")
        chosen = [", ".join(chosen_options(grader, reply.text)) for grader in wanted if kind_of(grader) == "choice"]
        answer = next(filter(None, chosen), reply.text)
        return Score(value=CORRECT if verdict else INCORRECT, answer=answer, explanation=verdict.reason)

    return score


@functools.cache
def _warn_once(message: str) -> None:
    logging.getLogger(__name__).warning(message)


def _reply(state: TaskState, wanted: list[Grader]) -> Reply:
    """A solver that retrieves passages hands them over as `retrieval_context` in its output's metadata."""
    if state.output.error:
        raise NoVerdictError(f"{NO_VERDICT}, as the model failed: {state.output.error}")
    reply = reply_to(wanted, state.output.completion)
    reply.calls = _calls(state) or reply.calls
    reply.passages = passages_in(state.output.metadata) if reply.passages is None else reply.passages
    return reply


def _conversation(state: TaskState) -> str:
    """The messages before the model's first reply."""
    turns = []
    for message in state.messages:
        if _is_reply(message):
            break
        calls = [
            {"name": call.function, "arguments": call.arguments} for call in getattr(message, "tool_calls", ()) or ()
        ]
        turns.append((message.role, Reply(message.text, calls)))
    return transcript(turns)


def _is_reply(message: ChatMessage) -> bool:
    return isinstance(message, ChatMessageAssistant) and message.source != "input"


def _graders(state: TaskState) -> list[Grader]:
    plain = [] if state.metadata.get("pending") is True else [{"type": "equals", "value": state.target.text}]
    return with_labels(state.metadata.get("caseline_graders", plain), LABELS)


def _expected_calls(state: TaskState) -> list[Any] | None:
    return next((grader["value"] for grader in _graders(state) if kind_of(grader) == "tools"), None)


def _calls(state: TaskState) -> list[dict[str, Any]]:
    """The calls that the model has made, without those of the sample's own chat."""
    replies = filter(_is_reply, state.messages)
    return [
        {"name": call.function, "arguments": None if call.parse_error else call.arguments}
        for message in replies
        for call in message.tool_calls or ()
    ]
