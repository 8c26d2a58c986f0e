"""Whoever is revoked keeps no way in, and the last owner cannot lock themselves out."""

import pytest

from caseline import ConflictError, NotAllowedError
from caseline.operations import keys, sessions
from caseline.operations.caller import Caller


@pytest.fixture
def owner(bench):
    return Caller.local(bench.root)


@pytest.fixture
def admin(bench, owner):
    return keys.sign_in(bench.root, keys.create(owner, "ann", "admin"))


def follow(bench, code, **options):
    return sessions.with_link(bench.root, code, is_invitation=True, **options)


@pytest.mark.parametrize("lose", [keys.revoke, lambda owner, name: keys.set_role(owner, name, "member")])
def test_the_links_of_a_former_admin_stop_working(bench, owner, admin, lose):
    keys.create(owner, "bo", "admin")
    unused, as_bo = sessions.invite(admin, "cy", "admin"), follow(bench, sessions.invite_again(admin, "bo"))
    assert sessions.resume(bench.root, as_bo).actor.name == "bo"
    lose(owner, "ann")
    assert sessions.resume(bench.root, as_bo) is None
    with pytest.raises(NotAllowedError):
        follow(bench, unused)


def test_a_newcomer_stays_signed_in_unless_the_admin_took_the_invitation(bench, owner):
    token = keys.create(owner, "ann", "admin")
    admin, own_session = keys.sign_in(bench.root, token), sessions.with_token(bench.root, token)
    newcomer = follow(bench, sessions.invite(admin, "bo", "member"))
    taken = follow(bench, sessions.invite(admin, "cy", "admin"), present_session=own_session)
    assert keys.revoke(owner, "ann").still_live == ["bo", "cy"]
    assert sessions.resume(bench.root, newcomer).actor.name == "bo"
    assert sessions.resume(bench.root, taken) is None


def test_the_tokens_that_a_revoked_admin_saw_go_too_and_are_named(bench, admin, cli):
    second = keys.create(admin, "second", "admin")
    theirs = [keys.create(admin, "ci"), second, keys.create(keys.sign_in(bench.root, second), "nightly")]
    of_a_namesake = keys.create(Caller.local(bench.root, "ann"), "other")
    assert "ci, nightly, second" in cli("keys", "revoke", "ann").out
    assert [keys.sign_in(bench.root, token) for token in theirs] == [None] * 3
    assert keys.sign_in(bench.root, of_a_namesake).actor.name == "other"


def test_a_new_link_replaces_the_old_one(bench, admin):
    old, of_another = sessions.invite(admin, "bo", "member"), sessions.invite(admin, "cy", "member")
    new = sessions.invite_again(admin, "bo")
    with pytest.raises(NotAllowedError):
        follow(bench, old)
    assert [sessions.resume(bench.root, follow(bench, code)).actor.name for code in (new, of_another)] == ["bo", "cy"]


def test_the_only_owner_cannot_step_down(bench, owner):
    boss = keys.sign_in(bench.root, keys.create(owner, "boss", "owner"))
    with pytest.raises(ConflictError, match="only owner"):
        keys.set_role(boss, "boss", "admin")
    with pytest.raises(ConflictError, match="only owner"):
        keys.revoke(boss, "boss")
    sessions.invite(boss, "heir", "owner")
    keys.set_role(boss, "boss", "admin")
    assert {key.name: key.role for key in keys.every(owner)} == {"boss": "admin", "heir": "owner"}
