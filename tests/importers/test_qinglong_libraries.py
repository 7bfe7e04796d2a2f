"""The panel's libraries, from its list to a script that loads them, with the real pip and npm."""

import json

import pytest

from tests.qinglong import packages


@pytest.fixture
def shelf(tmp_path, monkeypatch):
    for name, value in packages.offline(tmp_path / "packages").items():
        monkeypatch.setenv(name, value)
    return tmp_path / "packages"


def test_the_list_has_what_the_panel_installed_and_what_its_image_gave_to_scripts(owner, panel):
    panel.add("Dependences", name="got@11 @scope/tool", type=0, status=1)
    panel.add("Dependences", name="Py_Tool==2", type=1, status=1)
    panel.add("Dependences", name="py-tool", type=1, status=1)
    panel.add("Dependences", name="git+https://hunter2@example.org/x.git", type=1)
    panel.add("Dependences", name="canvas", type=0, status=2)
    panel.add("Dependences", name="x --index-url=http://example.org", type=1)
    panel.write("scripts/sendNotify.js", "require('undici')")
    panel.write("scripts/a.js", "require('./sendNotify'); require('unlisted')")
    panel.job("job", "task a.js")

    report = owner.json("import", "qinglong", panel.folder, "--apply")

    names = ["got@11", "@scope/tool", "Py_Tool==2", "git+https://example.org/x.git", "undici@6"]
    assert [each["name"] for each in report["libraries"]] == names
    assert [each["item"].split()[1] for each in report["skipped"]] == ["canvas", "x"]
    assert owner.json("deps", "list") == {
        "libraries": report["libraries"],
        "lacks": {"job": ["the Node module unlisted", "the Node module undici"]},
    }


def test_a_data_folder_gives_the_versions_that_the_panel_installed(owner, panel):
    panel.add("Dependences", name="got ms@2", type=0)
    panel.add("Dependences", name="Py-Tool", type=1)
    panel.write("dep_cache/node/global/5/package.json", '{"dependencies": {"got": "^11.8.6", "ms": "1.0.0"}}')
    panel.write("dep_cache/python3/lib/python3.11/site-packages/py_tool-1.2.dist-info/METADATA", "")

    listed = owner.json("import", "qinglong", panel.folder)["libraries"]

    assert [each["name"] for each in listed] == ["got@^11.8.6", "ms@2", "py_tool==1.2"]


def test_a_script_that_calls_one_of_the_panels_linux_packages_lacks_that_program(owner, panel):
    panel.add("Dependences", name="rare-tool", type=2)
    panel.write("scripts/a.sh", "date | rare-tool --read")
    panel.job("job", "task a.sh")

    assert owner.json("import", "qinglong", panel.folder)["tasks"][0]["lacks"] == ["the program rare-tool"]


def test_one_library_that_fails_is_named_and_the_others_are_installed(owner, panel, shelf):
    packages.wheel(shelf, "base", "1.0")
    packages.wheel(shelf, "base", "2.0")
    packages.wheel(shelf, "client", source="import base", requires=["base"])
    panel.add("Dependences", name="base==1.0 nowhere client", type=1)
    panel.write("scripts/a.py", "import client\nprint(client.base.VERSION)")
    panel.job("job", "task a.py")
    assert not owner.json("import", "qinglong", panel.folder, "--apply")["tasks"][0]["ready"]

    result = owner.attempt("deps", "install")

    assert (result.status, "not installed: nowhere" in result.err) == (1, True)
    assert "Installed: 2 of 3" in result.out
    assert owner.json("import", "qinglong", panel.folder)["tasks"][0]["ready"]
    owner.run("task", "enable", "job")
    assert owner.run("task", "run", "job", "--wait").out == "1.0\n"
    owner.run("deps", "remove", "--pip", "Nowhere")
    assert "installing" not in owner.run("deps", "install").err


def test_a_version_that_cannot_be_installed_leaves_the_one_that_works(owner, shelf):
    owner.run("deps", "install", "--npm", f"tiny@file:{packages.tarball(shelf, 'tiny', '')}")

    owner.attempt("deps", "install", "--npm", "tiny@999", packages.tarball(shelf, "other", ""))

    assert [each["installed"] for each in owner.json("deps", "list")["libraries"]] == [True, True]
    assert (owner.data / "qinglong/default/node_modules/tiny/index.js").exists()


def test_a_name_that_cannot_be_installed_does_not_join_the_list(owner, shelf, monkeypatch):
    monkeypatch.chdir(packages.tarball(shelf, "tiny", "").parent)

    assert owner.attempt("deps", "install", "--pip", "nowhere", "--npm", "tiny-1.0.0.tgz").status == 1

    tiny = {"installer": "npm", "name": f"{shelf}/tiny-1.0.0.tgz", "installed": True}
    assert owner.json("deps", "list")["libraries"] == [tiny]
    # As after a restore on another kind of box.
    receipts = owner.data / "qinglong/default/dep_cache/installed.json"
    receipts.write_text(json.dumps({"npm": {"platform": "mips 1", "names": [tiny["name"]]}}))
    assert owner.json("deps", "list")["libraries"] == [tiny | {"installed": False}]


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["install", "--pip=--index-url=x"], "--pip must be a package"),
        (["install", "--npm", " "], "--npm must be a package"),
        (["remove", "--npm", "got"], "not on the list"),
        (["remove"], "name the libraries"),
    ],
)
def test_a_bad_request_is_refused(owner, words, reason):
    assert reason in owner.refusal("deps", *words)
    assert not owner.data.exists()
