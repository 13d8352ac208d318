"""Rows for what TF2 removed and `migrator.support.library` supplies.

Two conventions go beyond `Row`'s own:

- The trait `collects:PARAMETER` says that this argument, when it is given, names the collections that the call adds
  to, in place of those of its `adds:` traits.
- A method row with a target is rewritten as a call of that target, with the object as the first argument.
"""

from migrator.api.library import contrib, data, layers, recurrent, training
from migrator.api.row import Row

ROWS: tuple[Row, ...] = (*layers.ROWS, *recurrent.ROWS, *training.ROWS, *data.ROWS, *contrib.ROWS)
ALIASES: dict[str, str] = {**layers.ALIASES, **recurrent.ALIASES, **training.ALIASES, **data.ALIASES, **contrib.ALIASES}
