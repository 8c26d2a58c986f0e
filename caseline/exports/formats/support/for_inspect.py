"""The solver and the scorer of an export's tasks."""

from typing import Any

from inspect_ai.model import ChatMessageAssistant, ChatMessageTool, get_model
from inspect_ai.scorer import (
    CORRECT,
    INCORRECT,
    Score,
    Scorer,
    Target,
    accuracy,
    model_graded_fact,
    model_graded_qa,
    scorer,
    stderr,
)
from inspect_ai.solver import Generate, Solver, TaskState, multiple_choice, solver
from inspect_ai.tool import ToolInfo

from caseline.model.checks.options import CHOICE_INSTRUCTION, named_option
from caseline.model.checks.verdicts import (
    FAITHFUL,
    JUDGES,
    Grader,
    NoVerdictError,
    Verdict,
    check,
    judged_texts,
    kind_of,
    overall,
    reply_to,
    verdict_of,
)

MOST_TURNS = 8
NO_RESULT = "The call is noted. This is a test, so the tool was not run and has no result. Do not call it again."


@solver
def respond() -> Solver:
    """Asks the model, with the sample's options and tools if it has any."""
    choose = multiple_choice(template="{question}\n\n{choices}\n\n" + CHOICE_INSTRUCTION)

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        if "caseline_tools" in state.metadata or _expected_calls(state) is not None:
            generate = _generate_with_tools
        return await (choose(state, generate) if state.choices else generate(state))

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
    """Applies each sample's own graders. The judge is the model in the role `grader`, or else the one being tested."""
    judges = {"rubric": model_graded_qa(), "faithfulness": model_graded_qa(), "factuality": model_graded_fact()}

    async def judge(grader: Grader, state: TaskState) -> Verdict:
        kind = JUDGES[kind_of(grader)]
        scores = []
        for text in judged_texts(grader):
            scores.append(await judges[kind](state, Target(FAITHFUL + text if kind == "faithfulness" else text)))
            if scores[-1].value == CORRECT:
                return verdict_of(grader, True, scores[-1].explanation)
        if any(score.value != INCORRECT for score in scores):
            raise NoVerdictError("the judge gave no grade")
        return verdict_of(grader, False, scores[-1].explanation)

    async def score(state: TaskState, target: Target) -> Score | None:
        wanted = [grader for grader in _graders(state) if kind_of(grader) != "none"]
        if not wanted:
            return None
        text, calls = state.output.completion, _calls(state)
        reply = reply_to(wanted, text)
        if calls:
            reply.text, reply.calls = text, calls
        results: list[Verdict | NoVerdictError] = []
        for grader in wanted:
            try:
                results.append(await judge(grader, state) if kind_of(grader) in JUDGES else check(grader, reply))
            except NoVerdictError as error:
                results.append(error)
        try:
            verdict = overall(results)
        except NoVerdictError as error:
            return Score(value=float("nan"), explanation=f"No verdict: {error}.")
        chosen = [named_option(text, grader["choices"]) for grader in wanted if kind_of(grader) == "choice"]
        answer = next(filter(None, chosen), text)
        return Score(value=CORRECT if verdict else INCORRECT, answer=answer, explanation=verdict.reason)

    return score


def _graders(state: TaskState) -> list[Grader]:
    plain = [] if state.metadata.get("pending") is True else [{"type": "equals", "value": state.target.text}]
    return list(state.metadata.get("caseline_graders", plain))


def _expected_calls(state: TaskState) -> list[Any] | None:
    return next((grader["value"] for grader in _graders(state) if kind_of(grader) == "tools"), None)


def _calls(state: TaskState) -> list[dict[str, Any]]:
    """The calls that the model has made, without those of the sample's own chat."""
    replies = [m for m in state.messages if isinstance(m, ChatMessageAssistant) and m.source != "input"]
    return [
        {"name": call.function, "arguments": None if call.parse_error else call.arguments}
        for message in replies
        for call in message.tool_calls or ()
    ]
