"""Spells out a program's names, and spreads its definitions over one to four files."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator

from tests.generated.model import Choices, Graph
from tests.generated.writer import CLASSES, FEATURES

_NODE = re.compile(r"\$(\w+)")
_IMPORTS = ["import numpy as np", "import tensorflow as tf"]
_DATA = f"""np.random.seed(0)
xs = np.random.randn(8, {FEATURES}).astype(np.float32)
ys = np.eye({CLASSES})[np.random.randint({CLASSES}, size=8)]"""


def nudged(files: dict[str, str]) -> Iterator[dict[str, str]]:
    """The program with each feature moved by one unit in the last place: outwards, inwards, up and down."""
    for goal in ("2 * xs", "0 * xs", "xs + 1", "xs - 1"):
        yield {path: text.replace(_DATA, f"{_DATA}\nxs = np.nextafter(xs, {goal})") for path, text in files.items()}


def names_in(lines: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(_NODE.findall("\n".join(lines))))


def spell(lines: Iterable[str], spelling: Callable[[str], str] = str) -> list[str]:
    return [_NODE.sub(lambda found: spelling(found[1]), line) for line in lines]


def _file(*blocks: Iterable[str]) -> str:
    return "\n\n\n".join(filter(None, ("\n".join(block).strip("\n") for block in blocks))) + "\n"


def lay_out(choose: Choices, graph: Graph, model: list[str], exported: str, main: list[str]) -> dict[str, str]:
    """`model` may get a file of its own if `exported` names what `main` needs of it. `@name` is a helper's name."""
    helpers, shared = ["\n\n\n".join(graph.helpers.values())], [_DATA, *graph.shared.values()]
    moves_helpers, moves_model = bool(graph.helpers) and choose.one_in(2), bool(exported) and choose.one_in(2)
    imports, prefix, files = list(_IMPORTS), "", {}
    moved, names = (
        "\n".join(helpers * (moves_helpers or moves_model) + model * moves_model),
        ["xs", "ys", *graph.shared],
    )
    if re.search(rf"\b({'|'.join(names)})\b", moved):
        files["common.py"] = _file(imports, shared)
        imports, shared = [*imports, f"from common import {choose.pick('*', ', '.join(names))}"], []
    if moves_helpers:
        files["layers.py"] = _file(imports, helpers)
        used = sorted(set(re.findall(r"@(\w+)", "\n".join([*model, *main]))))
        line = choose.pick("import layers", "from layers import *", f"from layers import {', '.join(used) or '*'}")
        imports, helpers, prefix = [*imports, line], [], "layers." * (line == "import layers")
    if moves_model:
        files["network.py"] = _file(imports, helpers, model)
        imports = [*(line for line in imports if "layers" not in line), f"from network import {exported}"]
        helpers, model = [], []
    files["main.py"] = _file(imports, shared, helpers, model, main)
    return {path: text.replace("@", prefix) for path, text in files.items()}
