import subprocess
import sys

SCRIPT = """
import sys
import saved_engine.labs.logpool.figures
from saved_engine.cli import main
assert main(["logpool", "show", "example:distilgpt2"]) == main(["kernel", "sweeps"]) == 0
assert not {"torch", "transformers", "sklearn", "scipy.stats"} & set(sys.modules)
"""


def test_shipped_results_are_read_without_the_slow_libraries(store):
    shown = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert shown.returncode == 0, shown.stderr
    assert "residual-matched" in shown.stdout and "unseen sums shrink" in shown.stdout
