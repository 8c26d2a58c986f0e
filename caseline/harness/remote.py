"""Runs through `caseline serve`. Runs and trials carry ids, so any request can safely be sent again."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec

from caseline.core.base import rest
from caseline.core.base.errors import ConflictError, NotAllowedError, NotFoundError, SettingsError
from caseline.core.model.case import Case
from caseline.datasets.query import Query
from caseline.evals.gate.result import Criteria, Gate
from caseline.evals.trial import Trial

Reply = TypeVar("Reply")
_REFUSALS = {401: NotAllowedError, 403: NotAllowedError, 404: NotFoundError, 409: ConflictError, 422: SettingsError}


class Remote:
    """The backend for a URL."""

    def __init__(self, url: str, key: str) -> None:
        if not key.strip():
            raise NotAllowedError(
                "A project at a URL needs a key. Set CASELINE_KEY to one from `caseline keys create`."
            )
        self._url, self._headers = url, {"Authorization": f"Bearer {key.strip()}"}

    def plan(self, dataset: str, query: Query) -> dict[str, Any]:
        return dict(self._call(lambda client: client.get(f"{_runs(dataset)}/plan", msgspec.to_builtins(query))))

    def open(
        self, dataset: str, query: Query, run_id: str, name: str | None, metrics: Sequence[str], judge: str | None
    ) -> dict[str, Any]:
        body = (
            msgspec.to_builtins(query)
            | {"id": run_id, "name": name, "metrics": list(metrics)}
            | _given({"judge": judge})
        )
        return dict(self._call(lambda client: client.post(_runs(dataset), body)))

    def cases(self, run_id: str) -> list[Case]:
        def pages(client: rest.Client) -> list[Case]:
            found: list[Case] = []
            while True:
                page = client.get(f"runs/{run_id}/cases", {"offset": len(found)})
                found += msgspec.convert(page["items"], list[Case])
                if page["next_offset"] is None:
                    return found

        return self._call(pages)

    def record(self, run_id: str, trials: Sequence[Trial], errors: Mapping[str, str]) -> None:
        body = _given({"trials": [_given(vars(trial)) for trial in trials], "errors": errors or None})
        self._call(lambda client: client.post(f"runs/{run_id}/trials", body))

    def close(self, run_id: str) -> dict[str, Any]:
        return dict(self._call(lambda client: client.post(f"runs/{run_id}/close", None)))

    def gate(self, baseline: str | None, candidate: str, criteria: Criteria, dataset: str | None) -> Gate:
        path = f"runs/{quote(candidate, safe='')}/gate"
        options = _given(vars(criteria) | {"baseline": baseline, "dataset": dataset})
        return msgspec.convert(self._call(lambda client: client.get(path, options)), Gate)

    def _call(self, send: Callable[[rest.Client], Reply]) -> Reply:
        with rest.Client("Caseline", self._url, credentials="CASELINE_KEY", headers=self._headers) as client:
            try:
                return send(client)
            except rest.ServiceError as error:
                if error.status in _REFUSALS and error.detail:
                    raise _REFUSALS[error.status](error.detail) from None
                raise


def _runs(dataset: str) -> str:
    return f"datasets/{quote(dataset, safe='')}/runs"


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    """A service of an earlier release refuses the fields that it does not know, even as null."""
    return {name: value for name, value in fields.items() if value is not None}
