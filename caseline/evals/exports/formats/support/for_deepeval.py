"""Loads an export's goldens, asks a model, and grades its outputs."""

import argparse
import asyncio
import base64
import inspect
import mimetypes
import pkgutil
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from deepeval import evaluate
from deepeval.dataset import EvaluationDataset, Golden
from deepeval.evaluate import ErrorConfig
from deepeval.metrics import BaseMetric, GEval
from deepeval.test_case import LLMTestCase, SingleTurnParams, ToolCall
from deepeval.test_run.test_run import LATEST_FULL_TEST_RUN_FILE_PATH, LATEST_TEST_RUN_FILE_PATH

from caseline.core.model.checks.prompts import (
    JUDGE_OPENING,
    criterion,
    instruction,
    judged_passages,
    judged_reply,
    transcript,
    with_instruction,
    with_labels,
)
from caseline.core.model.checks.replies import NoVerdictError, Reply, read_reply
from caseline.core.model.checks.verdicts import JUDGES, Grader, Verdict, check, kind_of, overall, reply_to, verdict_of

LABELS: list[str] = []
"""The labels of a classification set. The export adds them at the end of this file."""
PASS_OR_FAIL = "The actual output is the reply. Give the highest score if it passes, and the lowest if it does not."
LEAST_SCORE = 0.7
"""What a judge that gives neither score must give for a pass. It is also the default of Promptfoo's `g-eval`."""


def load_goldens(path: Path, metadata: Mapping[str, Any]) -> EvaluationDataset:
    dataset = EvaluationDataset()
    dataset.add_goldens_from_jsonl_file(str(path))
    # DeepEval looks for images in the working directory.
    anchored = f"[DEEPEVAL:IMAGE:{(path.parent / 'images').as_uri()}/"
    for golden in dataset.goldens:
        golden.additional_metadata.update(metadata)
        if isinstance(golden, Golden):
            golden.input = golden.input.replace("[DEEPEVAL:IMAGE:images/", anchored)
    return dataset


class Graders(BaseMetric):
    """Applies each case's own graders. `judge` is a model's name or a `DeepEvalBaseLLM`, by default DeepEval's own.

    With `alone`, a case that has no grader is an error. DeepEval would pass it if this were its only metric.
    """

    def __init__(self, judge: Any = None, alone: bool = True) -> None:
        self.judge, self.alone, self.threshold = judge, alone, 1.0

    @property
    def __name__(self) -> str:
        return "graders"

    def measure(self, test_case: LLMTestCase, *ignored: Any, **options: Any) -> float | None:
        self.score: float | None = None
        self.reason: str | None = None
        self.error: str | None = None
        metadata = test_case.metadata or {}
        wanted = [grader for grader in _graders(metadata, test_case.expected_output) if kind_of(grader) != "none"]
        self.skipped = not (wanted or self.alone or "caseline_error" in metadata)
        try:
            if "caseline_error" in metadata or not wanted:
                raise NoVerdictError(
                    metadata.get("caseline_error", "the case has no grader. Give `metrics` of your own")
                )
            verdict = overall(self._result(grader, test_case, _reply(wanted, test_case)) for grader in wanted)
            self.score, self.reason = float(verdict), verdict.reason
        except NoVerdictError as error:
            self.error = f"No verdict: {error}."
        self.is_successful()
        return self.score

    async def a_measure(self, test_case: LLMTestCase, *ignored: Any, **options: Any) -> float | None:
        return await asyncio.to_thread(self.measure, test_case)

    def is_successful(self) -> bool:
        self.success = self.error is None and self.score == 1
        return self.success

    def _result(self, grader: Grader, test_case: LLMTestCase, reply: Reply) -> Verdict | NoVerdictError:
        try:
            return self._judged(grader, test_case, reply) if kind_of(grader) in JUDGES else check(grader, reply)
        except NoVerdictError as error:
            return error

    def _judged(self, grader: Grader, test_case: LLMTestCase, reply: Reply) -> Verdict:
        # A judge would open the file that a marker names.
        output = judged_reply(reply).replace("[DEEPEVAL:", "[DEEPEVAL ")
        judged = LLMTestCase(input=_conversation(test_case), actual_output=output)
        shown = [SingleTurnParams.INPUT, SingleTurnParams.ACTUAL_OUTPUT]
        passages = judged_passages(grader, reply)
        if passages is not None:
            judged.retrieval_context = [text.replace("[DEEPEVAL:", "[DEEPEVAL ") for text in passages] or ["(none)"]
            shown.append(SingleTurnParams.RETRIEVAL_CONTEXT)
        steps = [JUDGE_OPENING, f"The criterion:\n{criterion(grader)}", PASS_OR_FAIL]
        options = {"model": self.judge, "async_mode": False, "threshold": float(grader.get("threshold", LEAST_SCORE))}
        try:
            metric = GEval(JUDGES[kind_of(grader)], shown, evaluation_steps=steps, **options)
            metric.measure(judged, _show_indicator=False)
        except Exception as error:
            raise NoVerdictError(f"the judge raised {type(error).__name__}: {error}") from error
        self.evaluation_model = metric.evaluation_model
        return verdict_of(grader, metric.is_successful(), metric.reason)


def make_test_case(golden: Any, output: Any) -> LLMTestCase:
    """The test case of a golden and the model's output for it. Of a conversation, the next turn is tested."""
    metadata = golden.additional_metadata
    if isinstance(golden, Golden):
        fields = {name: getattr(golden, name) for name in ("input", "retrieval_context", "expected_tools")}
        expected = golden.expected_output
    else:
        fields = {
            "input": "\n\n".join(f"{turn.role}: {turn.content}" for turn in golden.turns or ()) or golden.scenario
        }
        expected = golden.expected_outcome
    try:
        reply = reply_to(_graders(metadata, expected), output)
    except NoVerdictError as error:
        reply, metadata = Reply(), {**metadata, "caseline_error": str(error)}
    if reply.passages is not None:
        fields["retrieval_context"], metadata = reply.passages, {**metadata, "caseline_retrieved": True}
    test_case = LLMTestCase(
        name=golden.name,
        expected_output=expected,
        context=golden.context,
        tools_called=[ToolCall(name=call["name"], input_parameters=_parameters(call)) for call in reply.calls],
        metadata=dict(metadata),
        **fields,
    )
    # Set afterwards, so that a marker in the output does not make the case multimodal.
    test_case.actual_output = reply.text
    return test_case


def run_goldens(
    model: Callable[..., Any], goldens: Sequence[Any], folder: Path, judge: Any, metrics: Sequence[Any], **options: Any
) -> Any:
    test_cases = []
    for golden in goldens:
        tools = golden.additional_metadata.get("caseline_tools")
        try:
            output = model(
                with_instruction(_messages(golden, folder), _instruction(golden)), **({"tools": tools} if tools else {})
            )
            test_cases.append(make_test_case(golden, asyncio.run(output) if inspect.iscoroutine(output) else output))
        except Exception as error:  # noqa: BLE001 - one failed request must not lose the other results.
            test_cases.append(make_test_case(golden, ""))
            test_cases[-1].metadata["caseline_error"] = f"the model raised {type(error).__name__}: {error}"
    options.setdefault("error_config", ErrorConfig(ignore_errors=True))
    return evaluate(test_cases, [Graders(judge, alone=not metrics), *metrics], **options)


def main(files: Sequence[str], default_file: str, load: Callable[[str], Any], run: Callable[..., Any]) -> int:
    """The runner's command line. It exits with 1 unless every case passes."""
    parser = argparse.ArgumentParser(description="Run the export in DeepEval or, with no model, count its cases.")
    parser.add_argument("model", nargs="?", help="your function, as MODULE:NAME")
    parser.add_argument("--file", choices=files, default=default_file, help="the data file (default: %(default)s)")
    parser.add_argument("--judge", help="a model's name (default: DeepEval's own setting)")
    arguments = parser.parse_args()
    if arguments.model is None:
        for file in files:
            print(file, len(load(file).goldens))
        return 0
    for old_results in (LATEST_TEST_RUN_FILE_PATH, LATEST_FULL_TEST_RUN_FILE_PATH):
        Path(old_results).unlink(missing_ok=True)  # If this eval fails, they must not pass for its own.
    sys.path.insert(0, str(Path.cwd()))
    try:
        model = pkgutil.resolve_name(arguments.model)
    except (ImportError, AttributeError, ValueError) as error:
        parser.error(f"cannot load {arguments.model}: {error}")
    results = run(model, arguments.file, judge=arguments.judge).test_results
    return 0 if all(result.success for result in results) else 1


def _graders(metadata: Mapping[str, Any], expected: str | None) -> list[Grader]:
    plain = [] if expected is None else [{"type": "equals", "value": expected}]
    return with_labels(metadata.get("caseline_graders", plain), LABELS)


def _instruction(golden: Any) -> str:
    return instruction(_graders(golden.additional_metadata, None))


def _reply(graders: Sequence[Grader], test_case: LLMTestCase) -> Reply:
    reply = reply_to(graders, test_case.actual_output or "")
    calls = [{"name": call.name, "arguments": call.input_parameters or {}} for call in test_case.tools_called or ()]
    reply.calls = calls or reply.calls
    if (test_case.metadata or {}).get("caseline_retrieved"):
        reply.passages = list(test_case.retrieval_context)
    return reply


def _conversation(test_case: LLMTestCase) -> str:
    """A golden's own input lacks the system prompt of a conversation. Only it can show the judge an image."""
    messages = (test_case.metadata or {}).get("caseline_messages")
    if not messages or test_case.multimodal:
        return str(test_case.input)
    turns = []
    for message in messages:
        content = message["content"]
        text = content if isinstance(content, str) else "\n".join(part.get("text", "[image]") for part in content)
        turns.append(
            (message["role"], Reply(text, read_reply(message.get("tool_calls", []), expects_calls=True).calls))
        )
    return transcript(turns)


def _parameters(call: Mapping[str, Any]) -> dict[str, Any]:
    arguments = call["arguments"]
    return arguments if isinstance(arguments, dict) else {"(not an object)": arguments}


def _messages(golden: Any, folder: Path) -> list[dict[str, Any]]:
    """What to send to a model, in the form of OpenAI's chat API."""
    if "caseline_messages" in golden.additional_metadata:
        return [_with_pictures(message, folder) for message in golden.additional_metadata["caseline_messages"]]
    if isinstance(golden, Golden):
        return [{"role": "user", "content": golden.input}]
    return [{"role": turn.role, "content": turn.content} for turn in golden.turns]


def _with_pictures(message: dict[str, Any], folder: Path) -> dict[str, Any]:
    def inlined(part: dict[str, Any]) -> dict[str, Any]:
        source = part.get("image_url", {}).get("url", "")
        if not source.startswith("images/"):
            return part
        data = base64.b64encode((folder / "images" / Path(source).name).read_bytes()).decode()
        return {"type": "image_url", "image_url": {"url": f"data:{mimetypes.guess_type(source)[0]};base64,{data}"}}

    content = message["content"]
    return message | {"content": content if isinstance(content, str) else [inlined(part) for part in content]}
