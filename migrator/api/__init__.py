"""The API table: a row for every public name of TensorFlow 1.15.

`signatures.tsv` holds what comparing the two versions shows. `rules/` holds what a comparison cannot show: changed
meanings, support functions, refusals and traits. `table.py` puts them together, one row at a time.
"""

from migrator.api.calls import for_call
from migrator.api.names import canonical
from migrator.api.row import Row
from migrator.api.table import is_in_last_version, lookup, never_existed

__all__ = ["Row", "canonical", "for_call", "is_in_last_version", "lookup", "never_existed"]
