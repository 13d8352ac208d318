"""Pick the variant of a row that fits one call."""

from __future__ import annotations

from collections.abc import Iterable

from migrator.api.library import keras
from migrator.api.row import Row
from migrator.api.signatures import new_symbol


def for_call(row: Row, n_positional: int, keywords: Iterable[str]) -> Row:
    """Give the row for a call with this many positional arguments and these keywords."""
    if row.refusal or row.gives == "engine":
        return row
    if row is keras.MODEL:
        return keras.FUNCTIONAL
    keywords = set(keywords)
    if not keywords.issubset(row.params) and (native := _written_for_tf2(row, keywords)):
        return native
    if not row.seeded_target and row.name != "tf.where":
        return row
    given = {*row.params[:n_positional], *keywords}
    if row.seeded_target and "seed" in given:
        return _plain(row, row.seeded_target, row.params, "records")
    if row.name == "tf.where" and given <= {"condition", "name"} and n_positional + len(keywords) > 0:
        return _plain(row, "tf.where", row.params)
    return row


def _written_for_tf2(row: Row, keywords: set[str]) -> Row | None:
    """Recognize a call with keywords that only TF2 has, as in the output of `tf_upgrade_v2`."""
    if not row.params or row.params[-1].startswith("**"):
        return None
    if row.gives == "object" or row.traits & {"scopes", "variables", "records"}:
        return None
    for name in (row.name, row.target):
        if (new := new_symbol(name)) and keywords <= new.parameters.keys():
            return _plain(row, name, tuple(new.parameters))
    return None


def _plain(row: Row, target: str, params: tuple[str, ...], *traits: str) -> Row:
    """Give a variant whose arguments stay as they are."""
    return Row(row.name, target, row.gives, params, traits=row.traits.union(traits), object_type=row.object_type)
