"""The benchmark. Each comparison is within this one run. Name parts to run only those.

With --save, its tables also replace those in docs/performance.md.
"""

import sys
import tempfile
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.bench import day, growth, idle, page, peers, rates, report, routine
from tests.support import measures

PARTS = {part.__name__.rpartition(".")[2]: part for part in (day, idle, routine, peers, rates, growth, page)}
# These mostly wait, so they share their minutes.
TOGETHER = ("day", "idle")


def run(name):
    """Says whether the part came to its end. One that does not leaves the others their figures."""
    began = time.monotonic()
    try:
        with tempfile.TemporaryDirectory(prefix="edgeconsole-bench-") as scratch:
            PARTS[name].measure(Path(scratch))
    except Exception:
        traceback.print_exc()
        return False
    print(f"\n({name} took {time.monotonic() - began:.0f} s)", flush=True)
    return True


names = [word for word in sys.argv[1:] if word != "--save"] or list(PARTS)
if not set(names) <= PARTS.keys():
    sys.exit(f"the parts are {', '.join(PARTS)}")
measures.compile_package()
with ThreadPoolExecutor() as pool:
    ended = list(pool.map(run, [name for name in names if name in TOGETHER]))
ended += [run(name) for name in names if name not in TOGETHER]
report.print_targets(are_all=set(names) == PARTS.keys())
if not all(ended):
    sys.exit("A part of the benchmark failed, so nothing is saved; its traceback is above.")
if "--save" in sys.argv:
    report.save()
