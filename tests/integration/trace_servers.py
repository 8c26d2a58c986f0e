"""Real Phoenix and MLflow servers on loopback, and ways to fill them. `.ci/install-trace-servers` installs them."""

import base64
import json
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from tests.integration.servers import answers, running
from tests.support import eventually, free_port, unavailable

TOOLS = Path(__file__).parents[2] / ".tools"
PROJECT = "bike shop"
PHOENIX_KEY = "dummy-admin-secret-0123456789-0123456789"

# Phoenix's gRPC listener binds every interface, whatever PHOENIX_HOST says, and has no switch.
_PHOENIX_WITHOUT_GRPC = """
import sys
from phoenix.server.grpc_server import GrpcServer

construct = GrpcServer.__init__

def disabled(self, *arguments, **options):
    construct(self, *arguments, **options)
    assert hasattr(self, "_disabled")
    self._disabled = True

GrpcServer.__init__ = disabled
from phoenix.server.main import main
sys.argv = ["phoenix", "serve"]
main()
"""
_TO_PROTOBUF = """
import sys
from google.protobuf.json_format import Parse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
sys.stdout.buffer.write(Parse(sys.stdin.read(), ExportTraceServiceRequest()).SerializeToString())
"""


def trace_id(number):
    return f"{number:032x}"


def span_id(number, root):
    return f"{number * 2 + root:016x}"


def span(number, start, *, root=False, error=False):
    """The root of a trace, which has no content, or its child, which asks `question <number>`."""
    content = {
        "openinference.span.kind": "LLM",
        "session.id": f"session {number}",
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.content": f"question {number}",
        "llm.output_messages.0.message.role": "assistant",
        "llm.output_messages.0.message.content": f"answer {number}",
    }
    nanoseconds = int(start.timestamp()) * 10**9
    return {
        "traceId": _base64(trace_id(number)),
        "spanId": _base64(span_id(number, root)),
        "parentSpanId": "" if root else _base64(span_id(number, True)),
        "name": "POST /chat" if root else "chat",
        "startTimeUnixNano": nanoseconds + (0 if root else 10**6),
        "endTimeUnixNano": nanoseconds + (3 if root else 2) * 10**6,
        "status": {"code": 2 if error else 1},
        "attributes": _pairs({} if root else content),
    }


def for_protobuf(span):
    """A span of an OTLP file. Protobuf's own JSON has ids in base64."""
    return span | {key: _base64(span[key]) for key in ("traceId", "spanId", "parentSpanId")}


@dataclass
class _Running:
    python: Path
    url: str
    http: httpx.Client
    environment: dict[str, str]
    """The variables with which Caseline reaches the server."""

    def _export(self, spans):
        resource = {"attributes": _pairs({"openinference.project.name": PROJECT})}
        request = json.dumps({"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]})
        body = subprocess.check_output([self.python, "-c", _TO_PROTOBUF], input=request.encode())
        self.http.post("v1/traces", content=body, headers={"Content-Type": "application/x-protobuf"}).raise_for_status()


class RunningPhoenix(_Running):
    def send(self, spans):
        self._export(spans)
        # Phoenix queues the spans, and stores them in order.
        last = {"span_id": base64.b64decode(spans[-1]["spanId"]).hex()}
        eventually(
            lambda: (r := self.http.get(f"v1/projects/{PROJECT}/spans", params=last)).is_success and r.json()["data"]
        )

    def score(self, number, name, value, *, on_span=False):
        kind, id_ = ("span", span_id(number, False)) if on_span else ("trace", trace_id(number))
        result = {"label" if isinstance(value, str) else "score": value}
        row = {f"{kind}_id": id_, "name": name, "annotator_kind": "CODE", "result": result}
        self.http.post(f"v1/{kind}_annotations", params={"sync": True}, json={"data": [row]}).raise_for_status()


class RunningMlflow(_Running):
    def send(self, spans):
        self._export(spans)

    def score(self, number, name, value, *, on_span=False):
        id_ = f"tr-{trace_id(number)}"
        row = {"trace_id": id_, "assessment_name": name, "feedback": {"value": value}}
        row["source"] = {"source_type": "CODE", "source_id": "test"}
        row |= {"span_id": span_id(number, False)} if on_span else {}
        self.http.post(f"api/3.0/mlflow/traces/{id_}/assessments", json={"assessment": row}).raise_for_status()


@contextmanager
def phoenix(folder):
    python, port = _python("phoenix"), free_port()
    url = f"http://127.0.0.1:{port}"
    env = {
        "PHOENIX_HOST": "127.0.0.1",
        "PHOENIX_PORT": str(port),
        "PHOENIX_WORKING_DIR": str(folder),
        "PHOENIX_TELEMETRY_ENABLED": "false",
        "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
        "PHOENIX_ENABLE_AUTH": "true",
        "PHOENIX_SECRET": "dummy-signing-secret-0123456789-0123456789",
        "PHOENIX_ADMIN_SECRET": PHOENIX_KEY,
    }
    with (
        running([python, "-c", _PHOENIX_WITHOUT_GRPC], lambda: answers(f"{url}/healthz"), cwd=folder, env=env),
        httpx.Client(base_url=url, trust_env=False, timeout=180) as http,
    ):
        http.headers["Authorization"] = f"Bearer {PHOENIX_KEY}"
        yield RunningPhoenix(python, url, http, {"PHOENIX_COLLECTOR_ENDPOINT": url, "PHOENIX_API_KEY": PHOENIX_KEY})


@contextmanager
def mlflow(folder):
    python, port = _python("mlflow"), free_port()
    url = f"http://127.0.0.1:{port}"
    command = [python, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", port, "--workers", 1]
    command += ["--backend-store-uri", f"sqlite:///{folder}/mlflow.db"]
    env = {
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_MODEL_CATALOG_URI": "",
    }
    with (
        running(command, lambda: answers(f"{url}/health"), cwd=folder, env=env),
        httpx.Client(base_url=url, trust_env=False, timeout=180) as http,
    ):
        created = http.post("api/2.0/mlflow/experiments/create", json={"name": PROJECT}).raise_for_status()
        http.headers["x-mlflow-experiment-id"] = created.json()["experiment_id"]
        yield RunningMlflow(python, url, http, {"MLFLOW_TRACKING_URI": url})


def _python(name):
    if not (TOOLS / name / "installed").exists():
        unavailable(f"{name} is not installed: run .ci/install-trace-servers")
    return TOOLS / name / "bin" / "python"


def _base64(id_):
    return base64.b64encode(bytes.fromhex(id_)).decode()


def _pairs(attributes):
    return [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]
