"""The GPU's code path, on every machine."""

import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent


def test_the_gpu_tests_pass_on_the_stand_in():
    options = ["-p", "tests.devices.stand_in", "-p", "no:cacheprovider", "--tb=native", "-q"]
    done = subprocess.run(
        [
            sys.executable,
            "-m",
            "pytest",
            *options,
            HERE / "test_on_a_gpu.py",
            HERE / "on_the_stand_in.py",
        ],
        cwd=HERE.parents[1],
        env=os.environ | {"CUDA_VISIBLE_DEVICES": "", "SAVED_PRECISION": "auto"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "passed, 1 skipped" in done.stdout  # only the test of a real card's memory
