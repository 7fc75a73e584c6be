"""After `lagrange-da compile`, no kernel is left to compile."""

import subprocess
import sys

from helpers import ROOT

LEFT_OUT = """
import gc, importlib, pathlib, re
from lagrange_da.cli.main import app
from lagrange_da.core.jit import Kernel

app(["compile"], standalone_mode=False)
for path in pathlib.Path("lagrange_da").rglob("*.py"):
    if re.search("^@(kernel|brief)", path.read_text(encoding="utf-8"), re.MULTILINE):
        importlib.import_module(".".join(path.with_suffix("").parts))
kernels = [each for each in gc.get_objects() if type(each) is Kernel]
print([each.__name__ for each in kernels if not each.dispatcher().signatures])
"""


def test_every_kernel_is_compiled():
    done = subprocess.run(
        [sys.executable, "-c", LEFT_OUT], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    folder, left_out = done.stdout.splitlines()
    assert "kernels-" in folder and left_out == "[]"
