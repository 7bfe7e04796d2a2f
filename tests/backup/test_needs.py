import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeconsole.backup import needs
from edgeconsole.backup.shell_needs import Reader
from tests.backup.backups import take, with_passphrase
from tests.support import sample
from tests.trials.dead_mount import dead_mount
from tests.trials.disk_mounts import in_own_mounts


def needed_by(script):
    return [need.name for need in Reader("/root", "/bin").of_argv(["/bin/sh", "-c", script])][1:]


@pytest.mark.parametrize(
    ("script", "names"),
    [
        ("A=1 rsync -a /etc nas: >>/var/log/x 2>&1 # or; scp", ["rsync"]),
        (
            "ping -c1 modem || { logger 'a; b' && /sbin/ifup wan; } | tee x &",
            ["ping", "logger", "/sbin/ifup", "tee"],
        ),
        ("cd /srv && ./go; python3 -u 'my job.py'", ["/srv", "/srv/go", "python3", "/srv/my job.py"]),
        (
            "flock -n /tmp/l nice -n 5 timeout -s KILL 9 sh -e job.sh",
            ["flock", "nice", "timeout", "sh", "/root/job.sh"],
        ),
        ("bash -c 'curl x'; python3 -m http.server; sudo -u ana id", ["bash", "curl", "python3", "sudo"]),
        (
            'if ! one; then two "$(date "+%H; x")"; fi; for n in a b; do three $n; done',
            ["one", "two", "three"],
        ),
        ("find . -exec rm {} \\; -print \\\n  -ls", ["find"]),
        (". /lib/functions.sh; config_load x; /bin/go", ["/lib/functions.sh", "/bin/go"]),
        ("[ -x /opt/a ] && /opt/a; command -v b && b; test -d /opt/c && /opt/c/go", []),
        ("wget -O /tmp/x url && sh /tmp/x; echo go >/tmp/y; sh /tmp/y", ["wget", "sh", "sh"]),
        ("f() { one; }; f; $TOOL x; ~/bin/go; cd $DIR; ./go", ["one"]),
        ("(cd /srv; one); ./two", ["/srv", "one"]),
        ("export PATH=$PATH:/opt/bin; mine", []),
        ("one; cat <<END\nsome words\nEND", ["one"]),
        ("case $1 in\nup) one;;\nesac", []),
        ("echo $((1 + 2)); ((n > 3)) && one", []),
        ("list=(a b); one", []),
        ("one; echo 'open", ["one"]),
    ],
)
def test_a_script_needs_what_it_surely_runs_and_nothing_else(script, names):
    assert needed_by(script) == names


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.lists(st.sampled_from([*"'\"`$(){}\\;&|<>#\n /=", "sh -c ", "cd ", "env ", "x", "flock "])).map(
        "".join
    )
)
def test_any_text_is_read_to_an_end_and_needs_only_what_it_names(script):
    assert all(name.startswith("/") or name[0] in script for name in needed_by(script))


def test_restore_names_what_tasks_need_and_this_box_lacks(box, other_box, quick_keys):
    for name, text, mode in (
        ("fine", "#!/bin/sh", 0o700),
        ("odd", "#!/bin/nosh", 0o700),
        ("plain", "", 0o600),
    ):
        (box.root / name).write_text(text)
        (box.root / name).chmod(mode)
    with box.store() as store:
        sample.add_task(store, "good", "ls && ./fine && sh plain", workingDirectory=str(box.root))
        sample.add_task(store, "one", "nosuch -a; sh /no/such.sh", user="no-one")
        sample.add_task(store, "two", "nosuch", workingDirectory="/no/where", project="lab")
        sample.add_task(store, "three", f"{box.root}/odd; {box.root}/plain", fields={"enabled": False})

    told = with_passphrase(other_box, "restore", take(box)).stderr.splitlines()

    assert [line.removeprefix("warning: this box lacks ") for line in told if "lacks" in line] == [
        "the account no-one, needed by one",
        "the program nosuch, needed by one, two (project lab)",
        "the script /no/such.sh, needed by one",
        "the program /bin/nosh, needed by three (disabled)",
        f"permission to execute {box.root}/plain, needed by three (disabled)",
        "the folder /no/where, needed by two (project lab)",
    ]


@in_own_mounts
def test_a_dead_mount_is_named_and_the_rest_is_still_checked(box, monkeypatch):
    monkeypatch.setattr(needs, "PATIENCE_SECONDS", 1.5)
    with dead_mount(box.root / "nas"), box.store() as store:
        sample.add_task(store, "a", f"{box.root}/nas/one; {box.root}/nas/two; /no/such")

        assert [each.what for each in needs.missing(store)] == [
            f"an answer from {box.root}/nas (is its disk there?)",
            "the program /no/such",
        ]
