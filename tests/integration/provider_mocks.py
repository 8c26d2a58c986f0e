"""Runs an export through the tools' own providers, against mocks of the providers' APIs on this process's loopback.

    python provider_mocks.py TOOL RUNNER SCRIPT [PROMPTFOO]

SCRIPT is a JSON list. The model gives the first entry whose `when` is in its request: its `thought`, `text` and
`calls`, or an error if it is `down`. `seen.json` gets each request, by API.
"""

import json
import os
import runpy
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from stand_ins import openai_message, raise_loopback

script = []
seen = {}


def chat(thought, text, calls):
    message = openai_message({"text": text, "calls": calls}) | {"reasoning_content": thought}
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}
    return {"id": "r", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice], "usage": usage}


def responses(thought, text, calls):
    done = {"status": "completed"}
    said = [{"type": "output_text", "text": text, "annotations": []}]
    output = [
        {"id": "rs", "type": "reasoning", "summary": [{"type": "summary_text", "text": thought}]},
        {"id": "ws", "type": "web_search_call", "action": {"type": "search", "query": thought}, **done},
        {"id": "m", "type": "message", "role": "assistant", "content": said, **done},
        *(
            {"id": f"f{n}", "call_id": f"c{n}", "type": "function_call", "name": name, "arguments": json.dumps(given)}
            for n, (name, given) in enumerate(calls)
        ),
    ]
    details = {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2, **details}
    return {"id": "r", "object": "response", "model": "m", "error": None, "output": output, "usage": usage, **done}


def anthropic(thought, text, calls):
    content = [{"type": "thinking", "thinking": thought, "signature": "s"}, {"type": "text", "text": text}]
    content += [
        {"type": "tool_use", "id": f"c{n}", "name": name, "input": given} for n, (name, given) in enumerate(calls)
    ]
    usage = {"input_tokens": 1, "output_tokens": 1}
    return {"type": "message", "role": "assistant", "content": content, "stop_reason": "end_turn", "usage": usage}


def gemini(thought, text, calls):
    parts = [{"text": thought, "thought": True}, {"text": text[:2], "thoughtSignature": "s"}, {"text": text[2:]}]
    parts += [{"functionCall": {"name": name, "args": given}} for name, given in calls]
    return {"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}]}


def bedrock(thought, text, calls):
    content = [{"reasoningContent": {"reasoningText": {"text": thought, "signature": "s"}}}, {"text": text}]
    content += [
        {"toolUse": {"toolUseId": f"c{n}", "name": name, "input": given}} for n, (name, given) in enumerate(calls)
    ]
    return {"output": {"message": {"role": "assistant", "content": content}}, "stopReason": "end_turn"}


APIS = {"completions": chat, "responses": responses, "messages": anthropic, "Content": gemini, "converse": bedrock}


class Providers(BaseHTTPRequestHandler):
    def do_POST(self):
        request = self.rfile.read(int(self.headers["Content-Length"])).decode()
        api = next(api for ending, api in APIS.items() if self.path.partition("?")[0].endswith(ending))
        seen.setdefault(api.__name__, []).append(json.loads(request))
        entry = next(entry for entry in script if entry["when"] in request)
        # A model that has the results of its calls only answers.
        calls = [] if "The call is noted" in request else entry.get("calls", [])
        reply = {"error": {"message": "Down."}} if "down" in entry else api(entry["thought"], entry["text"], calls)
        body = json.dumps(reply).encode()
        self.send_response(400 if "down" in entry else 200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


def run_promptfoo(url, config, promptfoo):
    keys = {"accessKeyId": "dummy", "secretAccessKey": "dummy", "region": "us-east-1"}
    providers = {
        "chat": ("openai:chat:m", {"apiBaseUrl": f"{url}/v1", "apiKey": "dummy"}),
        "responses": ("openai:responses:m", {"apiBaseUrl": f"{url}/v1", "apiKey": "dummy"}),
        "anthropic": ("anthropic:messages:claude-m", {"apiBaseUrl": url, "apiKey": "dummy"}),
        "gemini": ("google:gemini-2.5-pro", {"apiBaseUrl": url, "apiKey": "dummy"}),
        "bedrock": ("bedrock:converse:m", {"endpoint": url, **keys}),
    }
    listed = [{"id": id_, "label": label, "config": settings} for label, (id_, settings) in providers.items()]
    Path(config).write_text(Path(config).read_text().replace("[echo]", json.dumps(listed)))
    options = ["--output", "results.json", "--no-cache", "--no-table", "--no-progress-bar", "--no-write"]
    assert subprocess.run([promptfoo, "eval", "--config", config, *options]).returncode in (0, 100)


def run_inspect(url, task):
    import inspect_ai
    from inspect_ai.model import get_model

    for name in ("chat", "responses"):
        model = get_model("openai/m", base_url=f"{url}/v1", api_key="dummy", responses_api=name == "responses")
        options = {"display": "none", "fail_on_error": False, "max_retries": 0}
        [log] = inspect_ai.eval(os.path.relpath(task), model=model, log_dir="inspect", **options)
        Path(log.location).rename(f"results-{name}.json")


def run_deepeval(url, runner):
    from deepeval.evaluate import CacheConfig, DisplayConfig
    from openai import OpenAI

    client = OpenAI(base_url=f"{url}/v1", api_key="dummy")
    models = {
        "chat": lambda messages, **tools: client.chat.completions.create(model="m", messages=messages, **tools),
        "responses": lambda messages, **tools: client.responses.create(model="m", input=messages),
    }
    for name, model in models.items():
        quiet = DisplayConfig(show_indicator=False, print_results=False, inspect_after_run=False, results_folder=name)
        runpy.run_path(runner)["run"](model, display_config=quiet, cache_config=CacheConfig(False))
        next(Path(name).glob("test_run_*.json")).rename(f"results-{name}.json")


if __name__ == "__main__":
    tool, runner, script_file, *more = sys.argv[1:]
    script += json.loads(Path(script_file).read_text())
    raise_loopback()
    server = ThreadingHTTPServer(("127.0.0.1", 0), Providers)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    run = {"promptfoo": run_promptfoo, "inspect": run_inspect, "deepeval": run_deepeval}[tool]
    run(f"http://127.0.0.1:{server.server_port}", runner, *more)
    Path("seen.json").write_text(json.dumps(seen))
