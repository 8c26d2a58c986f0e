"""What a generated client relies on. test_guard.py holds the replies of every route against it."""

import re

import pytest

import caseline
from tests.interfaces.service.described import description


def test_every_route_has_its_own_name_a_typed_reply_and_typed_errors():
    routes = [route for methods in description()["paths"].values() for route in methods.values()]
    assert len({route["operationId"] for route in routes}) == len(routes) > 30
    for route in routes:
        assert all(content["schema"] for content in route["responses"]["200"]["content"].values()), route["operationId"]
        error = route["responses"]["422"]["content"]["application/json"]["schema"]
        assert error == {"$ref": "#/components/schemas/Problem"}


def test_no_two_shapes_share_a_title():
    titles = [shape["title"] for shape in description()["components"]["schemas"].values()]
    assert len(set(titles)) == len(titles)


def test_the_docs_name_every_route_and_load_nothing_from_elsewhere(service):
    page = service.call(None, "GET", "/docs").text
    assert all(path in page for path in description()["paths"])
    addresses = re.findall(r'(?:src|href)="([^"#]+)"', page)
    assert addresses and all(address.startswith("/") for address in addresses)
    assert all(service.call(None, "GET", address).status_code in (200, 303) for address in addresses)


def test_of_two_who_edit_one_version_the_second_is_refused(service):
    token, path = service.token("ci"), f"/datasets/d/cases/{service.dev[0]}"
    version = service.call(token, "GET", path).json()["version"]
    assert service.call(token, "PATCH", path, {"expected": "first", "if_version": version}).status_code == 200
    second = service.call(token, "PATCH", path, {"expected": "second", "if_version": version})
    assert second.status_code == 409 and f"has changed since version {version}" in second.json()["detail"]
    with pytest.raises(caseline.ConflictError, match="has changed since"):
        caseline.open(service.bench.root).dataset("d").edit(service.dev[0], expected="third", if_version=version)
    assert service.call(token, "GET", path).json()["expected"] == {"a": "first"}

    hidden = service.call(token, "PATCH", f"/datasets/d/cases/{service.holdout[0]}", {"if_version": 1})
    assert hidden.status_code == 404


@pytest.mark.parametrize("is_chunked", [False, True])
def test_a_large_body_is_refused_in_json_by_the_limits_name(service, is_chunked):
    service.bench.settings(limits={"request_size": 1000})
    body = b'{"key": "' + b"x" * 2000 + b'"}'
    headers = {"Content-Type": "application/json"}
    reply = service.call(
        service.token("ci"), "POST", "/datasets", content=iter([body]) if is_chunked else body, headers=headers
    )
    assert reply.status_code == 413 and "`limits.request_size`" in reply.json()["detail"]


def test_pending_false_leaves_pending_cases_out(service):
    token = service.token("ci")
    pending = service.dev[0]
    service.call(token, "PATCH", f"/datasets/d/cases/{pending}", {"expected": None})

    def ids(query):
        return {case["id"] for case in service.call(token, "GET", f"/datasets/d/cases{query}").json()["items"]}

    assert ids("?pending=true") == {pending} and ids("?pending=false") == set(service.dev) - {pending}
    assert ids("") == set(service.dev)
