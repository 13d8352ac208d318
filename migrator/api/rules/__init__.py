"""What a comparison of signatures cannot show. A rule overrides some fields of the derived row."""

from migrator.api.rules import changed, engine, host, moved, oldest, supported, tuning
from migrator.api.rules.methods import METHODS

RULES = {**changed.RULES, **host.RULES, **supported.RULES, **engine.RULES, **tuning.RULES, **oldest.RULES}
ALIASES = {
    **moved.ALIASES,
    **changed.ALIASES,
    **host.ALIASES,
    **supported.ALIASES,
    **engine.ALIASES,
    **tuning.ALIASES,
    **oldest.ALIASES,
}

__all__ = ["ALIASES", "METHODS", "RULES"]
