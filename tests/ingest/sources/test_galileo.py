"""Where the Galileo source sends its key."""

import pytest

from caseline.core.settings.sources import GalileoSource
from caseline.ingest.sources import galileo


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setenv("GALILEO_API_KEY", "dummy")
    for name in ("GALILEO_API_URL", "GALILEO_CONSOLE_URL"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize(
    ("console", "api"),
    [
        ("", galileo.CLOUD),
        ("https://app.galileo.ai/team", galileo.CLOUD),
        ("https://console.galileo.example.com/", "https://api.galileo.example.com"),
        ("console-eu.example.com", "https://api-eu.example.com"),
        ("https://galileo.example.com", "https://galileo.example.com"),
        ("https://app.galileo.ai.example.com", "https://app.galileo.ai.example.com"),
        ("http://127.0.0.1:3000", "http://localhost:8088"),
    ],
)
def test_the_api_is_that_of_the_console(monkeypatch, console, api):
    monkeypatch.setenv("GALILEO_CONSOLE_URL", console)
    assert galileo.api_url(GalileoSource(galileo="qa")) == api
    monkeypatch.setenv("GALILEO_API_URL", "https://named.example.com")
    assert galileo.api_url(GalileoSource(galileo="qa")) == "https://named.example.com"
    assert galileo.api_url(GalileoSource(galileo="qa", url="https://own.example.com")) == "https://own.example.com"
