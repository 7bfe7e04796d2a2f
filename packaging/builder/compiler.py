"""Compiles for the Python that runs this script: sources by path in, .pyc files by path out, both marshalled.

Docstrings, assertions, functions' annotations and column numbers go. Tracebacks keep their files and lines;
in a library, only the first line of each function.
"""

import ast
import importlib.util
import itertools
import marshal
import sys
from types import CodeType

# PEP 552: a hash of the source that is never checked, and so is left blank.
UNCHECKED_HASH = (1).to_bytes(4, "little") + bytes(8)
# A location entry's first byte, less its length (CPython's Objects/locations.md).
LINE_ONLY, NO_LOCATION = 0x80 | 13 << 3, 0x80 | 15 << 3


def bytecode_file(path: str, source: bytes) -> bytes:
    tree = ast.parse(source, path)
    for node in ast.walk(tree):
        if isinstance(node, ast.arg):
            node.annotation = None
        elif isinstance(node, ast.FunctionDef):
            node.returns = None
    code = compacted(compile(tree, path, "exec", dont_inherit=True, optimize=2))
    return importlib.util.MAGIC_NUMBER + UNCHECKED_HASH + marshal.dumps(code)


def compacted(code: CodeType) -> CodeType:
    """CPython writes a location for each instruction, where one for each run of a line says the same."""
    table, previous = bytearray(), code.co_firstlineno
    lines = lines_of(code)
    if not code.co_filename.startswith("edgeconsole/"):
        lines = [code.co_firstlineno] * len(lines)
    for line, run in itertools.groupby(lines):
        units = len(list(run))
        for start in range(0, units, 8):
            length = min(8, units - start) - 1
            if line is None:
                table.append(NO_LOCATION | length)
            else:
                table += bytes([LINE_ONLY | length]) + signed_varint(line - previous)
                previous = line
    constants = tuple(compacted(each) if isinstance(each, CodeType) else each for each in code.co_consts)
    result = code.replace(co_linetable=bytes(table), co_consts=constants)
    if lines_of(result) != lines:
        sys.exit(f"{code.co_filename}: this Python has another format of line table")
    return result


def lines_of(code: CodeType) -> list[int | None]:
    return [line for line, *_ in code.co_positions()]


def signed_varint(number: int) -> bytes:
    rest, encoded = abs(number) << 1 | (number < 0), bytearray()
    while rest >= 64:
        encoded.append(64 | rest & 63)
        rest >>= 6
    return bytes([*encoded, rest])


if __name__ == "__main__":
    sources = marshal.load(sys.stdin.buffer)
    marshal.dump({f"{path}c": bytecode_file(path, source) for path, source in sources}, sys.stdout.buffer)
