"""Each trial has a quick size for `make test` and a full size for `make soak`."""

import os

FULL = os.environ.get("EDGECONSOLE_TRIALS") == "full"


def size(quick, full):
    return full if FULL else quick
