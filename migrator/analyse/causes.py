"""Says why a tensor left the analysis's sight, and leaves out the problems that only follow from that."""

from __future__ import annotations

import sys
from dataclasses import replace

from migrator.analyse.sources import Sources
from migrator.analyse.trace import Problem, Trace
from migrator.analyse.values import External, Host, Value
from migrator.findings import Code

# Packages that take tensors as they take any object. Another one may be written for TensorFlow 1.
_FOR_DATA = ("numpy", "scipy", "sklearn", "skimage", "pandas", "matplotlib", "cv2", "PIL", "imageio", "h5py", "gym")
_HELPERS = ("six", "easydict", "attrdict", "dotmap", "munch", "addict", "tqdm", "termcolor", "tabulate")
NEUTRAL = frozenset([*_FOR_DATA, *_HELPERS, *sys.stdlib_module_names])
_BUILDING = ("keras", "tflearn", "tensorlayer", "sonnet", "tensorpack", "prettytensor", "edward", "gpflow", "horovod")


def builds_graphs(package: str) -> bool:
    return package in _BUILDING or package.startswith(("tensorflow_", "tf_"))


def is_from_a_library(value: Value) -> bool:
    """What another package made of TensorFlow 1's graph, it would now compute once, or not at all."""
    origin = value.origin if isinstance(value, Host) else value.name if isinstance(value, External) else ""
    package, _, member = origin.partition(".")
    return bool(member) and package not in (*NEUTRAL, "tf")


def with_causes(trace: Trace, sources: Sources) -> list[Problem]:
    problems = [_explained(one, trace, sources) if one.code is Code.ESCAPE else one for one in trace.problems]
    if not any(problem.code is Code.GRAPH_LIBRARY for problem in problems):
        return problems
    # What such a library returns is unknown too, and so is each object that then gets a tensor.
    return [one for one in problems if one.code is not Code.ESCAPE or "." in _callee(one, trace)]


def _callee(problem: Problem, trace: Trace) -> str:
    return trace.externals.get(getattr(problem.node, "func", problem.node), (None, ""))[1]


def _explained(problem: Problem, trace: Trace, sources: Sources) -> Problem:
    name = _callee(problem, trace)
    package, dot, _ = name.partition(".")
    if not dot or package in NEUTRAL:
        return problem
    if stems := sources.namesakes(package):
        folder = min(stems).rpartition("/")[0] or "."
        cause = f"`{name}` gets a graph value, and may be in {min(stems)}, which this file's import does not find"
        return replace(problem, code=Code.OFF_PATH, message=f"{cause}; add {folder} to `sys.path` here")
    if builds_graphs(package):
        cause = f"`{name}` builds a TensorFlow 1 graph in a library, which is not migrated with the project"
        advice = "write this part with TensorFlow's own functions, or copy the library into the project"
        return replace(problem, code=Code.GRAPH_LIBRARY, message=f"{cause}; {advice}")
    return problem
