"""The parsers that we wrote, as atheris targets. Each takes bytes, and raises only for a fault.

python -m tests.trials.fuzz_targets NAME FOLDER [libFuzzer's flags]
"""

import ast
import gzip
import importlib.util
import os
import sys
from pathlib import Path

import atheris

from tests.trials import fuzz_seeds

PROJECT = Path(__file__).parents[2]
SOME_TIMES_MS = (0, 1_806_195_600_000, 1_824_944_400_000)


def own_wording(*packages):
    """A check that a refusal is one that we worded, and not a library's error that got caught with them."""
    phrases = {
        part.value
        for package in packages
        for path in (PROJECT / "edgeconsole" / package).rglob("*.py")
        for function in ast.walk(ast.parse(path.read_text()))
        if isinstance(function, ast.FunctionDef)
        for part in ast.walk(function)
        if isinstance(part, ast.Constant) and isinstance(part.value, str) and part.value.count(" ") >= 3
    }

    def require_clear(message):
        assert any(phrase in message for phrase in phrases), f"an unclear refusal: {message!r}"

    return require_clear


def crontab_target(folder):
    with atheris.instrument_imports(include=["edgeconsole", "cronsim"]):
        import cronsim.explain  # noqa: F401

        from edgeconsole.cron import schedule
        from edgeconsole.importers.crontab import conversion, file, lines
    require_clear = own_wording("importers", "tasks", "cron")
    descriptor = os.memfd_create("crontab")

    def read(data):
        os.ftruncate(descriptor, 0)
        os.pwrite(descriptor, data[1:], 0)
        dialect = lines.DIALECTS[sum(data[:1]) % 3]
        try:
            crontab = file.open_crontab(f"/proc/self/fd/{descriptor}", dialect)
            preview = conversion.preview_crontab(crontab, "UTC", [])
        except ValueError as error:
            return require_clear(str(error))
        for skipped in preview.skipped:
            require_clear(skipped.reason)
        for job in preview.jobs:
            assert job.command.strip() and job.command.encode()
            if job.schedules != ["@reboot"]:
                assert schedule.next_due(job.schedules[0], "UTC", 0) and schedule.describe(job.schedules[0])
        return None

    return read


def zone_target(folder):
    with atheris.instrument_imports(include=["edgeconsole"]):
        from edgeconsole.cron import schedule, zones
    require_clear = own_wording("cron")

    def read(data):
        try:
            name = zones.canonical_zone(data.decode(errors="surrogateescape"))
        except ValueError as error:
            return require_clear(str(error))
        assert zones.canonical_zone(name) == name
        for after_ms in SOME_TIMES_MS:
            for expression in ("30 2 * * *", "*/20 * * * *"):
                assert after_ms < schedule.next_due(expression, name, after_ms) < after_ms + 3 * 86_400_000
        return None

    return read


def signature_target(folder):
    with atheris.instrument_imports(include=["edgeconsole"]):
        from edgeconsole import clock, device
        from edgeconsole.authority import access
        from edgeconsole.errors import Refusal, Unauthenticated
        from edgeconsole.orders import devices
        from edgeconsole.store.database import Store
        from edgeconsole.store.folder import Folder
        from edgeconsole.web import api_request, routes
        from edgeconsole.web.v1 import signatures
    store = Store(Folder(str(folder / "data")))
    device_id, key = devices.add(store, access.local_owner(), "fuzzed")
    path = "/api/v1/device/claims"
    services = api_request.Services(store)
    now = clock.now_ms() // 1000
    clock.now_ms = lambda: now * 1000

    def read(data):
        text = data.decode("latin-1").replace("ID", device_id).replace("NOW", str(now))
        parameters, digest, signature, *_ = *text.split("\n"), "", ""
        base = f'"@method": POST\n"@path": {path}\n"content-digest": {digest}\n"@signature-params": '
        right = device._sign(key, base + parameters.removeprefix("sig1="))
        # No search finds a signature, so the input can ask for the right one, and reach what lies behind it.
        signature = signature.replace("RIGHT", right)
        sent = {
            "HTTP_SIGNATURE_INPUT": parameters,
            "HTTP_CONTENT_DIGEST": digest,
            "HTTP_SIGNATURE": signature,
        }
        environ = {"REQUEST_METHOD": "POST", "PATH_INFO": path, "QUERY_STRING": "", **sent}
        call = api_request.ApiRequest(services, environ, lambda: b"")
        try:
            signatures.admit(call)
        except Refusal as refusal:
            assert isinstance(refusal, Unauthenticated) and call.peer is None
        else:
            assert (call.peer, signature, digest) == (device_id, right, fuzz_seeds.EMPTY_DIGEST)
        if call.seal is not None:
            assert signature == right
            call.seal(routes.Reply(204))
        assert not device.is_signed_reply(key, right, 204, parameters, signature, b"")

    return read


def auditor_target(folder):
    spec = importlib.util.spec_from_file_location("audit", PROJECT / "packaging" / "audit.py")
    audit = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(audit)
    # The functions are instrumented in place, with the archive readers that they lean on.
    classes = (audit.tarfile.TarInfo, audit.zipfile.ZipFile)
    for function in [*vars(audit).values(), *(item for kind in classes for item in vars(kind).values())]:
        if hasattr(function := getattr(function, "__func__", function), "__code__"):
            atheris.instrument_func(function)
    name, budgets = fuzz_seeds.KIT_NAME, dict.fromkeys(("packed_bytes", "unpacked_bytes", "files"), 9999)
    target = audit.KIT_NAME.fullmatch(name).groupdict()
    sound = {name: gzip.compress(fuzz_seeds.KIT), "index.json": fuzz_seeds.INDEX}
    # Checksums would stop a search at the door, so the input stands for one part, in a sound wrapping.
    parts = {
        b"g": lambda part: audit.check_kit(name, sound | {name: part}, budgets),
        b"t": lambda part: audit.check_kit(name, sound | {name: pack(part)}, budgets),
        b"p": lambda part: audit.check_ipk(pack(part), {}, {"postinst"}),
        b"i": lambda part: audit.check_index(sound | {"index.json": part}),
        b"e": lambda part: audit.check_entry(name, target, {"index.json": part}),
        b"d": lambda part: audit.check_digests(sound | {"SHA256SUMS": part}, "SHA256SUMS"),
        b"l": lambda part: audit.check_content("a.cpython-311.so", part, target, {}),
        b"z": lambda part: audit.check_content("a.zip", part, target, {}),
        b"s": lambda part: audit.check_content("sbom.cdx.json", part, target, {}),
    }

    def pack(tar):
        return gzip.compress(fuzz_seeds.with_tar_checksums(tar), 0)

    def read(data):
        if data[:1] in parts:
            for fault in audit.within("part", parts[data[:1]](data[1:])):
                assert fault.encode("unicode_escape")

    return read


TARGETS = {
    "crontab": crontab_target,
    "signature": signature_target,
    "zone": zone_target,
    "auditor": auditor_target,
}

if __name__ == "__main__":
    chosen, scratch, *flags = sys.argv[1:]
    corpus = Path(scratch, "corpus")
    corpus.mkdir()
    for number, seed in enumerate(fuzz_seeds.SEEDS[chosen]):
        (corpus / str(number)).write_bytes(seed)
    arguments = [sys.argv[0], str(corpus), f"-artifact_prefix={scratch}/", *flags]
    atheris.Setup(arguments, TARGETS[chosen](Path(scratch)))
    atheris.Fuzz()
