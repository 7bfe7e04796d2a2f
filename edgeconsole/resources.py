"""Where the shipped files are. A checkout links these two folders into the package."""

import os

_PACKAGE = os.path.dirname(os.path.abspath(__file__))
LIBRARY = os.path.dirname(_PACKAGE)
SQL = os.path.join(_PACKAGE, "sql")
STATIC = os.path.join(_PACKAGE, "static")
