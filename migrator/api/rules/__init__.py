"""What a comparison of signatures cannot show. A rule overrides some fields of the derived row."""

from migrator.api.rules import changed, compiled, engine, host, moved, oldest, supported, tuning
from migrator.api.rules.methods import METHODS

RULES = {
    **changed.RULES,
    **host.RULES,
    **supported.RULES,
    **engine.RULES,
    **tuning.RULES,
    **oldest.RULES,
    **compiled.RULES,
}
ALIASES = {
    **moved.ALIASES,
    **changed.ALIASES,
    **host.ALIASES,
    **supported.ALIASES,
    **engine.ALIASES,
    **tuning.ALIASES,
    **oldest.ALIASES,
    **compiled.ALIASES,
}

__all__ = ["ALIASES", "METHODS", "RULES"]
