"""Default arguments for layer functions, set for the length of a block."""

from __future__ import annotations

import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterator
from typing import Any

_ARG_SCOPE: contextvars.ContextVar[dict[Any, dict[str, Any]]] = contextvars.ContextVar("arg_scope")


def current_arg_scope() -> dict[Any, dict[str, Any]]:
    return _ARG_SCOPE.get({})


def add_arg_scope(func: Callable) -> Callable:
    """Let `arg_scope` set defaults for `func`."""

    @functools.wraps(func)
    def scoped(*args: Any, **kwargs: Any) -> Any:
        return func(*args, **{**current_arg_scope().get(func, {}), **kwargs})

    vars(scoped)["arg_scope_key"] = func
    return scoped


@contextlib.contextmanager
def arg_scope(list_ops_or_scope: Any, **kwargs: Any) -> Iterator[dict[Any, dict[str, Any]]]:
    """Add defaults for a list of functions, or return to a scope that an earlier block gave."""
    if isinstance(list_ops_or_scope, dict):
        if kwargs:
            raise ValueError("an earlier scope cannot be given together with new arguments")
        scope = dict(list_ops_or_scope)
    else:
        scope = dict(current_arg_scope())
        for function in list_ops_or_scope:
            if not hasattr(function, "arg_scope_key"):
                raise ValueError(f"{function!r} is not decorated with add_arg_scope")
            scope[function.arg_scope_key] = {**scope.get(function.arg_scope_key, {}), **kwargs}
    token = _ARG_SCOPE.set(scope)
    try:
        yield scope
    finally:
        _ARG_SCOPE.reset(token)
