"""The public members of the classes of TensorFlow 1.15 that the support module replaces, and of `Session`.

Each line of `members.tsv` has names of rows, a tab, and the members of the objects that those give, or a dash.
"""

from __future__ import annotations

from functools import cache
from pathlib import Path

PATH = Path(__file__).with_name("members.tsv")


@cache
def all_old_members() -> dict[str, frozenset[str]]:
    lines = (line.split("\t") for line in PATH.read_text(encoding="utf-8").splitlines()[1:])
    groups = ((owners.split(), frozenset(members.split()) - {"-"}) for owners, members in lines)
    return {owner: members for owners, members in groups for owner in owners}


def is_old_member(owner: str, name: str) -> bool:
    """Whether it is a public member of what the row `owner` gave in TF 1.15."""
    return owner.startswith("tf.") and name in all_old_members().get(owner, ())
