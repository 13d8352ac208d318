"""What a comparison of signatures cannot show. A rule overrides some fields of the derived row."""

from migrator.api.rules import changed, engine, host, moved, supported
from migrator.api.rules.methods import METHODS

RULES = {**changed.RULES, **host.RULES, **supported.RULES, **engine.RULES}
ALIASES = {**moved.ALIASES, **changed.ALIASES, **host.ALIASES, **supported.ALIASES, **engine.ALIASES}

__all__ = ["ALIASES", "METHODS", "RULES"]
