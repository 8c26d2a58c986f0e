"""Who gets what from the pages. The routes come from the route table, so that a new one is covered by itself."""

import re

import pytest

from caseline import operations
from caseline.interfaces.web import app, entrance
from caseline.operations.caller import Caller
from tests.interfaces.web.browsing import Person, routes

VIEWERS_MAY = {"/app/datasets/{key}/export", "/app/datasets/{key}/case/try", "/app/sign-out"}
FORM = {"name": "x", "person": "owner", "role": "viewer", "key": "d", "version": "1", "expected": "changed"}


def address(path, case_id="r1"):
    filled = path.format(key="d", staged_id="0" * 16, name="0" * 64 + ".png")
    return f"{filled}?id={case_id}&before=good&after=bad&name=a.csv&size=0"


def test_only_the_entrance_is_open(bench):
    built = app.build(bench.root)
    assert len(built.routes) == len(app.ROUTERS) + 1, "each router must be in ROUTERS"
    open_paths = {route.path.split("/")[1] for route in entrance.router.routes}
    assert open_paths == {"static", "alive", "sign-in", "invitation"}


def test_an_api_key_gets_nothing_from_any_route(site, bench, data):
    key, before = site.token("ci"), bench.contents()
    hidden = min(id_ for id_, is_held in bench.sides().items() if is_held)
    stranger = Person(site.url)
    assert "cannot sign in" in stranger.get("/app/sign-in").press("Sign in", token=key).errors
    assert not stranger.http.cookies
    cookie = app.build(bench.root).state.site.cookie
    for method, path in routes():
        headers = {"Authorization": f"Bearer {key}", "Cookie": f"{cookie}={key}"}
        reply = stranger.http.request(method, address(path, hidden), headers=headers, data=FORM)
        assert reply.url.path == "/app/sign-in" and "SECRET" not in reply.text, path
    assert bench.contents() == before


@pytest.mark.integration
def test_a_request_from_another_site_changes_nothing(site, bench, data):
    owner = site.person()
    before, token = bench.contents(), owner.form_token
    attempts = [
        ({}, {}),
        ({}, {"form_token": "0" * 64}),
        ({"Origin": "http://elsewhere.test"}, {"form_token": token}),
        ({"Origin": "null"}, {"form_token": token}),
        ({"Sec-Fetch-Site": "same-site"}, {"form_token": token}),
    ]
    for path in (path for method, path in routes() if method != "GET"):
        for headers, form in attempts:
            assert owner.http.post(address(path), headers=headers, data=FORM | form).status_code == 403, path
    signing_in = owner.http.post("/app/sign-in", headers={"Origin": "http://elsewhere.test"}, data={"token": "x"})
    assert "another site" in signing_in.text
    for path in (path for method, path in routes() if method == "GET"):
        assert owner.get(address(path)).reply.url.path != "/app/sign-in"
    assert bench.contents() == before


@pytest.mark.integration
def test_a_viewer_changes_nothing_and_is_offered_nothing_else(site, bench, data):
    viewer = site.person("viewer")
    before, form = bench.contents(), FORM | {"form_token": viewer.form_token}
    for method, path in routes():
        if method == "GET":
            page = viewer.get(address(path, "good" if path.endswith("/run") else "r1"))
            forms = (form for form in page.soup.select("form[method=post]") if form.select("button"))
            offered = {form["action"].partition("?")[0].replace("/d/", "/{key}/") for form in forms}
            assert offered <= VIEWERS_MAY, path
        elif path not in VIEWERS_MAY:
            assert viewer.http.post(address(path), data=form).status_code == 403, path
    assert bench.contents() == before


def test_a_member_is_no_admin(site, bench, data):
    member, _ = site.person("member"), site.token("owner", "owner")
    before, form = bench.contents(), FORM | {"form_token": member.form_token, "holdout": 10, "final": "yes"}
    for method, path in routes():
        if re.search("/people|/delete|/holdout", path) or (method, path) == ("POST", "/app/new"):
            assert member.http.request(method, address(path), data=form).status_code == 403, path
    assert bench.contents() == before and "final" not in member.get("/app/new").text


def test_the_pages_answer_to_their_own_names_only(site, bench):
    http = Person(site.url).http

    def status(host):
        return http.get("/app/sign-in", headers={"Host": host}).status_code

    assert [status(host) for host in ("localhost:1", "[::1]:1", "evals.test", "[")] == [200, 200, 400, 400]
    bench.settings(pages={"url": "https://evals.test"})
    assert status("evals.test") == 200 and status("evals.test.elsewhere.test") == 400
    assert http.get("/datasets", headers={"Host": "any.test"}).status_code == 401


def test_every_reply_has_a_strict_policy_and_the_cookie_is_out_of_scripts_reach(site):
    http = Person(site.url).http
    reply = http.post("/app/sign-in", data={"token": site.token("ann", "viewer"), "next": "//elsewhere.test/app/x"})
    assert reply.url.host == "127.0.0.1"
    assert {"httponly", "samesite=lax"} <= set(reply.history[0].headers["set-cookie"].lower().split("; "))
    for path in ("/", "/app/nothing", "/app/static/pages.js"):
        policy = http.get(path).headers["content-security-policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy


def test_an_invitation_works_once_and_a_role_or_a_revocation_holds_at_once(site, data):
    people = site.person("admin").get("/app/people")
    assert "owner" not in [option["value"] for option in people.soup.select("option")]
    people = people.press("Make a link", name="ann@example.com", role="viewer")
    invitation = people.soup.select_one("[data-secret]")["value"]
    assert invitation not in people.person.get("/app/people").reply.text
    ann, thief = Person(site.url), Person(site.url)
    thief.get(invitation)
    assert "Datasets" in ann.get(invitation).press("Accept").text
    assert "has been used" in thief.get(invitation).press("Accept").errors

    assert ann.get("/app/new").reply.status_code == 403
    people.press("Change", person="ann@example.com", was_role="viewer", role="member")
    assert ann.get("/app/new").reply.status_code == 200
    unused = people.press("New link", person="ann@example.com").soup.select_one("[data-secret]")["value"]
    people.press("Revoke", person="ann@example.com")
    assert ann.get("/app/datasets/d").reply.url.path == "/app/sign-in"
    assert "revoked" in thief.get(unused).press("Accept").errors


@pytest.mark.parametrize("button", ["Change", "New link", "Revoke"])
def test_an_admin_cannot_touch_an_owner(site, button):
    people, _ = site.person("admin").get("/app/people"), site.token("boss", "owner")
    assert people.press(button, person="boss", was_role="owner").reply.status_code == 403
    assert people.press("Change", person="admin", was_role="admin", role="owner").reply.status_code == 403


def test_the_owners_link_works_once_and_signing_out_ends_the_session(site, bench):
    link = f"/app/sign-in/{operations.sessions.owner_link(Caller.local(bench.root, 'ada'))}"
    owner = Person(site.url)
    page = owner.get(link)
    assert "There are no datasets yet" in page.text and "owner" in page.soup.header.get_text()
    assert "has been used" in Person(site.url).get(link).errors
    cookies = dict(owner.http.cookies)
    page.press("Sign out")
    owner.http.cookies.update(cookies)
    assert owner.get("/app/").reply.url.path == "/app/sign-in"
