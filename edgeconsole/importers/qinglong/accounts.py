"""Shell for `desi` and `conc`, which run a script for some of the `&`-separated accounts in a variable.

The variable is split when the task runs, so renewed and added accounts count. Only shell built-ins handle
the values, which keeps them out of process lists.
"""

import re

from edgeconsole.tasks.definitions.commands import is_variable_name

_MAX_ACCOUNTS = 9999


def designated(variable: str, chosen: list[str], run: str) -> str:
    """Runs once, with the variable cut down to the chosen accounts."""
    join = 'eval "_chosen=\\"\\$_chosen&\\${$_n}\\""'
    return f'_chosen=\n{_for_each(variable, chosen, join)}\nexport {variable}="${{_chosen#?}}"\n{run}'


def at_once(variable: str, chosen: list[str], run: str) -> str:
    """Runs once for each chosen account, side by side, and fails if any of them does."""
    start = f'eval "export {variable}=\\"\\${{$_n}}\\""; {run} & _pids="$_pids $!"'
    wait = '_status=0; for _pid in $_pids; do wait "$_pid" || _status=$?; done; exit "$_status"'
    return f"_pids=\n{_for_each(variable, chosen, start)}\n{wait}"


def _for_each(variable: str, chosen: list[str], body: str) -> str:
    if not is_variable_name(variable):
        raise ValueError(f"{variable!r} is not the name of a variable")
    numbers = " ".join(_numbers(term) for term in chosen or ["1-max"])
    if len(chosen) > 1:
        numbers = f"$(printf '%s\\n' {numbers} | awk '!seen[$0]++')"
    return (
        f"set -f; IFS='&'; set -- ${variable}; unset IFS; set +f\n"
        f'for _n in {numbers}; do\n  [ "$_n" -le $# ] || continue\n  {body}\ndone'
    )


def _numbers(term: str) -> str:
    match = re.fullmatch(r"(max|0*[1-9][0-9]{0,3})(?:[-~_](max|0*[1-9][0-9]{0,3}))?", term)
    if match is None or term == "max":
        raise ValueError(f"{term!r} is not an account number from 1, or a range such as 2-4 or 3-max")
    first, last = (
        _MAX_ACCOUNTS + 1 if end == "max" else int(end) for end in (match[1], match[2] or match[1])
    )
    if match[2] is None:
        return str(first)
    start, stop = ("$#" if end > _MAX_ACCOUNTS else end for end in (first, last))
    return f"$(seq {start} {stop})" if first <= last else f"$(seq {start} -1 {stop})"
