"""What `edgeconsole doctor` says of an installed kit, of cron, and of a firmware upgrade."""

import json

import pytest

from tests.kits.scratch_root import INSTALL

KIT = "/tmp/kit"
DOCTOR = f"{KIT}/bin/edgeconsole doctor --json --data"
CRONTAB = "/etc/crontabs/root"


def findings(router, check, data="/etc/edgeconsole"):
    result = router.attempt(f"{DOCTOR} {data}")
    assert not result.stderr
    return [
        f"{each['level']}: {each['message']}" for each in json.loads(result.stdout) if each["check"] == check
    ]


def edgeconsole(router, words):
    return router.run(f"EDGECONSOLE_DATA=/etc/edgeconsole {KIT}/bin/edgeconsole {words}")


@pytest.mark.parametrize(
    ("damage", "fault"),
    [
        ("echo >>lib/bottle.pyc", "changed: lib/bottle.pyc;"),
        ("rm install.sh && mkfifo -m 644 install.sh", "changed: install.sh;"),
        ("rm lib/bottle.pyc", "missing: lib/bottle.pyc;"),
        ("rm MANIFEST", "missing: MANIFEST;"),
        (": >lib/bottle.py", "not in the manifest: lib/bottle.py;"),
        ("ln -s /tmp lib/more", "not in the manifest: lib/more;"),
        ("chmod o+w lib", "writable by others: lib;"),
    ],
)
def test_a_kit_that_differs_from_its_manifest_is_a_fault(router, damage, fault):
    assert findings(router, "kit") == [f"ok: the files in {KIT} match the manifest"]
    router.run(f"umask 022 && cd {KIT} && {damage}")
    [found] = findings(router, "kit")
    assert found.startswith(f"fault: {fault}")


def test_an_imported_job_that_cron_still_has_is_a_fault_until_it_is_taken_over(router):
    (router / CRONTAB).write_text("0 4 29 2 * echo same\n0 5 29 2 * echo same\n")
    edgeconsole(router, f"import crontab {CRONTAB} --apply --skip 2")
    assert findings(router, "cron")[0].startswith("ok")
    edgeconsole(router, "task enable --all")
    [found] = findings(router, "cron")
    assert found.startswith(f"fault: task echo runs twice, as it is also line 1 of {CRONTAB}")

    edgeconsole(router, f"import crontab {CRONTAB} --take-over --skip 2")
    assert findings(router, "cron")[0].startswith("ok")
    router.run(f"echo '0  4 29 2 *  echo same' >>{CRONTAB}")
    assert "runs twice, as it is also line 3" in findings(router, "cron")[0]


def test_a_task_that_was_typed_in_is_matched_by_its_command(debian):
    debian.run("mkdir /etc/cron.d")
    for name in ("jobs", "jobs.dpkg-old"):
        (debian / f"/etc/cron.d/{name}").write_text(
            "0 4 29 2 * root /bin/echo 'a b'\n0 5 29 2 * root /bin/echo c\n"
        )
    edgeconsole(debian, "task add twice --cron '0 4 29 2 *' -- /bin/echo 'a b'")
    edgeconsole(debian, "task add later --cron '0 6 29 2 *' -- /bin/sh -c '/bin/echo c'")
    edgeconsole(debian, "task add by-hand -- /bin/echo c")
    twice, later = findings(debian, "cron")
    assert twice.startswith("fault: task twice runs twice")
    assert later == "warning: line 2 of /etc/cron.d/jobs runs the command of task later at other times"


def test_data_that_a_firmware_upgrade_would_delete_is_a_warning_with_its_cure(router):
    router.run(f"{INSTALL} && edgeconsole task list --data /etc/edgeconsole2")
    assert findings(router, "firmware") == ["ok: an upgrade keeps the data"]
    [warning] = findings(router, "firmware", "/etc/edgeconsole2")
    router.run(warning.partition("run: ")[2])
    assert findings(router, "firmware", "/etc/edgeconsole2") == ["ok: an upgrade keeps the data"]
