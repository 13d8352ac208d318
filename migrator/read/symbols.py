"""Which names a text binds and reads in each of its scopes, as the compiler sees them."""

from __future__ import annotations

import symtable
import warnings


def symbol_table(text: str, path: str) -> symtable.SymbolTable:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Old code is full of invalid escape sequences.
        return symtable.symtable(text, path, "exec")


def is_global(symbol: symtable.Symbol) -> bool:
    """For a symbol of an inner scope. In a function named `top`, `symtable` calls the locals global too."""
    return symbol.is_global() and not symbol.is_local()
