"""`config.sh`, read without running it. Its plain variables become secrets, and `task` runs the rest."""

import re
import shlex

from msgspec import Struct

from edgeconsole.qinglong.lines import has_code

# `task` reads these from the file, where the owner can still change them.
TASK_SETTINGS = (
    "CommandTimeoutTime",
    "RandomDelay",
    "RandomDelayFileExtensions",
    "RandomDelayIgnoredMinutes",
)
_STATEMENT = re.compile(
    r"""[ \t]*(?P<export>export[ \t]+)?(?P<name>[A-Za-z_]\w*)=
    (?P<value>(?:'[^']*'|"(?:\\["\\]|\\(?![$`\n])|[^"$`\\])*+"|[^\s'"$`\\;()&|<>~])*+)
    [ \t]*;?(?:[ \t]+\#.*)?[ \t]*$|.+""",
    re.VERBOSE | re.MULTILINE | re.ASCII,
)
_OPENS = re.compile(r"(?:^|;)\s*(?:if|case|for|while|until)\s|\{\s*$")
_CLOSES = re.compile(r"(?:^|;)\s*(?:fi|esac|done|\})(?=\s|;|$)")
_QUOTED = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|(?<!\S)#.*|\((?:[^()]|\([^()]*\))*\)""")
_GOES_ON = re.compile(r"""['"`(]|<<|(?:\\|&&|\|)\s*$""")
_HEADING = (
    "# From QingLong. `task` runs this before each job. Its plain variables are now secrets of qinglong/."
)


class Statement(Struct):
    """`name` is set for a literal, unconditional assignment."""

    line: int
    text: str
    name: str = ""
    value: str = ""
    is_exported: bool = False


class ConfigFile(Struct):
    statements: list[Statement]

    @property
    def settings(self) -> dict[str, str]:
        return {each.name: each.value for each in self.statements if each.name}

    @property
    def code(self) -> str:
        return "\n".join(each.text for each in self.statements if not each.name)

    @property
    def computed(self) -> set[str]:
        """The names that something other than a literal may be assigned to."""
        return set(re.findall(r"(?<![\w$])([A-Za-z_]\w*)\+?=", self.code, re.ASCII))

    def variables(self, used_by_shell: set[str]) -> dict[str, str]:
        """Those to store as secrets. A shell script also sees what is not exported, since it is sourced."""
        seen = used_by_shell | {each.name for each in self.statements if each.is_exported}
        chosen = seen - self.computed - {*TASK_SETTINGS, "PATH"}
        return {name: value for name, value in self.settings.items() if name in chosen and value}

    def without(self, secrets: set[str], panels_own: set[str]) -> str:
        """The file for `task`. The panel's own variables outrank what it sets."""
        computed = self.computed
        kept = []
        for each in self.statements:
            if each.name in computed or each.name in TASK_SETTINGS:
                kept.append(each.text)
            elif each.is_exported and not each.value and each.name not in secrets:
                # Set, as it was, but open to a secret that is added later.
                kept.append(f'export {each.name}="${{{each.name}-}}"')
            elif each.name not in secrets:
                kept.append(each.text)
        clashes = sorted(computed & panels_own)
        saving = [f"_secret_{name}=${{{name}-}}" for name in clashes]
        restoring = [f"{name}=$_secret_{name}" for name in clashes]
        return "\n".join([_HEADING, *saving, *kept, *restoring, ""])


def read_config(text: str) -> ConfigFile:
    """Comments are dropped, since owners keep old cookies in them."""
    statements = []
    depth, number, position = 0, 1, 0
    for match in _STATEMENT.finditer(text):
        number += text.count("\n", position, match.start())
        position = match.start()
        # A lone surrogate stands for a byte that was not UTF-8.
        if match["name"] and depth == 0 and not re.search("[\udc80-\udcff]", match["value"]):
            value, assignment = "".join(shlex.split(match["value"])), text[position : match.end("value")]
            statements.append(Statement(number, assignment, match["name"], value, bool(match["export"])))
        elif has_code(match[0]):
            if _GOES_ON.search(_QUOTED.sub("", match[0])):
                # Only a shell could tell where this ends.
                statements.append(Statement(number, text[position:].rstrip("\n")))
                break
            statements.append(Statement(number, match[0]))
            depth = max(0, depth + len(_OPENS.findall(match[0])) - len(_CLOSES.findall(match[0])))
    return ConfigFile(statements)
