"""Secrets and bundles: stored sealed, given to runs, and kept out of logs."""

import pytest

from edgeconsole.authority import credentials
from edgeconsole.authority.access import local_owner
from edgeconsole.errors import Invalid, Refusal
from edgeconsole.tasks.definitions import editing
from edgeconsole.tasks.schedules import plan_file
from edgeconsole.tasks.secrets import refs, typed, vault
from tests.support.rig import contents, secret_variable

SHOP = refs.spell("default", "shop")


def put(rig, **values):
    for name, value in values.items():
        vault.put(rig.store, rig.owner, name.replace("__", "/"), value)


def seen_by(rig, task_id):
    """What the task's script saved, since its log would mask it."""
    assert rig.run(task_id).status == "succeeded"
    return (rig.path / "seen").read_text()


def saving(rig, words):
    return f'printf %s "{words}" > {rig.path}/seen'


def test_a_value_reaches_the_run_but_neither_its_log_nor_any_stored_file(rig):
    put(rig, key="correct-horse")
    script = f'{saving(rig, "$KEY")}; echo "using $KEY."'
    rig.save("job", script, environment=[secret_variable("KEY", "key")])

    assert seen_by(rig, "job") == "correct-horse"
    assert rig.log(rig.runs("job")[0]) == b"using ***.\n"
    stored = [path.read_bytes() for path in (rig.path / "data").rglob("*") if path.is_file()]
    assert not any(b"correct-horse" in content for content in stored)


def test_a_plain_reference_follows_rotation_and_a_pinned_version_outlives_pruning(rig):
    put(rig, key="v1")
    environment = [secret_variable("LATEST", "key"), secret_variable("PINNED", "key", 1)]
    rig.save("job", saving(rig, "$LATEST $PINNED"), environment=environment)

    for version in range(2, 10):
        put(rig, key=f"v{version}")

    assert seen_by(rig, "job") == "v9 v1"
    assert rig.store.rows("SELECT version FROM secrets ORDER BY 1") == [(1,), (6,), (7,), (8,), (9,)]


def test_a_bundle_joins_its_parts_in_name_order_and_masks_each(rig):
    put(
        rig, shop__COOKIE__b="bob-1", shop__COOKIE__a="ana-1", shop__TOKEN="tok", shop0="no", shopping__X="no"
    )
    script = f'{saving(rig, "$COOKIE $TOKEN $X")}; echo "${{COOKIE%&*}}"'
    rig.save("job", script, environmentBundleRef=SHOP)
    put(rig, shop__COOKIE__b="bob-2")

    assert seen_by(rig, "job") == "ana-1&bob-2 tok "
    assert rig.log(rig.runs("job")[0]) == b"***\n"


def test_a_tasks_own_variables_win_over_its_bundle(rig):
    put(rig, shop__A="bundle", shop__B="bundle", own="secret")
    environment = [{"name": "A", "kind": "public", "value": "public"}, secret_variable("B", "own")]
    rig.save("job", saving(rig, "$A $B"), environmentBundleRef=SHOP, environment=environment)

    assert seen_by(rig, "job") == "public secret"


def fill_cookie(rig, spare_bytes):
    """Parts that join to the longest COOKIE=value that Linux takes, less `spare_bytes`."""
    put(rig, **{f"shop__COOKIE__{n}": "x" * 16384 for n in range(7)})
    put(rig, shop__COOKIE__7="x" * (16384 - len("COOKIE=") - 8 - spare_bytes))


def test_the_longest_variable_that_is_accepted_really_starts_and_one_more_byte_is_refused(rig):
    fill_cookie(rig, 0)
    rig.save("job", saving(rig, "${#COOKIE}"), environmentBundleRef=SHOP)
    assert seen_by(rig, "job") == str(128 * 1024 - len("COOKIE=") - 1)
    before = contents(rig.store)

    with pytest.raises(Invalid, match="variable COOKIE of bundle shop/ longer than 128 KiB"):
        put(rig, shop__COOKIE__8="")

    assert contents(rig.store) == before


def test_a_task_cannot_be_saved_with_a_bundle_whose_variable_is_too_long(rig):
    fill_cookie(rig, -1)

    with pytest.raises(Invalid, match="variable COOKIE of bundle shop/ longer than 128 KiB"):
        rig.save("job", environmentBundleRef=SHOP)


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        (
            {"environment": [secret_variable("A", "absent")]},
            "'absent', or a version of it, that is not stored",
        ),
        ({"environment": [secret_variable("A", "key", 2)]}, "not stored"),
        ({"environment": [secret_variable("A", "key", project="lab")]}, "secret of project default"),
        ({"environment": [{"name": "A", "kind": "secret", "secretRef": "key"}]}, "must be a secretRef"),
        ({"environmentBundleRef": SHOP}, "empty bundle"),
        ({"environmentBundleRef": refs.spell("default", "odd")}, "'a b' cannot name a variable"),
    ],
)
def test_a_reference_that_a_run_could_not_resolve_is_refused_on_save(rig, settings, problem):
    put(rig, key="value", **{"odd/a b": "value"})
    vault.put(rig.store, local_owner("lab"), "key", "value")
    before = contents(rig.store)

    with pytest.raises(Invalid, match=problem):
        rig.save("job", **settings)

    assert contents(rig.store) == before


def test_a_secret_in_use_cannot_be_deleted_but_a_bundle_may_lose_all_parts_but_one(rig):
    put(rig, key="value", shop__COOKIE__a="a", shop__COOKIE__b="b")
    rig.save("job", environmentBundleRef=SHOP, environment=[secret_variable("A", "key")])

    vault.delete(rig.store, rig.owner, "shop/COOKIE/a")
    for name in ("key", "shop/COOKIE/b"):
        with pytest.raises(Refusal, match="in use; first remove it from task job"):
            vault.delete(rig.store, rig.owner, name)
    editing.delete(rig.store, rig.owner, "job")
    vault.delete(rig.store, rig.owner, "key")

    assert [secret.name for secret in vault.page(rig.store, "default", "", 10)] == ["shop/COOKIE/b"]


def test_a_list_of_a_secrets_users_that_is_cut_short_says_so(rig):
    put(rig, key="value")
    for task_id in "abcdefghijk":
        assert "more" not in vault.describe_users(rig.store, "default", "key")
        rig.save(task_id, environment=[secret_variable("A", "key")])

    assert vault.describe_users(rig.store, "default", "key") == "a, b, c, d, e, f, g, h, i, j and more"


def test_an_operator_may_keep_a_reference_but_not_add_one(rig):
    put(rig, key="value", other="value")
    rig.save("job", environment=[secret_variable("A", "key")])
    token, _ = credentials.create(rig.store, rig.owner, "olga", "operator")
    olga = credentials.authenticate(rig.store, f"Bearer {token}", "default", "127.0.0.1")

    assert rig.save("job", "echo", caller=olga, environment=[secret_variable("B", "key")]).revision == 2
    with pytest.raises(Refusal, match="lacks the permission secret"):
        rig.save("job", caller=olga, environment=[secret_variable("A", "other")])


def test_a_sealed_value_moved_to_another_name_is_not_given_out(rig):
    put(rig, bank="precious", harmless="value")
    with rig.store.write():
        rig.store.execute("UPDATE secrets SET sealed = (SELECT sealed FROM secrets WHERE name = 'bank')")
        plan_file.touch(rig.store, "secret", "default", "harmless")
    rig.save("job", environment=[secret_variable("A", "harmless")])

    assert rig.run("job").attempt.error == "secret_unavailable"


@pytest.mark.parametrize(
    ("name", "value", "expected_version"),
    [
        ("", "v", 0),
        ("a\nb", "v", 0),
        ("n" * 129, "v", 0),
        ("n", "a\0b", 0),
        ("n", "é" * 8193, 0),
        ("n", "v", 1),
    ],
)
def test_a_bad_name_value_or_version_is_refused(rig, name, value, expected_version):
    with pytest.raises((Invalid, Refusal)):
        vault.put(rig.store, rig.owner, name, value, expected_version)

    assert vault.page(rig.store, "default", "", 10) == []


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("key", "\r\n", "empty"),
        ("key ", "v", "padded"),
        ("shop/ TOKEN", "v", "padded"),
        ("k\u200bey", "v", "invisible"),
        ("ｋｅｙ", "v", "look_alike"),
        ("old", "v", "look_alike"),
        ("shop/COOKIE", "v", "has_parts"),
    ],
)
def test_what_a_person_types_by_mistake_is_refused(rig, name, value, reason):
    put(rig, **{"key": "v", "old ": "v", "shop__COOKIE__1": "v"})

    with pytest.raises(Invalid) as invalid:
        typed.as_typed(rig.store, "default", name, value)

    assert invalid.value.details["reason"] == reason


@pytest.mark.parametrize("name", ["old ", "KEY", "two words", "shop", "shop/COOKIE/2", "令牌"])
def test_a_typed_value_loses_its_last_line_break_under_any_sound_or_stored_name(rig, name):
    put(rig, **{"key": "v", "old ": "v", "shop__COOKIE__1": "v"})

    assert typed.as_typed(rig.store, "default", name, "\ufeff two\nlines \r\n") == " two\nlines "
