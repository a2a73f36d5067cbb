import subprocess
import sys

import pytest

from benchmarks.trials.__main__ import TRIALS
from tests.support import ROOT, require_node


@pytest.mark.timeout(600)
def test_the_small_trials_find_no_fault(postgres):
    require_node()

    command = [sys.executable, "-m", "benchmarks.trials", "--small"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    assert [row.split("`")[1] for row in done.stdout.splitlines()] == list(TRIALS)
