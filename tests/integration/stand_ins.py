"""Runs an export in each real tool, through its runner, with a stand-in model and judge.

    python stand_ins.py TOOL RUNNER REPLIES [PROMPTFOO]

REPLIES is a JSON list. The model gives the first entry whose `when` is in its prompt: its `output` as it is, or
its `text` and `calls`. The judge passes an output that holds GOOD. With `is_own_judge`, none is named.
`seen.json` gets all that either was sent.
This process has no network but its own loopback.
"""

import fcntl
import json
import os
import re
import runpy
import socket
import struct
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

GOOD = "well-founded"
seen = {"model": [], "judge": []}
replies = []


def reply_to(messages, tools):
    prompt = "\n".join(message["content"] for message in messages if isinstance(message["content"], str))
    seen["model"].append({"prompt": prompt, "tools": tools or []})
    return {"text": "", "calls": []} | next(reply for reply in replies if reply["when"] in prompt)


def approves(prompt):
    seen["judge"].append(prompt)
    return GOOD in prompt


def openai_message(reply):
    calls = [
        {"id": f"c{n}", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for n, (name, arguments) in enumerate(reply["calls"])
    ]
    return {"role": "assistant", "content": reply["text"]} | ({"tool_calls": calls} if calls else {})


class OpenAI(BaseHTTPRequestHandler):
    """Enough of the chat API for Promptfoo's own provider."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if request["model"] == "judge":
            message = {"role": "assistant", "content": self.judgement(request["messages"][-1]["content"])}
        else:
            message = openai_message(reply_to(request["messages"], request.get("tools")))
        body = json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    @staticmethod
    def judgement(prompt):
        good = approves(prompt)
        return json.dumps({"pass": good, "score": int(good), "reason": "Stand-in."})

    def log_message(self, *arguments):
        pass


_PROVIDER = """
const replies = require(%s);
module.exports = class {
  id() { return 'stand-in'; }
  async callApi(prompt) {
    const asked = JSON.parse(prompt).map(message => message.content).join('\\n');
    return { output: replies.find(reply => asked.includes(reply.when)).output };
  }
};
"""


def default_judge_of(promptfoo):
    """The model that Promptfoo takes as its judge when it finds a key for OpenAI."""
    sources = (file.read_text() for file in Path(promptfoo).resolve().parent.glob("*.js"))
    return next(found[1] for text in sources if (found := re.search('DEFAULT_OPENAI_MODEL = "(.+)"', text)))


def raise_loopback():
    with socket.socket() as handle:  # A new network namespace starts with its loopback down.
        fcntl.ioctl(handle, 0x8914, struct.pack("16sH22x", b"lo", 0x1))


def run_promptfoo(config, replies_file, promptfoo):
    raise_loopback()
    server = ThreadingHTTPServer(("127.0.0.1", 0), OpenAI)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    provider = "openai:chat:model"
    if "output" in replies[0]:
        Path("provider.cjs").write_text(_PROVIDER % json.dumps(replies_file))
        provider = f"file://{Path('provider.cjs').resolve()}"
    environment = {"OPENAI_BASE_URL": f"http://127.0.0.1:{server.server_port}/v1", "OPENAI_API_KEY": "dummy"}
    options = ["--providers", provider, "--grader", "openai:chat:judge", "--output", "results.json"]
    if "is_own_judge" in replies[0]:
        options[1:4] = [f"openai:chat:{default_judge_of(promptfoo)}"]
    options += ["--no-cache", "--no-table", "--no-progress-bar", "--no-write"]
    done = subprocess.run([promptfoo, "eval", "--config", config, *options], env=os.environ | environment)
    assert done.returncode in (0, 100)


def run_inspect(task, replies_file):
    import inspect_ai
    from inspect_ai.model import ModelOutput, ModelUsage, get_model
    from inspect_ai.tool import ToolCall

    def output_of(text, calls=()):
        output = ModelOutput.from_content("mockllm", text)
        output.message.tool_calls = [ToolCall(f"c{n}", *call) for n, call in enumerate(calls)] or None
        output.usage = ModelUsage()  # or the mock downloads a vocabulary to count tokens
        return output

    def model(messages, tools, *options):
        offered = [{"function": tool.model_dump(exclude_none=True)} for tool in tools]
        reply = reply_to([{"content": message.text} for message in messages], offered)
        # As a real model does, it makes its calls first, and answers once it has their results.
        if reply["calls"] and messages[-1].role != "tool":
            return output_of("", reply["calls"])
        return output_of(reply["text"])

    def judge(messages, *options):
        return output_of("GRADE: C" if approves(messages[-1].text) else "GRADE: I")

    [log] = inspect_ai.eval(
        os.path.relpath(task),
        model=get_model("mockllm/model", custom_outputs=model),
        model_roles={}
        if "is_own_judge" in replies[0]
        else {"grader": get_model("mockllm/judge", custom_outputs=judge)},
        log_dir="inspect",
        log_realtime=False,
        log_buffer=10_000,
        max_connections=50,
        display="none",
    )
    assert log.status == "success", log.error
    Path(log.location).rename("results.json")


def run_deepeval(runner, replies_file):
    from deepeval.evaluate import CacheConfig, DisplayConfig
    from deepeval.models import DeepEvalBaseLLM

    class Judge(DeepEvalBaseLLM):
        def load_model(self):
            return self

        def get_model_name(self):
            return "stand-in"

        def generate(self, prompt, schema=None):
            good = approves(prompt)
            return json.dumps({"score": 10 if good else 5, "reason": "Stand-in."})

        async def a_generate(self, prompt, schema=None):
            return self.generate(prompt, schema)

    def model(messages, tools=None):
        reply = reply_to(messages, tools)
        return reply["output"] if "output" in reply else openai_message(reply)

    quiet = DisplayConfig(show_indicator=False, print_results=False, inspect_after_run=False, results_folder="runs")
    runpy.run_path(runner)["run"](model, judge=Judge(), display_config=quiet, cache_config=CacheConfig(False))
    next(Path("runs").glob("test_run_*.json")).rename("results.json")


if __name__ == "__main__":
    replies += json.loads(Path(sys.argv[3]).read_text())
    {"promptfoo": run_promptfoo, "inspect": run_inspect, "deepeval": run_deepeval}[sys.argv[1]](*sys.argv[2:])
    Path("seen.json").write_text(json.dumps(seen))
