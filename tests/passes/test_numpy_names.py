"""The names that NumPy removed are replaced in migrated programs, and nowhere else."""

import numpy as np
import pytest

from migrator.passes import numpy_names
from migrator.passes.conversion import Program
from migrator.passes.workspace import Options, Workspace

NP = "import numpy as np\n"


def updated(files, **statuses):
    workspace = Workspace(files, Options())
    programs = statuses or {"migrated": list(files)}
    workspace.outcome.programs = [Program(paths[0], paths, status) for status, paths in programs.items()]
    numpy_names.update_numpy(workspace)
    return workspace


@pytest.mark.parametrize(
    "before, after",
    [
        (NP + "x = np.zeros(2, np.float)  # é\n", NP + "x = np.zeros(2, float)  # é\n"),
        (NP + "x = 'é', np.int(2.5)\n", "x = 'é', int(2.5)\n"),
        ("import numpy\nx = numpy.NaN, numpy.NINF ** 2\n", "import numpy\nx = numpy.nan, (-numpy.inf) ** 2\n"),
        (NP + "def f(int):\n\treturn np.int\n", NP + "def f(int):\n\treturn np.int_\n"),
        (NP + "x = np.asscalar(np.asfarray(1 + 2))", NP + "x = np.asarray(np.asarray(1 + 2, dtype=float)).item()"),
        (NP + "x = np.msort([2, 1],)\n", NP + "x = np.sort([2, 1], axis=0)\n"),
        (NP + "x = f'{np.Inf}'\n", NP + "x = f'{np.inf}'\n"),
        (NP + "x = np.math.factorial(3)\n", "import math\nx = math.factorial(3)\n"),
        (NP + "F = np.float_\nx = F(1)\n", NP + "F = np.float64\nx = F(1)\n"),
        ("from numpy import Inf as I, ones, int\nx = I, int\n", "from numpy import ones\n" + NP + "x = np.inf, int\n"),
        ("from numpy import NaN\nx = 1\n", "x = 1\n"),
        (NP + "x = np.reshape([np.NaN], newshape=(1, 1))\n", NP + "x = np.reshape([np.nan], (1, 1))\n"),
        (NP + "x = np.reshape(a=[1], newshape=1, order='C')\n", NP + "x = np.reshape([1], 1, order='C')\n"),
        (NP + "x = np.quantile([1], 1, interpolation='lower')\n", NP + "x = np.quantile([1], 1, method='lower')\n"),
        (
            NP + "x = np.ones(2).ptp() / (np.eye(2) + 1).ptp(axis=0)\n",
            NP + "x = np.ptp(np.ones(2)) / np.ptp((np.eye(2) + 1), axis=0)\n",
        ),
        (NP + "x = np.fromstring(np.ones(2).tostring())\n", NP + "x = np.frombuffer(np.ones(2).tobytes()).copy()\n"),
        (
            NP + "x = np.ones(2, dtype = np.integer).astype(np.floating)\n",
            NP + "x = np.ones(2, dtype = np.int_).astype(np.float64)\n",
        ),
        ("if 1:\n  from numpy import float\nx = float\n", "if 1:\n  pass\nx = float\n"),
        ("from numpy import *\nx = product([2]), int\n", "from numpy import *\n" + NP + "x = np.prod([2]), int\n"),
    ],
)
def test_old_names_are_replaced(before, after):
    assert updated({"a.py": before}).sources["a.py"] == after
    exec(after, {})


@pytest.mark.parametrize(
    "text",
    [
        NP + "x = np.float32, np.int_, 'np.float'  # np.int\n",
        NP + "def f(np):\n    return np.float\n",
        NP + "np.float = float\n",
        NP + "x = np.issubdtype(y.dtype, np.integer), check(y, dtype=np.floating)\n",
        NP + "x = np.fromstring('1 2', sep=' '), plt.imshow(x, interpolation='none'), ET.tostring(x)\n",
        "import other as np\nx = np.float\n",
        "from numpy import *\nfrom itertools import *\nx = product([1], [2])\n",
        "from numpy import *\nmat = 1\nx = mat\n",
    ],
)
def test_near_misses_stay(text):
    assert updated({"a.py": text}).changed() == {}


def test_every_replacement_exists():
    for expression in numpy_names.RENAMED.values():
        assert eval(expression.format("np"), {"np": np}) is not None


def test_numpy_is_followed_through_the_projects_own_imports():
    files = {"a.py": "from util import *\nx = np.Inf\n", "util.py": NP + "y = np.float\n"}
    assert updated(files).sources == {"a.py": "from util import *\nx = np.inf\n", "util.py": NP + "y = float\n"}


def test_other_programs_keep_their_bytes():
    files = dict.fromkeys(["a.py", "shared.py", "b.py", "c.py", "d.py"], NP + "x = np.NaN\n")
    workspace = updated(files, migrated=["a.py", "shared.py"], refused=["b.py", "shared.py"], unchanged=["c.py"])
    assert list(workspace.changed()) == ["a.py"]
    assert [(f.path, f.line, f.severity) for f in workspace.outcome.findings] == [("shared.py", 2, "warning")]


def test_a_use_without_a_safe_replacement_is_reported():
    workspace = updated({"a.py": NP + "x = map(np.asscalar, [])\n"})
    assert workspace.changed() == {} and "asscalar" in workspace.outcome.findings[0].message
