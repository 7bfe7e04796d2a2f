"""What `make kits` wrote, apart from what the auditor checks."""

import ast
import json
import os
import shutil
import subprocess
import sys
import tomllib
from importlib import metadata

from edgeconsole.settings import SETTINGS
from tests.kits.artifacts import KITS, PACKAGING, PROJECT, Tarball, kit_path, unpack
from tests.kits.openwrt_python import declared_packages, package_of
from tests.kits.unpacked import python_for
from tools import completion

TARGET = "amd64-glibc-py3.11"


def test_there_is_a_kit_for_each_target_and_an_ipk_for_openwrt_24_10():
    kits = json.loads((KITS / "index.json").read_text())["kits"]
    assert {(kit["architecture"], kit["libc"], kit["python"], "ipks" in kit) for kit in kits} == {
        (architecture, libc, python, (libc, python) == ("musl", "3.11"))
        for architecture in ("amd64", "arm64")
        for libc in ("glibc", "musl")
        for python in ("3.11", "3.13")
    }


def test_a_build_in_another_place_at_another_time_gives_the_same_bytes(tmp_path):
    for folder in ("edgeconsole", "packaging", "sql", "static", "tools"):
        shutil.copytree(PROJECT / folder, tmp_path / folder, symlinks=True, copy_function=shutil.copyfile)
    environment = {**os.environ, "TZ": "Asia/Tokyo", "LC_ALL": "C", "PYTHONHASHSEED": "7"}
    command = [sys.executable, "packaging/make_kits.py", "out"]
    subprocess.run(command, cwd=tmp_path, env=environment, umask=0o077, check=True)
    assert (tmp_path / "out" / "SHA256SUMS").read_text() == (KITS / "SHA256SUMS").read_text()


def test_the_sbom_and_licences_cover_each_dependency_at_the_version_that_is_tested():
    kit = Tarball(kit_path(TARGET).read_bytes())
    components = json.loads(kit.files["sbom.cdx.json"])["components"]
    requirements = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["dependencies"]
    required = {line.replace(">", "=").partition("=")[0] for line in requirements}
    assert {component["name"] for component in components} == required | {"cffi"}
    sections = kit.files["LICENSES.txt"].decode().split("\n===== ")[1:]
    for component, section in zip(components, sections, strict=True):
        assert component["version"] == metadata.version(component["name"])
        assert section.startswith(component["name"]) and len(section) > 500
        assert component["hashes"][0]["content"] in (PACKAGING / "wheels.txt").read_text()


def imports_in_our_source():
    for path in (PROJECT / "edgeconsole").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((path.name, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield path.name, node.module


def test_our_imports_keep_to_the_openwrt_packages_that_we_declare():
    strays = {
        (file, module, package_of(module))
        for file, module in imports_in_our_source()
        if module.partition(".")[0] in sys.stdlib_module_names
        and package_of(module) not in declared_packages()
    }
    assert not strays


def test_uci_has_an_option_for_each_setting():
    script = (PACKAGING / "kit/system/openwrt/usr/lib/edgeconsole/settings.sh").read_text()
    lacking = [each.name for each in SETTINGS if f"export_option {each.name} {each.variable}" not in script]
    # That one follows from the app's being installed.
    assert lacking == ["luci"]


def test_the_kits_for_debian_carry_completion_where_its_shells_look():
    files = Tarball(kit_path(TARGET).read_bytes()).files
    assert completion.scripts().items() <= {
        (path.removeprefix("system/debian/usr/share/"), content) for path, content in files.items()
    }


def test_the_runner_loads_with_python3_light_alone(tmp_path):
    program = "import sys, edgeconsole.process.wake, edgeconsole.process.server; print(*sys.modules)"
    for target in ("amd64-musl-py3.11", "amd64-musl-py3.13"):
        library = unpack(target, tmp_path) / "lib"
        loaded = subprocess.check_output([python_for(target), "-S", "-c", program], cwd=library, text=True)
        assert {package_of(module) for module in loaded.split()} == {"python3-light"}
        assert not {"apsw", "msgspec"} & set(loaded.split())


def test_a_traceback_from_a_kit_names_the_line_of_the_source(tmp_path):
    source = (PROJECT / "edgeconsole/profiles.py").read_text().splitlines()
    line = next(number for number, text in enumerate(source, 1) if "raise " in text)
    failing = "from edgeconsole.profiles import profile_named; profile_named('none')"
    for target in (TARGET, "amd64-glibc-py3.13"):
        library = unpack(target, tmp_path) / "lib"
        result = subprocess.run([python_for(target), "-S", "-c", failing], cwd=library, capture_output=True)
        assert f'"edgeconsole/profiles.py", line {line}, in profile_named' in result.stderr.decode()


def test_every_module_of_ours_loads_from_a_kit_on_openwrts_python(tmp_path):
    paths = [
        path.relative_to(PROJECT).with_suffix("") for path in (PROJECT / "edgeconsole").rglob("[!_]*.py")
    ]
    # Those are written out for QingLong's scripts to load.
    paths = [path for path in paths if path.parent.name != "runtime"]
    imports = "import nacl.secret, " + ", ".join(".".join(path.parts) for path in paths)
    for target in ("amd64-musl-py3.11", "amd64-musl-py3.13"):
        subprocess.run(
            [python_for(target), "-S", "-c", imports], cwd=unpack(target, tmp_path) / "lib", check=True
        )


def test_the_systemd_units_pass_systemd_analyze(tmp_path):
    kit = unpack(TARGET, tmp_path)
    root = tmp_path / "root"
    shutil.copytree("/usr/lib/systemd/system", root / "usr/lib/systemd/system", symlinks=True)
    for part in ("common", "debian"):
        shutil.copytree(kit / "system" / part, root, dirs_exist_ok=True)
    units = os.listdir(kit / "system/debian/usr/lib/systemd/system")
    (root / "bin").mkdir()
    shutil.copy("/bin/sh", root / "bin")
    command = ["systemd-analyze", "verify", f"--root={root}", "--recursive-errors=no", *units]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout + result.stderr) == (0, "")


def test_the_shell_scripts_are_posix():
    files = [path for folder in ("kit", "ipk") for path in (PACKAGING / folder).rglob("*") if path.is_file()]
    files += PACKAGING.glob("*.sh")
    scripts = [path for path in files if path.read_bytes().startswith((b"#!", b"# shellcheck"))]
    command = [
        "shellcheck",
        "--shell=sh",
        "-x",
        "--source-path=SCRIPTDIR",
        "--exclude=SC1090,SC1091",
        *scripts,
    ]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "")
