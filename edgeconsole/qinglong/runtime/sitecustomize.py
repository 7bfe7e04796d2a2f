"""What QingLong gives a Python script before it starts. Written by edgeconsole, which replaces any edit."""

# mypy: ignore-errors
# ruff: noqa: SIM112

import _signal  # `signal` would load enum, and cost every script 5 ms.
import builtins
import os
import site
import sys


class PanelApi:
    def notify(self, *args, **options):
        from notify import send

        return send(*args, **options)

    def __getattr__(self, name):
        raise AttributeError(f"QLAPI.{name} needs the QingLong panel; edgeconsole has only QLAPI.notify")


def exit_once(number, frame):
    """`timeout` passes on the TERM that all got, and a second exit would cut the script's clean-up short."""
    _signal.signal(number, lambda number, frame: None)
    sys.exit(15)


os.environ["PYTHONPATH"] = os.environ.pop("PREV_PYTHONPATH", "")
# Some libraries come with .pth files, which PYTHONPATH alone does not read.
site.addsitedir(os.path.join(os.environ["dir_data"], "dep_cache", "python3"))
sys.path.append(os.environ["dir_dep"])
_signal.signal(_signal.SIGTERM, exit_once)
builtins.QLAPI = PanelApi()

if os.path.exists(os.environ["file_task_before_py"]):
    try:
        import task_before  # noqa: F401
    except Exception as error:
        print(f"task: config/task_before.py failed: {error!r}", file=sys.stderr)
