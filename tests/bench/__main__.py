"""The benchmark. Each comparison is within this one run. Name parts to run only those."""

import sys
import tempfile
from pathlib import Path

from tests.bench import growth, page, peers, rates, report
from tests.support import measures

PARTS = {"peers": peers.measure, "rates": rates.measure, "growth": growth.measure, "page": page.measure}

measures.compile_package()
for name in sys.argv[1:] or PARTS:
    if name not in PARTS:
        sys.exit(f"the parts are {', '.join(PARTS)}")
    with tempfile.TemporaryDirectory(prefix="edgeconsole-bench-") as scratch:
        PARTS[name](Path(scratch))
report.print_targets()
