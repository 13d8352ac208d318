"""Finds the variable of the new program that stands for each variable of the old one."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Hashable, Iterator, Sequence

from migrator.verify.histories import align
from migrator.verify.recording import Variable
from migrator.verify.tolerance import Tolerance, gaps


def _without_counters(name: str) -> str:
    """`Variable_2/Adam_1` is `Variable/Adam_1`: TF2 does not number equal names, but `Adam_1` is a slot's role."""
    return re.sub(r"/part_0\b|_\d+(?=/)", "", name)  # A ready-made estimator kept each variable as one part.


def _last_part(name: str) -> str:
    return re.sub(r"_\d+$", "", name.rpartition("/")[2])


def _slot_of_last_part(name: str) -> str:
    return "/".join(_without_counters(name).split("/")[-2:])


# From the surest likeness of names to the weakest.
_NAME_KEYS: tuple[Callable[[str], str], ...] = (str, _without_counters, _slot_of_last_part, _last_part)


def pair(old: Sequence[Variable], new: Sequence[Variable], tolerance: Tolerance) -> dict[Variable, Variable]:
    """Pair by name, then by values, then trainable variables by shape. Ties go by the order of creation."""
    pairs: dict[Variable, Variable] = {}

    def groups(key: Callable[[Variable], Hashable]) -> Iterator[tuple[list[Variable], list[Variable]]]:
        found: dict[Hashable, tuple[list[Variable], list[Variable]]] = {}
        taken = {*pairs, *pairs.values()}
        for side, variables in enumerate((old, new)):
            for variable in variables:
                if variable not in taken:
                    found.setdefault(key(variable), ([], []))[side].append(variable)
        return iter(found.values())

    def pair_agreeing(before: list[Variable], after: list[Variable]) -> None:
        agreeing = [
            (sum(float(gaps(a.numbers, b.numbers).sum()) for a, b in alignment.matched), variable, partner)
            for variable, partner in itertools.product(before, after)
            if (alignment := align(variable, partner, tolerance)).is_complete
        ]
        # Closest first: variables with tiny values all agree with each other.
        for _, variable, partner in sorted(agreeing, key=lambda found: found[0]):
            if variable not in pairs and partner in after:
                pairs[variable] = partner
                after.remove(partner)

    # Unless the program lists them, optimizers make their slots when they first run, if at all. That shifts the
    # numbers in their names.
    for before, after in groups(lambda one: not one.trainable and (re.sub(r"_\d+$", "", one.name), one.shape)):
        if len(before) > 1 and not before[0].trainable:
            pair_agreeing(before, after)
    # So have those of a metric, where TensorFlow 1 had given its name to an op: `Mean` makes the next `mean_1`.
    for before, after in groups(lambda one: not one.trainable and (_without_counters(one.name), one.shape)):
        if before and not before[0].trainable and {one.name for one in before} != {one.name for one in after}:
            pair_agreeing(before, after)
    for name_key in _NAME_KEYS:
        for before, after in groups(lambda variable: (name_key(variable.name), variable.shape)):  # noqa: B023
            if len(before) == len(after):
                pairs.update(zip(before, after, strict=True))
    for before, after in groups(lambda variable: (variable.shape, variable.dtype)):
        pair_agreeing(before, after)
    # What is left does not agree. It is paired where that is plain, so that the difference is reported.
    for before, after in groups(lambda variable: variable.trainable and variable.shape):
        if len(before) == len(after) and before[0].trainable:
            pairs.update(zip(before, after, strict=True))
    for before, after in groups(lambda variable: variable.name):
        if len(before) == len(after) == 1 and _last_part(before[0].name) != "Variable":
            pairs[before[0]] = after[0]
    return {variable: pairs[variable] for variable in old if variable in pairs}
