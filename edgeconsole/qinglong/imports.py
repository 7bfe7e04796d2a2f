"""The modules that a Python or JavaScript file loads, read from its text. Nothing in it is run."""

import ast
import re
import warnings
from collections.abc import Iterator
from typing import NamedTuple

_CAUGHT = re.compile(r"\b(ImportError|ModuleNotFoundError|Exception|BaseException)\b")
_GIVES_UP = re.compile(r"(sys\.|os\._)?exit|quit")
# Which branch of such a test is taken depends on the box.
_PLATFORM_TEST = re.compile(r"TYPE_CHECKING|platform|os\.name|version|find_spec|PY[23]")
# A longer `try` is there to report errors, and not to do without a module.
_MAX_GUARDED_CHARACTERS = 200
# Not one that exits, throws, or only logs.
_JS_GOES_ON = re.compile(
    r"\s*catch\b[^{]*\{(?![^}]*\b(?:exit|throw)\b|\s*[\w$]+\.(?:log|error)\w*\([^;}]*;?\s*\})"
)
_NAME = r"""['"`](?P<%s>[^'"`$\n]+)['"`]"""
_JS_TOKEN = re.compile(
    r"//[^\r\n]*|/\*.*?\*/"
    rf"|(?<![\w$.])(?:require|import)\s*\(\s*(?:{_NAME % 'called'}\s*[,)]|(?P<computed>))"
    r"|(?<![\w$.])(?:import|export)(?![\w$])\s*(?P<type_only>type\s+(?!from))?"
    rf"(?:[\w$*\s{{}},]{{1,4000}}?\bfrom\s*)?{_NAME % 'declared'}"
    r"""|'(?:\\.|[^'\\\n])*+'|"(?:\\.|[^"\\\n])*+["]"""
    # A template, which may hold others.
    r"|`(?:\\.|\$\{(?:`(?:\\.|[^`\\])*+`|\{[^{}]*+\}|[^`{}])*+\}|[^`\\])*+`"
    r"|(?:[=(,:;!&|?>\[]|(?<=[{\n])|\breturn)\s*+/(?![/*])(?:\\.|\[(?:\\.|[^\]\\\n])*+\]|[^/\\\n\[])++/"
    r"|(?P<attempt>\btry\s*\{)|(?P<brace>[{}])",
    re.DOTALL,
)


class Import(NamedTuple):
    """`name` is as written, with a relative Python import's dots. It is empty if the script computes it."""

    name: str
    # The script goes on without it.
    is_optional: bool = False
    # It is loaded only if one of these is missing.
    instead_of: tuple[str, ...] = ()


def of_python(source: bytes) -> list[Import]:
    """Raises SyntaxError."""
    with warnings.catch_warnings(action="ignore"):
        try:
            return list(_in_block(ast.parse(source).body, Import("")))
        except (ValueError, RecursionError, MemoryError) as error:
            raise SyntaxError(str(error)) from None


def of_javascript(source: str) -> list[Import]:
    found: list[Import] = []
    # For each open brace of a `try`, its place and how many imports came before it.
    opened: list[tuple[int, int] | None] = []
    last = max(source.rfind(word) for word in ("require", "import", "from"))
    for token in _JS_TOKEN.finditer(source):
        if token.start() > last + _MAX_GUARDED_CHARACTERS:
            break
        if token["attempt"] or token["brace"] == "{":
            opened.append((token.end(), len(found)) if token["attempt"] else None)
        elif token["brace"] and opened and (attempt := opened.pop()):
            start, first = attempt
            if token.start() - start <= _MAX_GUARDED_CHARACTERS and _JS_GOES_ON.match(source, token.end()):
                found[first:] = [each._replace(is_optional=True) for each in found[first:]]
        elif token["called"] or token["computed"] is not None:
            found.append(Import(token["called"] or ""))
        elif token["declared"] and not token["type_only"]:
            found.append(Import(token["declared"]))
    return found


def _in_block(statements: list[ast.stmt], context: Import) -> Iterator[Import]:
    for statement in statements:
        match statement:
            case ast.Import(names):
                yield from (context._replace(name=alias.name) for alias in names)
            case ast.ImportFrom(module, names, level):
                package = "." * level + (module or "")
                yield context._replace(name=package)
                # Each name may be a module of the package, with imports of its own.
                for alias in names:
                    yield Import(f"{package.removesuffix('.')}.{alias.name}", is_optional=True)
            case ast.Try():
                yield from _in_try(statement, context)
            case ast.If(test, body, orelse) if inside := list(_in_block(body + orelse, context)):
                is_conditional = _PLATFORM_TEST.search(ast.unparse(test)) is not None
                yield from (each._replace(is_optional=each.is_optional or is_conditional) for each in inside)
            case ast.If():
                pass
            case ast.Expr(ast.Call(ast.Name("exec"))):
                yield context._replace(name="")
            case ast.Expr(ast.Call(function, [first, *_])) | ast.Assign(_, ast.Call(function, [first, *_])):
                if getattr(function, "attr", getattr(function, "id", "")) in ("import_module", "__import__"):
                    yield context._replace(name=str(first.value) if isinstance(first, ast.Constant) else "")
            case ast.Match(_, cases):
                yield from _in_block([each for case in cases for each in case.body], context)
            case _:
                yield from _in_block(
                    getattr(statement, "body", []) + getattr(statement, "orelse", []), context
                )


def _in_try(statement: ast.Try, context: Import) -> Iterator[Import]:
    is_survived = any(
        (handler.type is None or _CAUGHT.search(ast.unparse(handler.type))) and not _gives_up(handler)
        for handler in statement.handlers
    )
    tried = list(_in_block(statement.body, context))
    yield from (each._replace(is_optional=each.is_optional or is_survived) for each in tried)
    fallback = context._replace(instead_of=tuple(each.name for each in tried if not each.is_optional))
    for handler in statement.handlers:
        yield from _in_block(handler.body, fallback)
    yield from _in_block(statement.orelse + statement.finalbody, context)


def _gives_up(handler: ast.ExceptHandler) -> bool:
    """One that only prints leaves the name undefined, and the script fails where it uses it."""
    return all(isinstance(statement, ast.Expr) for statement in handler.body) or any(
        isinstance(node, ast.Raise)
        or (isinstance(node, ast.Call) and _GIVES_UP.fullmatch(ast.unparse(node.func)))
        for node in ast.walk(handler)
    )
