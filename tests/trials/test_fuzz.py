"""Our own parsers, under a coverage-guided fuzzer: any input is read or clearly refused, and soon."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.trials.sizes import size


@pytest.mark.parametrize("parser", ["crontab", "signature", "zone", "auditor"])
def test_a_parser_gives_only_results_and_clear_refusals(parser, tmp_path):
    length = size(["-runs=2000", "-seed=1"], ["-max_total_time=600"])
    limits = ["-max_len=4096", "-len_control=10", "-timeout=20", "-rss_limit_mb=512", "-print_final_stats=1"]

    done = subprocess.run(
        [sys.executable, "-m", "tests.trials.fuzz_targets", parser, tmp_path, *length, *limits],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"PYTHONHASHSEED": "0"},
        capture_output=True,
        text=True,
        errors="replace",
    )

    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    inputs = int(re.search(r"number_of_executed_units: (\d+)", done.stderr)[1])
    edges = int(re.findall(r"cov: (\d+)", done.stderr)[-1])
    assert inputs >= 2000 and edges > 20
    print(f"\nfuzzing, {parser}: {inputs:,} inputs, {edges} edges reached, no fault")
