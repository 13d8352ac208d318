"""Packages that were written for TensorFlow 1: those that cannot run on TensorFlow 2, and what lets the others."""

from __future__ import annotations

import re
from collections.abc import Iterable

from migrator.fallback.places import SLIM

TFLEARN = "tflearn"
_NO_RELEASE = "has no release that builds this graph on TensorFlow 2. Copy what is used into the project"
UNUSABLE = {
    "keras": "is Keras 3 now, which has no sessions. Import tensorflow.keras",
    **dict.fromkeys(("edward", "gpflow", "prettytensor", "sonnet", "tensorlayer"), _NO_RELEASE),
}

# By module, the members that a package's last release looks for and no longer finds, with what they were.
_MISSING = {
    SLIM: {
        "tensorflow.python.framework.ops": "Tensor={tf}.Tensor, IndexedSlices={tf}.IndexedSlices",
        "tensorflow.python.layers.normalization": "BatchNormalization={tf}.layers.BatchNormalization",
        "tensorflow.python.ops.array_ops": "stack={tf}.stack",
        "tensorflow.python.ops.control_flow_ops": "cond={tf}.cond, while_loop={tf}.while_loop",
        "tensorflow.python.ops.variable_scope": "variable={tf}.Variable",
    },
    TFLEARN: {
        "tensorflow.python.util.nest": "is_sequence={tf}.nest.is_nested",
        "PIL.Image": 'ANTIALIAS=import_module("PIL.Image").LANCZOS',
    },
}
_BROKEN = (
    *(f"{SLIM}.{name}." for name in ("batch_norm", "learning", "local_variable", "losses", "metrics")),
    *(f"{SLIM}.{name}." for name in ("optimize_loss", "recompute_grad")),
    f"{TFLEARN}.",
)
_OPENING = "from importlib import import_module  # Puts back what packages for TensorFlow 1 look for."
_MENDS = re.compile(rf"^{re.escape(_OPENING)}\n(?:vars\(import_module\(.*\n)+", re.MULTILINE)


def moved_import(qualified: str) -> str | None:
    """TensorBoard 2 keeps its summaries for graphs one level down."""
    found = re.fullmatch(r"tensorboard\.summary(\.(?!v[12]$)[\w*]+)?", qualified)
    return found and f"tensorboard.summary.v1{found[1] or ''}"


def needing_mends(places: Iterable[str]) -> list[str]:
    """The packages in which one of these places would fail."""
    return sorted({place.partition(".")[0] for place in places if f"{place}.".startswith(_BROKEN)})


def mends(packages: Iterable[str], tf: str) -> list[str]:
    """Lines that must run before the packages are used. `tf` names `compat.v1`."""
    missing = (pair for package in packages for pair in _MISSING[package].items())
    return [_OPENING, *(f'vars(import_module("{module}")).update({names.format(tf=tf)})' for module, names in missing)]


def without_mends(text: str) -> str:
    """A program that becomes native has no use for them."""
    return _MENDS.sub("", text) if _OPENING in text else text
