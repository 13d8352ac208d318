"""A bag of hyperparameters that can be overridden from a string."""

from __future__ import annotations

import json
import re
from typing import Any


class HParams:
    """Each value keeps the type that it was first given."""

    holds_settings = True  # so a `@builder` sees them as they were on its first call

    def __init__(self, **values: Any) -> None:
        vars(self).update(values)

    def __contains__(self, name: str) -> bool:
        return name in vars(self)

    def __repr__(self) -> str:
        return ",".join(f"{name}={value}" for name, value in sorted(vars(self).items()))

    def values(self) -> dict[str, Any]:
        return dict(vars(self))

    def get(self, key: str, default: Any = None) -> Any:
        return vars(self).get(key, default)

    def add_hparam(self, name: str, value: Any) -> None:
        if getattr(self, name, None) is not None:
            raise ValueError(f"the hyperparameter {name} exists already")
        setattr(self, name, value)

    def del_hparam(self, name: str) -> None:
        vars(self).pop(name, None)

    def set_hparam(self, name: str, value: Any) -> None:
        old = vars(self)[name]
        is_list = isinstance(old, list | tuple)
        kind = type(old[0] if is_list else old)
        setattr(self, name, [_as_hparam(one, kind) for one in value] if is_list else _as_hparam(value, kind))

    def override_from_dict(self, values_dict: dict[str, Any]) -> HParams:
        for name, value in values_dict.items():
            self.set_hparam(name, value)
        return self

    set_from_map = override_from_dict

    def parse(self, values: str) -> HParams:
        """Override from a text such as `rate=0.1,sizes=[2,3]`."""
        for name, text in re.findall(r"([^=,\s]+)\s*=\s*(\[[^\]]*\]|[^,]*)", values):
            if name not in self:
                raise ValueError(f"there is no hyperparameter {name}")
            self.set_hparam(name, re.findall(r"[^,\s]+", text[1:-1]) if text.startswith("[") else text)
        return self

    def parse_json(self, values_json: str) -> HParams:
        return self.override_from_dict(json.loads(values_json))

    def to_json(self, indent: int | None = None, separators: Any = None, sort_keys: bool = False) -> str:
        return json.dumps(vars(self), indent=indent, separators=separators, sort_keys=sort_keys)


def _as_hparam(value: Any, kind: type) -> Any:
    if kind is bool and isinstance(value, str):
        return value.lower() == "true" if value.lower() in ("true", "false") else bool(int(value))
    return kind(value) if kind in (int, float, str) else value
