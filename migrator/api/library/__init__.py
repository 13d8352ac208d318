"""Rows for what TF2 removed and `migrator.support.library` supplies.

Two conventions go beyond `Row`'s own:

- The trait `collects:PARAMETER` says that this argument, when it is given, names the collections that the call adds
  to, in place of those of its `adds:` traits.
- A method row with a target is rewritten as a call of that target, with the object as the first argument.
"""

from migrator.api.library import (
    contrib,
    data,
    estimators,
    extras,
    gradients,
    keras,
    layers,
    queues,
    recurrent,
    sessions,
    tables,
    training,
)
from migrator.api.row import Row

_PARTS = (layers, recurrent, training, data, contrib, tables, gradients, extras, queues, keras, estimators, sessions)
ROWS: tuple[Row, ...] = tuple(row for part in _PARTS for row in part.ROWS)
ALIASES: dict[str, str] = {alias: name for part in _PARTS for alias, name in part.ALIASES.items()}
