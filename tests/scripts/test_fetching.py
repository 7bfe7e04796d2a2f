"""Logins, single files, and sources that mean harm."""

import os
import shutil
from contextlib import closing

import pytest

from edgeconsole.scripts import fetching, git
from tests.alerts.receiver import Receiver
from tests.backup.backups import tree
from tests.scripts.site import script, serve_over_http

PASSWORD = "hun$ter '2' %s"


def stand_in(owner, monkeypatch, program, text):
    folder = owner.box.root / "bin"
    folder.mkdir()
    (folder / program).write_text(f"#!/bin/sh\n{text}\n")
    (folder / program).chmod(0o700)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")


def files_holding(root, text):
    return [path for path in root.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


def test_a_password_reaches_the_server_and_no_argument_log_or_file(owner, repository, monkeypatch):
    root = owner.box.root
    (root / ".gitconfig").write_text("[credential]\nhelper = store\n")
    monkeypatch.setenv("HOME", str(root))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    stand_in(owner, monkeypatch, "git", f'echo "$@" >>{root}/arguments; exec {shutil.which("git")} "$@"')
    with closing(serve_over_http(repository, f"ana:{PASSWORD}")) as server:
        add = ("subscription", "add", "daily", f"{server.url}/ana/repo", "--follow")
        assert "needs a login" in owner(*add, status=1).err
        assert "Authentication failed" in owner(*add, "--login", input=b"ana:wrong", status=1).err
        said = owner(*add, "--login", input=f"\ufeffana:{PASSWORD}\r\n".encode())
    assert sorted(owner.files()) == ["old.sh", "sign.sh"]
    assert "ter '2'" not in said.out + said.err + str(owner.shown())
    assert files_holding(root, "ter '2'") == [] and not (root / ".git-credentials").exists()

    assert "subscription-daily-login" in owner("secret", "list").out
    owner("subscription", "remove", "daily")
    assert "subscription-daily-login" not in owner("secret", "list").out


def test_a_private_key_reaches_ssh_without_touching_the_disk(owner, repository, monkeypatch):
    key = "-----BEGIN OPENSSH PRIVATE KEY-----\nc3RhbmQtaW4\n-----END OPENSSH PRIVATE KEY-----"
    text = '[ "$1" = -i ] && [ "$(wc -l <"$2")" = 3 ] || exit 255; for last; do :; done; eval "$last"'
    stand_in(owner, monkeypatch, "ssh", text)
    owner(
        "subscription",
        "add",
        "daily",
        f"git@127.0.0.1:{repository.path}",
        "--follow",
        "--login",
        input=key.encode(),
    )
    assert sorted(owner.files()) == ["old.sh", "sign.sh"]
    assert files_holding(owner.box.root, "c3RhbmQtaW4") == []


def test_a_branch_or_tag_is_followed_in_a_folder_of_its_own(owner, repository):
    repository.git("tag", "v1")
    repository.commit({"old.sh": None})
    owner("subscription", "add", "daily", repository.path, "--branch", "v1", "--follow")
    assert sorted(os.listdir(owner.scripts / "ana_repo_v1")) == ["old.sh", "sign.sh"]


def test_one_file_is_followed_and_only_a_whole_script_counts(owner, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with closing(Receiver()) as server, closing(Receiver()) as elsewhere:
        server.reply = script("one").encode()
        owner(
            "subscription",
            "add",
            "daily",
            f"{server.url}/main/sign.sh",
            "--follow",
            "--login",
            input=b"ana:secret",
        )
        assert server.messages[0].headers["authorization"] == "Basic YW5hOnNlY3JldA=="
        assert owner.tasks() == {"raw_main_sign": ("Sign", "0 8 * * *")}

        for server.status, server.reply, server.reply_headers, complaint in (
            (200, b"\n<html>Log in to the hotel", {}, "it is a web page"),
            (200, b"echo ha", {"Content-Length": "99"}, "broke off"),
            (200, b"", {}, "is empty"),
            (200, b"#" * (8 << 20 | 1), {}, "over 8 MiB"),
            (404, b"echo missing", {}, "HTTP 404"),
            (302, b"", {"Location": "ftp://127.0.0.1:9/sign.sh"}, "redirects from http to ftp"),
        ):
            assert complaint in owner("subscription", "update", status=1).err
            assert (owner.scripts / "raw_main_sign.sh").read_text() == script("one")

        server.reply_headers, elsewhere.reply = {"Location": elsewhere.url}, script("two").encode()
        owner("subscription", "update")
        assert "authorization" not in elsewhere.messages[0].headers
    assert owner("task", "run", "raw_main_sign", "--wait").out == "two\n"


def test_links_odd_names_and_submodules_are_left_out(owner, repository):
    harmless, root = repository.blob(script("harmless")), owner.box.root
    inner = repository.raw_tree([("100644", b"out.sh", harmless)])
    odd_names = (
        b"\x1b[2J.sh",
        b"a\nb.sh",
        b"\xff.sh",
        b"a\\b.sh",
        "\u202ea.sh".encode(),
        b"x" * 300 + b".sh",
    )
    repository.commit_tree(
        repository.raw_tree(
            [
                *(("100644", name, harmless) for name in odd_names),
                *(("40000", name, inner) for name in (b"..", b".git", b".", b"up")),
                ("120000", b"up", repository.blob(str(root))),
                ("120000", b"key.sh", repository.blob("../../../../master.key")),
                ("160000", b"module", "1" * 40),
                ("100644", b"-x $(touch ran) 'a;.sh", harmless),
            ]
        )
    )
    said = owner("subscription", "add", "daily", repository.path, "--follow").out

    assert said.replace("\n", "").isprintable() and "module (it is a submodule)" in said
    assert sorted(owner.files()) == ["-x $(touch ran) 'a;.sh", "up/out.sh"]
    assert owner("task", "run", "x-touch-ran-a", "--wait").out == "harmless\n"
    assert [path for path in root.rglob("*") if path.name in ("ran", "out.sh")] == [
        owner.scripts / "ana_repo/up/out.sh"
    ]


def test_a_link_on_the_box_is_not_written_through(following, repository):
    outside = following.box.root / "outside"
    outside.mkdir()
    (following.scripts / "ana_repo/lib").symlink_to(outside)
    repository.commit({"lib/a.sh": script("a")})
    assert "keep   ana_repo/lib/a.sh" in following("subscription", "update").out
    assert os.listdir(outside) == [] and "a" not in following.tasks()


@pytest.mark.parametrize("excess", ["file", "clone", "listing", "count", "disk"])
def test_too_much_is_refused_and_leaves_nothing_behind(following, repository, monkeypatch, excess):
    before = tree(following.home)
    if excess == "file":
        repository.commit({"huge.js": bytes(9 << 20)})
    elif excess == "listing":
        # A billion empty folders, in nine small objects.
        found = repository.raw_tree([])
        for _ in range(9):
            found = repository.raw_tree([("40000", b"folder%d" % number, found) for number in range(10)])
        repository.commit_tree(found)
    else:
        repository.commit({"a.js": "a", "b.js": os.urandom(200_000)})
    if excess == "clone":
        monkeypatch.setattr(git, "MAX_CLONE_BYTES", 100_000)
    elif excess == "count":
        monkeypatch.setattr(fetching, "MAX_FILES", 3)
    elif excess == "disk":
        monkeypatch.setattr(fetching.files, "free_bytes", lambda _: 500_000)

    complaints = {"file": "huge.js is over 8 MiB", "count": "of its files match", "disk": "the free space"}
    assert complaints.get(excess, "it is too large") in following("subscription", "update", status=1).err
    assert tree(following.home) == before and not list(following.box.data.glob(".clone*"))


def test_a_box_without_git_is_told_what_to_install(following, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "install the packages git-http" in following("subscription", "update", status=1).err
