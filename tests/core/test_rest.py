import pytest

from caseline.core.base import rest
from tests.fake_http import serving


@pytest.fixture
def waits(monkeypatch):
    monkeypatch.setattr(rest, "sleep", (waits := []).append)
    return waits


def get(url):
    with rest.Client("Tool", url, credentials="TOOL_KEY", headers={"Key": "hush"}) as client:
        return client.get("rows")


def test_backs_off_and_honours_retry_after_up_to_a_cap(waits):
    replies = [(503, {}, b""), (429, {"Retry-After": "7"}, b""), (429, {"Retry-After": "999"}, b""), (200, {}, b"[1]")]
    with serving(lambda _: replies.pop(0)) as url:
        assert get(url) == [1]
    assert waits == [0.5, 7, rest.LONGEST_WAIT]


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry-After": "120"}, 120),
        ({"retry-after-ms": "1500", "Retry-After": "2"}, 1.5),
        ({"retry-after-ms": "1x", "Retry-After": "2"}, 2),
        ({"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        ({"retry-after-ms": "nan", "Retry-After": "soon"}, 5),
    ],
)
def test_waits_as_long_as_the_server_asks(waits, headers, seconds):
    replies = [(429, headers, b""), (200, {}, b"[1]")]
    with serving(lambda _: replies.pop(0)) as url:
        get(url)
    assert waits == [seconds]


@pytest.mark.parametrize(
    ("status", "said"),
    [
        (501, "Not Implemented"),
        (401, "TOOL_KEY"),
        (403, "Forbidden"),
        (404, "Not Found"),
        (307, "Redirects"),
        (200, "JSON"),
    ],
)
def test_a_refusal_is_named_and_not_repeated(waits, status, said):
    with (
        serving(lambda _: (status, {"Location": "/other"}, b"bad key hush")) as url,
        pytest.raises(rest.ServiceError, match=said) as caught,
    ):
        get(url.replace("://", "://me:hush@"))
    assert "hush" not in str(caught.value) and not waits


def test_a_rate_limit_that_names_no_time_is_waited_out_for_over_a_minute(waits):
    with serving(lambda _: (429, {}, b"") if sum(waits) <= 60 else (200, {}, b"[1]")) as url:
        assert get(url) == [1]
    waits.clear()
    with serving(lambda _: (429, {}, b"")) as url, pytest.raises(rest.ServiceError, match="Try again later"):
        get(url)
    assert waits == [5, 10, 20, 40]


def test_gives_up_on_a_server_that_is_down(waits):
    with serving(None) as url:
        pass
    with pytest.raises(rest.ServiceError, match="cannot be reached"):
        get(url)
    assert waits == [0.5, 1, 2]
