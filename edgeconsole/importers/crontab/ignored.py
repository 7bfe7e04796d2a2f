"""Why a cron passes over a whole crontab. It says so only in the system log, so owners rarely know."""

import os
import pwd
import re
import stat

from edgeconsole.cron.schedule import NAMED
from edgeconsole.importers.crontab.file import Crontab
from edgeconsole.importers.preview import BOOT
from edgeconsole.importers.timing import FIELDS, debian_terms

_MAX_COMMAND_BYTES = 998
_MAX_VARIABLE_BYTES = 998
# 10,000, and the three comment lines that `crontab -e` puts on top.
_MAX_LINES = 10_003
_VARIABLE_NAME = r"""(?:"[^"=]*"|'[^'=]*'|(?!["'])[^\s=]*)\s*=\s*"""
_VARIABLE = re.compile(rf"""{_VARIABLE_NAME}(?:"[^"]*"\s*|'[^']*'\s*|[^\s"'].*)""", re.ASCII)
_BLANKS = re.compile(r"[ \t]+")


def reason(crontab: Crontab) -> str | None:
    """None if cron reads the file."""
    if crontab.dialect == "busybox":
        return _busybox_file_fault(crontab) if crontab.is_live else None
    return (_debian_file_fault(crontab) if crontab.is_live else None) or _debian_text_fault(crontab)


def find_account(name: str) -> pwd.struct_passwd | None:
    try:
        return pwd.getpwnam(name)
    except (KeyError, ValueError):
        return None


def _busybox_file_fault(crontab: Crontab) -> str | None:
    if crontab.owner and ("." in crontab.owner or not find_account(crontab.owner)):
        return "its name must be that of an account, without a dot"
    return "it must belong to root" if os.stat(crontab.path).st_uid else None


def _debian_file_fault(crontab: Crontab) -> str | None:
    folder, name = os.path.split(crontab.given_path)
    link, file = os.lstat(crontab.given_path), os.stat(crontab.path)
    if folder.endswith("/cron.d") and not re.fullmatch(r"[A-Za-z0-9_-]+", name):
        return "names in cron.d may hold only letters, digits, _ and -"
    if crontab.owner is None:
        if link.st_uid or file.st_uid:
            return "it must belong to root"
        if file.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
            return "only root may have permission to write to it"
    elif (account := find_account(crontab.owner)) is None:
        return "its name must be that of an account"
    elif stat.S_ISLNK(link.st_mode):
        return "it is a symbolic link"
    elif file.st_uid not in (0, account.pw_uid) or stat.S_IMODE(file.st_mode) != 0o600:
        return f"it must belong to {crontab.owner} and have mode 0600"
    return "it has a second hard link" if file.st_nlink > 1 else None


def _debian_text_fault(crontab: Crontab) -> str | None:
    """On the bytes as they are, since the importer forgives much that cron does not."""
    *lines, unfinished = crontab.text.encode(errors="surrogateescape").decode("latin-1").split("\n")
    last_entry = 0
    for number, line in enumerate((line.lstrip(" \t") for line in lines), 1):
        if line[:1] in ("", "#"):
            continue
        last_entry = number
        if not _VARIABLE.fullmatch(line[:_MAX_VARIABLE_BYTES]) and (
            fault := _debian_job_fault(line, crontab)
        ):
            return f"line {number} {_unseen_fault(line) or fault}"
    if unfinished.lstrip(" \t")[:1] not in ("", "#"):
        return "the last line has no newline"
    return "it has over 10,000 lines" if last_entry > _MAX_LINES else None


def _debian_job_fault(line: str, crontab: Crontab) -> str | None:
    time_fields = 1 if line.startswith("@") else 5
    has_user = crontab.dialect == "system"
    words = _BLANKS.split(line, time_fields + has_user)
    if len(words) < time_fields + 2 * has_user:
        return "is neither a job nor a variable"
    if time_fields == 1 and words[0] not in (*NAMED, BOOT):
        return "has an unknown @name (cron knows them in lower case only)"
    try:
        for field, text in zip(FIELDS, words if time_fields == 5 else (), strict=False):
            debian_terms(field, text)
    except ValueError:
        return f"has a bad {field.name} field"
    command = "".join(words[time_fields + has_user :])
    if has_user and crontab.is_live and not find_account(words[time_fields]):
        return "names no account in its user column"
    if not has_user and command.startswith("*"):
        return "has a sixth time field"
    return f"has a command of over {_MAX_COMMAND_BYTES} bytes" if len(command) > _MAX_COMMAND_BYTES else None


def _unseen_fault(line: str) -> str | None:
    """For a line that cron refuses, though it looks right in an editor."""
    if line.startswith("\xef\xbb\xbf"):
        return "starts with a byte-order mark"
    if line.isspace():
        return "is blank but for a Windows line ending"
    if re.fullmatch(_VARIABLE_NAME, line, re.ASCII):
        return 'has nothing after its = (an empty value is written "")'
    return None
