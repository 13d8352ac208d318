"""Takes the entries of parameters that are gone out of a docstring."""

from __future__ import annotations

import re
from collections.abc import Iterable


def without_parameters(docstring: str, names: Iterable[str]) -> str:
    """`docstring` has its quotes. It knows the styles of Sphinx, Epydoc, Google and NumPy."""
    name = "|".join(map(re.escape, names))
    heading = rf"[:@](?:param|type)(?: [\w.]+)? (?:{name}) ?:|(?:{name})(?: \(.*\))? ?(?::| --? )"
    # An entry goes on over the lines that are indented further. One that holds the closing quotes stays.
    entry = rf"(?<=\n)([ \t]*)(?:{heading}).*\n(?:\1[ \t]+\S.*\n)*(?!\1[ \t]+\S)"
    return re.sub(entry, "", docstring)
