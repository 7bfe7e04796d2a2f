"""Where the shipped files are. A checkout links these two folders into the package."""

import os

_PACKAGE = os.path.dirname(os.path.abspath(__file__))
SQL = os.path.join(_PACKAGE, "sql")
STATIC = os.path.join(_PACKAGE, "static")
