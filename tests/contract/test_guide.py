import os
import re
import subprocess
import sys
from pathlib import Path

GUIDE = Path(__file__).parents[2] / "docs/api.md"


def test_the_guides_commands_create_edit_and_run_a_task(box, server):
    script = "\n".join(re.findall("```sh\n(.*?)```", GUIDE.read_text(), re.DOTALL))
    variables = {"PATH": f"{os.path.dirname(sys.executable)}:{os.defpath}", "no_proxy": "127.0.0.1"}

    done = subprocess.run(
        ["sh", "-ec", script.replace("http://127.0.0.1:5700", server.url)],
        env=box.env | variables,
        capture_output=True,
        text=True,
        timeout=60,
    )

    assert done.returncode == 0, done.stderr
    assert re.findall('"status":"(.*?)"', done.stdout) == ["created", "updated"]
    assert done.stdout.endswith("goodbye\n")
