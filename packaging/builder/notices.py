"""What a kit says about the libraries in it."""

import json

from builder.targets import Target
from builder.wheels import Library

LICENCES_PREFACE = b"""\
The libraries in this kit are altered from their published wheels: unused files, and the imports
of them, are left out, source is compiled to bytecode, and native code is stripped of its
symbols. APSW contains SQLite, which is in the public domain. In musl kits,
blake3.libs holds GCC's runtime library from blake3's wheel (GPL-3.0-or-later WITH
GCC-exception-3.1; source at https://gcc.gnu.org/).
"""


def licences(libraries: list[Library]) -> bytes:
    return LICENCES_PREFACE + b"".join(
        f"\n===== {library.name} {library.version} =====\n\n".encode() + library.licence_text
        for library in libraries
    )


def sbom(version: str, target: Target, libraries: list[Library]) -> bytes:
    """CycloneDX 1.5, without the optional serial number and time, which would differ between builds."""
    components = [_component(library) for library in libraries]
    document = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.5",
        "version": 1,
        "metadata": {
            "component": {
                "type": "application",
                "bom-ref": "edgeconsole",
                "name": "edgeconsole",
                "version": version,
                "properties": [{"name": "edgeconsole:target", "value": str(target)}],
            }
        },
        "components": components,
        "dependencies": [{"ref": "edgeconsole", "dependsOn": [library.name for library in libraries]}],
    }
    return json.dumps(document, indent=1).encode() + b"\n"


def _component(library: Library) -> dict[str, object]:
    return {
        "type": "library",
        "bom-ref": library.name,
        "name": library.name,
        "version": library.version,
        "purl": f"pkg:pypi/{library.name}@{library.version}?file_name={library.wheel}",
        "hashes": [{"alg": "SHA-256", "content": library.wheel_sha256}],
        "licenses": [{"expression": library.licence}],
    }
