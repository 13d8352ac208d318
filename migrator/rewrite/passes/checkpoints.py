"""Turns savers into checkpoints, and keeps the initializers that a program runs again."""

from __future__ import annotations

from migrator.plan.data.plan import Concern
from migrator.rewrite.base import PlanPass


class Checkpoints(PlanPass):
    """Its changes are all of the kinds that every pass can make: new names, and calls that lose their session."""

    concern = Concern.CHECKPOINTS
