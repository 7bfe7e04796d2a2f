import subprocess
import sys

PROGRAM = """
import sys
from edgeconsole import footprint
footprint.load_msgspec()
footprint.load_web_libraries()
import bottle, msgspec
print([name for name in ("email", "http.client", "http.cookies", "json", "pickle") if name in sys.modules])
print(bottle.HTTP_CODES[404], bottle.http_date(0), bottle.json_dumps(msgspec.json.schema(int)), sep="|")
bottle.response.bind()
bottle.response.set_cookie("name", "value", secret="key")
print(bottle.response.headerlist[-1][0], sys.modules["json"].__file__.endswith(".py"))
"""


def test_bottle_loads_what_it_was_spared_as_soon_as_it_needs_it():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, check=True)

    assert done.stdout.splitlines() == [
        "[]",
        'Not Found|Thu, 01 Jan 1970 00:00:00 GMT|{"type": "integer"}',
        "Set-Cookie True",
    ]
