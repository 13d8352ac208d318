"""The base class of every pass."""

from __future__ import annotations

import libcst as cst


class Pass(cst.CSTTransformer):
    """One step of a migration."""

    name = ""
    summary = ""

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__)
        cls.summary = vars(cls).get("summary", (cls.__doc__ or "").strip().partition("\n")[0])
