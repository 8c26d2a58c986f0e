"""The text, tool calls and retrieved passages of a model's output, in the spellings of the usual APIs."""

import re
from dataclasses import dataclass, field
from typing import Any

from caseline.core.model.checks.values import NOT_JSON, json_text, json_values_in, parse_json

NO_VERDICT = "Caseline gives no verdict"
"""Results are searched for these words, to tell a reply that was not understood from a wrong one."""

_ARGUMENT_KEYS = ("arguments", "args", "input", "input_parameters", "inputParameters", "parameters", "tool_input")
_NAME_KEYS = ("name", "toolName", "tool_name")
_CALL_KEYS = ("tool_calls", "toolCalls", "tools_called", "function_call", "functionCall", "toolUse")
_CONTENT_KEYS = ("content", "parts", "output", "answer", "response", "result", "text", "refusal", "message", "messages")
_PASSAGE_KEYS = ("retrieval_context", "retrieved_contexts", "contexts", "context", "passages", "source_documents")
_PASSAGE_TEXT_KEYS = ("text", "content", "page_content", "pageContent")
_CALL_TYPES = ("function", "function_call", "tool_use", "tool_call", "tool-call", "custom_tool_call", "mcp_call")
_TEXT_TYPES = ("text", "output_text", "refusal")
_SILENT_TYPE = re.compile(
    r"^(?:(?:redacted_)?thinking|reasoning|mcp_list_tools|server_tool_use|[a-z_]*tool[_-]result|[a-z_]+_call_output"
    r"|(?:web_search|file_search|code_interpreter|image_generation)_call)\Z"
)
_SILENT_KEYS = (
    *("thought", "reasoningContent", "executableCode", "executable_code", "codeExecutionResult"),
    *("code_execution_result", "functionResponse", "function_response", "toolResult"),
)
_SIGNATURE_KEYS = ("thoughtSignature", "thought_signature")
_THOUGHTS = re.compile(
    r"^(?:[ \n]*<(think|thinking|reasoning)>.*?(?:</\1>|\Z)[ \n]*)+|^.*?</think>[ \n]*"
    r"|^(?:(?:Thinking: .*?\nSignature: |Redacted Thinking: )[^\n]*(?:\n\n|\Z))+",
    re.DOTALL,
)
_SHOWN_THINKING = "Thinking: "
_ANSWER_LINE = re.compile(r"answer\b|\\boxed", re.ASCII | re.IGNORECASE)
_CALL_TAG = re.compile(r"</?tool_call>")
_OTHER_CALL_SYNTAX = re.compile(r"\[TOOL_CALLS\]|<function[=_]|<invoke |<\|(?:python_tag|tool_call)|<tool_use>")


class NoVerdictError(Exception):
    """A grader can say neither pass nor fail. The message says why."""


@dataclass
class Reply:
    """What a model said last, and every call that it made, as `{"name": ..., "arguments": ...}`."""

    text: str = ""
    calls: list[dict[str, Any]] = field(default_factory=list)
    passages: list[str] | None = None
    """What the system retrieved for this reply, if it says."""


def plain_value(value: Any) -> Any:
    """An output as JSON would hold it. An SDK's object gives its fields, and a NumPy number its value."""
    if isinstance(value, dict):
        return {str(key): plain_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain_value(item) for item in value]
    if value is None or isinstance(value, str | int | float):
        return value
    convert = getattr(value, "tolist", None) or getattr(value, "model_dump", None)
    if convert:
        return plain_value(convert())
    # An error, or an object that has no text of its own, is no answer. It stays something that is not understood.
    has_text = "__str__" in {name for kind in type(value).__mro__[:-1] for name in vars(kind)}
    return str(value) if has_text and not isinstance(value, BaseException | bytes) else {type(value).__name__: []}


def read_reply(output: Any, *, expects_calls: bool) -> Reply:
    """Raises `NoVerdictError` for a shape that is not known. A bare `{"name": ...}` may be an expected call."""
    if isinstance(output, bool | int | float):
        return Reply(json_text(output))
    reply = Reply(output if isinstance(output, str) else "")
    is_known = isinstance(output, str) or ((expects_calls or output != []) and _gather(output, reply, expects_calls))
    if not is_known:
        raise not_understood(f"it is {_shape_of(output)}")
    reply.text = without_thinking(reply.text)
    _take_calls_from_text(reply, expects_calls)
    return reply


def not_understood(cause: str) -> NoVerdictError:
    return NoVerdictError(
        f'{NO_VERDICT} on this reply, as {cause}. Return text, a model\'s response or {{"output": TEXT}}'
    )


def without_thinking(text: str) -> str:
    """The text after a reasoning model's thoughts, which servers put in tags and Promptfoo after `Thinking:`."""
    answer = _THOUGHTS.sub("", text, count=1)
    if not answer.startswith(_SHOWN_THINKING):
        return answer
    paragraphs = answer.split("\n\n")
    if len(paragraphs) > 2 and not _ANSWER_LINE.search(paragraphs[-1]):
        raise not_understood("nothing shows where its `Thinking:` ends")
    return paragraphs[-1]


def passages_in(value: Any) -> list[str] | None:
    """The retrieved passages that an object lists beside its answer."""
    listed = _first_of(value, _PASSAGE_KEYS) if isinstance(value, dict) else None
    items = [listed] if isinstance(listed, str) else listed
    if not isinstance(items, list):
        return None
    texts = [_first_of(item, _PASSAGE_TEXT_KEYS) if isinstance(item, dict) else item for item in items]
    return texts if all(isinstance(text, str) for text in texts) else None


def _shape_of(output: Any) -> str:
    if isinstance(output, dict):
        return f"an object with the keys {json_text(list(output)[:8])}"
    return (
        "empty" if output is None or output == [] else "a list that holds something else than messages or their parts"
    )


def _take_calls_from_text(reply: Reply, expects_calls: bool) -> None:
    """Providers write calls, or a whole response, into the text as JSON: on lines of their own, or in tags."""
    is_tagged = bool(_CALL_TAG.search(reply.text))
    text, spoken, position, taken = _CALL_TAG.sub("\n", reply.text), "", 0, Reply()
    for start, end, value in json_values_in(text):
        parsed = Reply()
        is_alone = not text[position:start].rpartition("\n")[2].strip(" ") or not text[end:].partition("\n")[0].strip(
            " "
        )
        has_arguments = isinstance(value, dict) and _first_of(value, _ARGUMENT_KEYS) is not None
        is_bare = (expects_calls or is_tagged) and (is_alone or has_arguments)
        if _gather(value, parsed, is_bare) and (parsed.calls or parsed.passages is not None):
            spoken, position = spoken + text[position:start] + parsed.text, end
            taken.calls += parsed.calls
            reply.passages = reply.passages if parsed.passages is None else parsed.passages
    if expects_calls and not taken.calls and (is_tagged or _OTHER_CALL_SYNTAX.search(text)):
        raise not_understood("it holds a tool call that is not in JSON")
    if position:
        reply.text = (spoken + text[position:]).strip(" \n")
        reply.calls = reply.calls or taken.calls


def _gather(value: Any, reply: Reply, bare: bool) -> bool:
    """Add a response, a message, a part, a call or a list of those to the reply. False if it is none of them."""
    if isinstance(value, list):
        return all(_gather(item, reply, bare) for item in value)
    if not isinstance(value, dict):
        return False
    value = {key: item for key, item in value.items() if item is not None}
    kind, role = value.get("type"), value.get("role")
    if role in ("user", "system", "developer", "tool") or kind in ("human", "system", "tool"):
        if (role == "user" or kind == "human") and _is_spoken(value):
            reply.text, reply.calls = "", []  # What came before the user last spoke is history.
        return True
    if kind in _CALL_TYPES or (bare and _is_bare_call(value)):
        call = _call(value)
        reply.calls += [call] if call else []
        return bool(call)
    if value.get("error") or value.get("status") == "failed":
        return isinstance(kind, str) and bool(_SILENT_TYPE.search(kind))
    if (isinstance(kind, str) and _SILENT_TYPE.search(kind)) or any(value.get(key) for key in _SILENT_KEYS):
        return not any(value.get(key) for key in _CALL_KEYS) or _gather_message(value | {"text": ""}, reply, bare)
    if kind in _TEXT_TYPES or value.keys() - {"thought", *_SIGNATURE_KEYS} <= {"text"}:
        text = value.get("text", value.get("refusal", "" if value.keys() & _SIGNATURE_KEYS else None))
        reply.text += text if isinstance(text, str) else ""
        return isinstance(text, str)
    alternatives = _first_of(value, ("choices", "candidates"))
    if isinstance(alternatives, list):
        return bool(alternatives) and _gather(alternatives[0], reply, False)
    return _gather_message(value, reply, bare)


def _gather_message(message: dict[str, Any], reply: Reply, expects_calls: bool) -> bool:
    """A message, or an object that wraps the answer."""
    content, listed_calls = _first_of(message, _CONTENT_KEYS), _first_of(message, _CALL_KEYS)
    is_message = message.get("role") in ("assistant", "model") or message.get("type") == "ai"
    said, listed = Reply(), Reply()
    if isinstance(content, str | bool | int | float):
        said.text = content if isinstance(content, str) else json_text(content)
    elif content is None:
        if listed_calls is None and not is_message:
            return False
    elif not _gather([_as_part(part) for part in content] if isinstance(content, list) else content, said, False):
        return False
    if not _gather(listed_calls or [], listed, True):
        return False
    if expects_calls and not (is_message or listed_calls is not None or said.calls) and _has_steps(message):
        return False
    reply.text = said.text or reply.text
    # LangChain gives each call twice: in the content, and in a list.
    reply.calls += listed.calls or said.calls
    retrieved = (passages_in(message), said.passages, reply.passages)
    reply.passages = next((passages for passages in retrieved if passages is not None), None)
    return True


def _as_part(part: Any) -> Any:
    return {"text": part} if isinstance(part, str) else part


def _has_steps(wrapper: dict[str, Any]) -> bool:
    """Whether calls may be listed under a key that is not known."""
    lists = [item for key, item in wrapper.items() if key not in (*_CONTENT_KEYS, *_PASSAGE_KEYS, "tools")]
    return any(isinstance(items, list) and any(isinstance(item, dict | list) for item in items) for items in lists)


def _is_spoken(message: dict[str, Any]) -> bool:
    """Anthropic, Gemini and Bedrock hand a tool's result over as a user's message."""
    content = _first_of(message, _CONTENT_KEYS)
    parts = content if isinstance(content, list) else [content]
    return any(isinstance(part, str) or (isinstance(part, dict) and part.get("text")) for part in parts)


def _is_bare_call(value: dict[str, Any]) -> bool:
    is_named = _first_of(value, (*_NAME_KEYS, "function")) is not None
    is_message = "role" in value or value.get("type") == "ai" or _first_of(value, _CALL_KEYS) is not None
    return is_named and not is_message


def _call(value: dict[str, Any]) -> dict[str, Any] | None:
    function = value.get("function")
    if isinstance(function, dict):
        value = function
    name = function if isinstance(function, str) else _first_of(value, _NAME_KEYS)
    if not isinstance(name, str):
        return None
    arguments = _first_of(value, _ARGUMENT_KEYS)
    if arguments is None or arguments == "":
        arguments = {}
    elif isinstance(arguments, str) and parse_json(arguments) is not NOT_JSON:
        arguments = parse_json(arguments)
    return {"name": name, "arguments": arguments}


def _first_of(value: dict[str, Any], keys: tuple[str, ...]) -> Any:
    return next((value[key] for key in keys if value.get(key) is not None), None)
