"""Compare the two installed versions of TensorFlow, and write the facts that the API table is built from.

Usage: python -m migrator.api.derive.compare TF1_PYTHON TF2_PYTHON

`migrator/api/signatures.py` reads the result, and describes its format.
"""

from __future__ import annotations

import json
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
OUTPUT = HERE.parent / "signatures.tsv"
RAW = "tf.raw_ops."
# Names that the flags module leaks, and its second spelling, which the table treats as an alias.
NOISE = ("tf.flags.", *(f"tf.app.flags.{name}" for name in ("absolute_import", "division", "print_function", "tf_dec")))

Names = dict[str, dict[str, Any]]


def describe(python: str) -> dict[str, Any]:
    done = subprocess.run([python, str(HERE / "describe.py")], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{python} could not describe its TensorFlow:\n{done.stderr}")
    return json.loads(done.stdout)


def spellings(names: Names) -> dict[Any, list[str]]:
    """Group the names of each object, the shortest first."""
    groups = defaultdict(list)
    for name in sorted(names, key=lambda name: (name.count("."), len(name), name)):
        if not name.startswith((RAW, *NOISE)):
            groups[names[name].get("identity", name)].append(name)
    return groups


def short(names: Iterable[str]) -> str:
    return " ".join(name.removeprefix("tf.") for name in names)


def signature(symbol: dict[str, Any]) -> str:
    return ";".join(name if default is None else f"{name}:{default}" for name, default in symbol.get("params") or ())


def old_lines(tf1: dict[str, Any], tf2: dict[str, Any]) -> Iterator[list[str]]:
    new_spellings = spellings(tf2["names"])
    for names in spellings(tf1["names"]).values():
        symbol = tf1["names"][names[0]]
        identities = [tf2["other_names"].get(name, {}).get("identity") for name in names]
        same_object = [new for identity in identities for new in new_spellings.get(identity, ())]
        yield ["old", short(names), symbol["kind"], signature(symbol), short(dict.fromkeys(same_object))]


def new_lines(tf2: dict[str, Any]) -> Iterator[list[str]]:
    for names in spellings(tf2["names"]).values():
        symbol = tf2["names"][names[0]]
        yield ["new", short(names), symbol["kind"], signature(symbol), ""]


def raw_lines(tf1: dict[str, Any], tf2: dict[str, Any]) -> Iterator[list[str]]:
    for name, symbol in sorted(tf1["names"].items()):
        op = name.removeprefix(RAW)
        if name.startswith(RAW) and op in tf1["raw_ops"]:
            kept = name in tf2["names"] and keeps_arguments(symbol, tf2["names"][name])
            yield ["raw", op, tf1["raw_ops"][op] if kept else "removed"]


def keeps_arguments(old: dict[str, Any], new: dict[str, Any]) -> bool:
    return all(pair in new["params"] for pair in old["params"])


def private_lines(tf1: dict[str, Any]) -> Iterator[list[str]]:
    """Match private members by identity: `math_ops.reduce_sum` is not `tf.reduce_sum`, but TF2's function."""
    old, new = spellings(tf1["names"]), spellings(tf1["other_names"])
    for module, members in tf1["private"].items():
        pairs = []
        for member, identity in sorted(members.items()):
            public = old.get(identity) or [name.replace("tf.", "tf.compat.v2.", 1) for name in new.get(identity, ())]
            if public:
                name = short([next((name for name in public if name.endswith(f".{member}")), public[0])])
                pairs.append(member if name == member else f"{member}={name}")
        yield ["private", module, " ".join(pairs)]


def main(tf1_python: str, tf2_python: str) -> None:
    tf1, tf2 = describe(tf1_python), describe(tf2_python)
    lines = [*sorted(old_lines(tf1, tf2)), *sorted(new_lines(tf2)), *raw_lines(tf1, tf2), *private_lines(tf1)]
    header = f"# Written by derive/compare.py from TensorFlow {tf1['version']} and {tf2['version']}.\n"
    OUTPUT.write_text(header + "".join("\t".join(line).rstrip("\t") + "\n" for line in lines), encoding="utf-8")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
