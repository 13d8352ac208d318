"""Shortens the command's start, which is half of the time for a small project."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

_COMPILER = "_create_fn"  # Python 3.13 has none: it compiles all the methods of a class at once, which is quick enough.


@contextmanager
def lazy_dataclass_methods() -> Iterator[None]:
    """A dataclass compiles up to six methods, and libcst and this tool have nearly 400. Most are never called."""
    if (compile_method := getattr(dataclasses, _COMPILER, None)) is None:
        yield
        return
    setattr(dataclasses, _COMPILER, partial(_LazyMethod, compile_method))
    try:
        yield
    finally:
        setattr(dataclasses, _COMPILER, compile_method)


class _LazyMethod:
    """The first lookup compiles the method, which then takes this one's place in its class."""

    def __init__(self, compile_method: Callable[..., Any], name: str, *source: Any, **options: Any) -> None:
        self.__name__, self._compile = name, partial(compile_method, name, *source, **options)

    @cached_property
    def _function(self) -> Any:
        return self._compile()

    def __get__(self, instance: object, owner: type) -> Any:
        for cls in owner.__mro__:
            if vars(cls).get(self.__name__) is self:
                self._function.__qualname__ = f"{cls.__qualname__}.{self.__name__}"
                setattr(cls, self.__name__, self._function)
        return self._function.__get__(instance, owner)

    def __call__(self, *arguments: object) -> Any:
        return self._function(*arguments)
