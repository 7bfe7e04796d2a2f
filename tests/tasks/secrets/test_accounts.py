"""Accounts: their order, switches and masking, and those that release 0.1.0 stored."""

import pytest

from edgeconsole.errors import Invalid, Refusal
from edgeconsole.store import migrations
from edgeconsole.tasks.secrets import accounts, refs, settings, vault
from tests.support.rig import contents, secret_variable

BUNDLE = {"environmentBundleRef": refs.spell("default", "qinglong")}
COOKIE = "qinglong/COOKIE"


def put(rig, values):
    for name, value in values.items():
        vault.put(rig.store, rig.owner, name, value)


def cookie(rig):
    rig.save("job", f'printf %s "${{COOKIE-unset}}" > {rig.path}/seen', **BUNDLE)
    assert rig.run("job").status == "succeeded"
    return (rig.path / "seen").read_text()


def printed(rig, script, **settings):
    rig.save("job", script, **settings)
    return rig.log(rig.run("job")).decode()


def listed(rig):
    return [(s.name, s.remark, s.enabled) for s in accounts.listing(rig.store, "default", COOKIE)]


def test_a_new_account_goes_last_whatever_its_name_and_one_that_is_off_keeps_its_place(rig):
    put(rig, {f"{COOKIE}/bob": "b", f"{COOKIE}/ana": "a"})
    added = accounts.add(rig.store, rig.owner, COOKIE, "c", remark="Cat")
    put(rig, {f"{COOKIE}/00": "d"})
    assert (added.name, cookie(rig)) == (f"{COOKIE}/03", "a&b&c&d")

    accounts.switch(rig.store, rig.owner, f"{COOKIE}/bob", False)
    put(rig, {f"{COOKIE}/bob": "B"})
    assert cookie(rig) == "a&c&d"

    accounts.switch(rig.store, rig.owner, f"{COOKIE}/bob", True)
    accounts.move_to_place(rig.store, rig.owner, added.name, 0)
    accounts.edit(rig.store, rig.owner, f"{COOKIE}/00", pinned=True)
    assert cookie(rig) == "d&c&a&B"
    assert [name.rpartition("/")[2] for name, _, _ in listed(rig)] == ["00", "03", "ana", "bob"]


def test_a_task_runs_while_qinglongs_bundle_is_empty_or_all_off(rig):
    assert cookie(rig) == "unset"
    name = accounts.add(rig.store, rig.owner, COOKIE, "a").name
    accounts.switch(rig.store, rig.owner, name, False)
    assert cookie(rig) == "unset"

    vault.delete(rig.store, rig.owner, name)

    assert cookie(rig) == "unset"


def test_a_secret_that_a_task_names_is_never_off(rig):
    put(rig, {"shop/A": "a", "shop/B": "b", "plain": "c"})
    rig.save("job", environment=[secret_variable("A", "shop/A")])
    accounts.switch(rig.store, rig.owner, "shop/B", False)
    before = contents(rig.store)

    with pytest.raises(Refusal, match="remove it from task job"):
        accounts.switch(rig.store, rig.owner, "shop/A", False)
    with pytest.raises(Invalid, match="which is switched off"):
        rig.save("other", environment=[secret_variable("B", "shop/B")])
    with pytest.raises(Invalid, match="only a bundle's secrets have a switch"):
        accounts.switch(rig.store, rig.owner, "plain", False)

    assert contents(rig.store) == before


def test_qinglongs_settings_are_not_masked_and_a_cookies_key_is(rig):
    put(rig, {"qinglong/WE_PLUS_BOT_VERSION": "pro", "qinglong/GOAL": "100", "own": "4711"})
    put(rig, {COOKIE: "pt_key=AAJh7kq2ADDx;pt_pin=ana;"})
    script = 'echo "no problem, $GOAL points, $OWN, ${COOKIE%%;*} of ${COOKIE#*;}"'
    settings = BUNDLE | {"environment": [secret_variable("OWN", "own")]}
    assert printed(rig, script, **settings) == "no problem, 100 points, ***, pt_key=*** of pt_pin=ana;\n"

    accounts.edit(rig.store, rig.owner, "own", is_setting=True)
    put(rig, {"qinglong/GOAL": "now-a-credential"})

    assert printed(rig, script, **settings).startswith("no problem, *** points, 4711,")
    assert not vault.put(rig.store, rig.owner, "qinglong/GOAL", "200").setting


@pytest.mark.parametrize(
    ("name", "value", "is_setting"),
    [
        ("qinglong/BARK_LEVEL", "active", True),
        ("qinglong/CITY", "上海", True),
        ("qinglong/DELAY", "10-30", True),
        ("qinglong/BARK_GROUP", "QingLong", True),
        ("qinglong/LOGIN", "sunshine", False),
        ("qinglong/mm", "dragon", False),
        ("qinglong/LOGIN", "admin", False),
        ("qinglong/LOGIN", "1234!@#$", False),
        ("qinglong/LOGIN", "我的密码", False),
        ("qinglong/MI_PSW", "sun", False),
        ("qinglong/PIN", "1234", False),
        ("qinglong/DOOR", "123456", False),
        ("qinglong/LOGIN", "hunter2", False),
        ("qinglong/LOGIN", "swordfish", False),
        ("qinglong/SMTP_PASSWORD", "secret", False),
        ("qinglong/jd_ck/01", "100", False),
        ("shop/LEVEL", "active", False),
        ("level", "100", False),
    ],
)
def test_only_a_short_plain_value_of_qinglongs_is_taken_for_a_setting(name, value, is_setting):
    assert settings.looks_like_one(name, value) == is_setting


def as_released(rig, values, **tasks):
    """Store them, and then lose and rebuild all that release 0.1.0 did not keep."""
    put(rig, values)
    for task_id, config in tasks.items():
        rig.save(task_id, **config)
    migrations.migrate(rig.store.db, migrations.latest_version() - 1)
    assert not rig.store.value("SELECT 1 FROM sqlite_schema WHERE name = 'secret_details'")
    migrations.migrate(rig.store.db, migrations.latest_version())


def test_the_parts_that_the_release_imported_appear_as_accounts(rig):
    parked = "qinglong-disabled/COOKIE/01-old-phone"
    parts = {f"{COOKIE}/01": "a", f"{COOKIE}/02-ben": "b", parked: "c", "qinglong-disabled/COOKIE/02": "d"}
    others = {"qinglong/BARK_LEVEL": "active", "qinglong/BARK_GROUP": "my-own-group", "shop/X/01-y": "x"}
    as_released(rig, parts | others)

    assert listed(rig) == list(
        zip(parts, ["", "ben", "old-phone", ""], [True, True, False, False], strict=True)
    )
    assert [s.name for s in vault.page(rig.store, "default", "", -1) if s.setting] == ["qinglong/BARK_LEVEL"]
    assert cookie(rig) == "a&b"
    ids = {part.name: part.id for part in accounts.of_variable(rig.store, "default", COOKIE)}

    revived = accounts.switch(rig.store, rig.owner, parked, True)

    assert (revived.name, revived.id, revived.remark) == (f"{COOKIE}/04", ids[parked], "old-phone")
    assert cookie(rig) == "a&b&c"
    assert accounts.add(rig.store, rig.owner, COOKIE, "e").id > max(ids.values()) > 1_000_000


def test_a_disabled_row_that_a_task_was_given_since_stays_on(rig):
    name = "qinglong-disabled/COOKIE"
    as_released(rig, {name: "value"}, job={"environment": [secret_variable("A", name)]})

    assert (listed(rig), rig.run("job").status) == ([], "succeeded")


def test_going_back_is_refused_if_it_would_switch_an_account_on(rig):
    put(rig, {"shop/A": "a"})
    accounts.switch(rig.store, rig.owner, "shop/A", False)

    with pytest.raises(Refusal, match="would destroy them"):
        migrations.migrate(rig.store.db, migrations.latest_version() - 1)
