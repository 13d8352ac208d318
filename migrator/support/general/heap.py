"""The Python objects that a builder can reach, so that each repeat of it finds them as its first call did."""

from __future__ import annotations

import collections
import contextlib
import functools
import operator
import os
import sys
import sysconfig
import types
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf
from absl import flags as absl_flags

from migrator.support.flags import flag_keepers
from migrator.support.replay import Record
from migrator.support.store import VariableStore

_CONTAINERS = (list, dict, set, collections.deque)
_ATOMS = (type(None), str, bytes, int, float, np.generic, np.ndarray, tf.Variable, tf.Tensor, tf.Operation, tf.Graph)
_REFLECTION = {"getattr", "setattr", "vars", "globals", "__dict__"}
_BESIDE_TENSORFLOW = os.path.dirname(os.path.dirname(tf.__file__))
_LIBRARY_FOLDERS = (sysconfig.get_path("stdlib") + os.sep, _BESIDE_TENSORFLOW + os.sep)
_SUPPORT = __name__.partition(".")[0]
# Anything larger is taken for data, which holds no tensor and does not change under a builder.
_MAX_ITEMS, _MAX_ARRAY_SIZE = 10_000, 4_000_000


@functools.cache
def _is_project(module: str) -> bool:
    """Whether the module is the program's own, and no library."""
    path = getattr(sys.modules.get(module), "__file__", None)
    if module.partition(".")[0] in (_SUPPORT, "tensorflow", *sys.builtin_module_names):
        return False
    return not path or not _is_installed(path) or os.path.dirname(__file__) in _package_roots(module, path)


def _is_installed(path: str) -> bool:
    return path.startswith(_LIBRARY_FOLDERS) or not {"site-packages", "dist-packages"}.isdisjoint(path.split(os.sep))


def _package_roots(module: str, path: str) -> list[str]:
    return [path.rsplit(os.sep, depth)[0] for depth in range(1, module.count(".") + 3)]


@functools.cache
def _words(code: types.CodeType, with_texts: bool = True) -> frozenset[str]:
    """The globals and attributes that a function may touch. A text may name one too."""
    constants = [one for held in code.co_consts for one in (held if isinstance(held, tuple) else [held])]
    inner = [_words(one, with_texts) for one in constants if isinstance(one, types.CodeType)]
    return frozenset(code.co_names).union([one for one in constants if with_texts and isinstance(one, str)], *inner)


@functools.cache
def _keeps_own_record(kind: type) -> bool:
    """Layers, optimizers and the like know that they are repeated. Only their tensors need replacing."""
    return any(base.__module__.partition(".")[0] in (_SUPPORT, "tensorflow") for base in kind.__mro__)


class _Attributes:
    """Some names of an object, a class or a module; or with `names` None, all of them."""

    def __init__(self, owner: Any, names: set[str] | None) -> None:
        self.owner, self.names = owner, names
        self.table = owner if type(owner) is dict else vars(owner)  # A module's globals come as they are.

    def items(self) -> list[tuple[str, object]]:
        """Those that Python itself calls are never named."""
        wanted = (
            key
            for key in list(self.table)
            if self.names is None or key in self.names or (key.endswith("__") and callable(self.table[key]))
        )
        return [(key, self.table[key]) for key in sorted(wanted, key=str) if key != "__builtins__"]

    def put(self, items: tuple) -> None:
        before, after, is_class = dict(self.items()), dict(items), isinstance(self.owner, type)
        for key in before.keys() - after.keys():
            (delattr if is_class else operator.delitem)(self.owner if is_class else self.table, key)
        for key in (key for key in after if key not in before or before[key] is not after[key]):
            (setattr if is_class else operator.setitem)(self.owner if is_class else self.table, key, after[key])


def _is_unopened_scope(value: object) -> bool:
    """A result of a `@contextmanager` function, such as `variable_scope`. It has its arguments until it is entered."""
    return isinstance(value, contextlib.ContextDecorator) and hasattr(value, "kwds")


def _contents(place: Any) -> tuple:
    if isinstance(place, types.CellType):
        with contextlib.suppress(ValueError):  # it is empty
            return (place.cell_contents,)
        return ()
    return tuple(place.items() if isinstance(place, (dict, _Attributes)) else place)


def _put(place: Any, contents: tuple) -> None:
    if isinstance(place, _Attributes):
        place.put(contents)
    elif isinstance(place, types.CellType) and contents:
        (place.cell_contents,) = contents
    elif isinstance(place, types.CellType):
        del place.cell_contents
    else:
        place.clear()
        if isinstance(place, dict):
            for key, value in contents:
                place[key] = value
        else:
            (place.update if isinstance(place, set) else place.extend)(contents)


def _identical(one: object, other: object) -> bool:
    if one is other or type(one) is not tuple or type(other) is not tuple:
        return one is other
    return len(one) == len(other) and all(map(_identical, one, other))


def _changed(value: Any, change: Callable[[Any], Any]) -> Any:
    """`change` applied through tuples, which cannot be changed in place."""
    if not isinstance(value, tuple) or len(value) > _MAX_ITEMS:
        return change(value)
    items = [_changed(item, change) for item in value]
    return value if all(map(operator.is_, items, value)) else tuple.__new__(type(value), items)


class _Walk:
    """Finds the places that code can reach from `roots`, by the attributes that `names` has or the code mentions."""

    def __init__(self, roots: tuple, names: set[str], is_old: Callable[[object], bool]) -> None:
        self.names, self.is_old = names, is_old
        self.places: list[tuple[Any, bool]] = []  # each with whether it is the program's own
        self.tensors: dict[Hashable, tf.Tensor] = {}  # by the way to them
        self.objects: dict[int, object] = {}
        self.mentioned: set[str] = set()
        pending: list[tuple[Hashable, Any, bool]] = [((), roots, True)]
        while pending:
            path, value, is_own = pending.pop()
            if isinstance(value, tf.Tensor):
                self.tensors[path] = value
            elif not isinstance(value, _ATOMS) and id(value) not in self.objects:
                self.objects[id(value)] = value
                pending += [((path, label), part, own) for label, part, own in self._parts(value, is_own)]

    def _parts(self, value: Any, is_own: bool) -> Iterator[tuple[Hashable, object, bool]]:
        if isinstance(value, (tuple, *_CONTAINERS)) and len(value) <= _MAX_ITEMS:
            self.places += [] if isinstance(value, tuple) else [(value, is_own)]
            if not isinstance(value, set):  # Its order says nothing about which tensor is which.
                yield from ((at, item, is_own) for at, item in enumerate(_contents(value)))
        if isinstance(value, types.CellType):
            self.places.append((value, is_own))
            yield from (("cell", item, is_own) for item in _contents(value))
        elif isinstance(value, types.FunctionType):
            is_own = _is_project(value.__globals__.get("__name__", ""))
            yield "closure", (value.__closure__, value.__defaults__, value.__kwdefaults__), is_own
            if is_own or hasattr(value, "__wrapped__"):  # The program knows a decorated function by its wrapper.
                yield from self._attributes(value, self.names, True)
            if is_own:
                self.mentioned |= _words(value.__code__)
                yield from self._globals(value.__globals__)
        elif isinstance(value, types.ModuleType):
            yield from self._globals(vars(value)) if _is_project(value.__name__) else ()
        elif isinstance(value, type):
            if _is_project(value.__module__):
                yield "bases", value.__bases__, True
                is_called_by_library = any(not _is_project(base.__module__) for base in value.__mro__[:-1])
                yield from self._attributes(value, None if is_called_by_library else self._visible(), True)
        elif isinstance(value, (types.MethodType, types.BuiltinMethodType, staticmethod, classmethod, property)):
            yield "method", tuple(getattr(value, name, None) for name in ("__self__", "__func__", "fget")), is_own
        elif isinstance(value, functools.partial):
            yield "partial", (value.func, value.args, value.keywords), is_own
        elif isinstance(getattr(type(value), "__dictoffset__", 0), int) and type(value).__dictoffset__:
            yield from self._instance_parts(value)

    def _instance_parts(self, value: object) -> Iterator[tuple[Hashable, object, bool]]:
        kind: type = type(value)
        if isinstance(value, (VariableStore, Record)) or hasattr(kind, "is_opaque"):
            return
        yield "class", kind, True
        if _keeps_own_record(kind) and not hasattr(kind, "holds_settings"):
            yield from self._attributes(value, None, False)
        elif _is_project(kind.__module__):
            yield from self._attributes(value, self._visible() if self.is_old(value) else None, True)
        else:
            yield from self._attributes(value, None if hasattr(kind, "holds_settings") else self.names, True)

    def _visible(self) -> set[str] | None:
        return self.names if self.names.isdisjoint(_REFLECTION) else None

    def _globals(self, table: dict) -> Iterator[tuple[Hashable, object, bool]]:
        if id(table) not in self.objects:
            self.objects[id(table)] = table
            yield from self._attributes(table, self.names if self.names.isdisjoint(["globals", "eval"]) else None, True)

    def _attributes(self, owner: Any, names: set[str] | None, is_own: bool) -> Iterator[tuple[Hashable, object, bool]]:
        place = _Attributes(owner, names)
        self.places.append((place, is_own))
        return (((type(owner) is dict, name), held, is_own) for name, held in place.items())


class Snapshot:
    """What a call can reach, as it was when the call began."""

    def __init__(self, roots: tuple, names: Iterable[str] = ()) -> None:
        self._roots, self.names = roots, set(names)
        while not (walk := _Walk(roots, self.names, lambda _: True)).mentioned <= self.names:
            self.names |= walk.mentioned
        self._objects, self.handles = walk.objects, list(walk.tensors.values())
        self._places = [(place, _contents(place) if is_own else None) for place, is_own in walk.places]
        self._has_flags = False
        self.keep_flags()
        flag_keepers.add(self)  # The call may parse them, and then change one.
        self._arrays: dict[int, np.ndarray] = {}
        self._remade: dict[int, Callable[[dict[int, np.ndarray]], object]] = {}  # from copies of those arrays
        _changed((roots, *(saved for _, saved in self._places[:_MAX_ITEMS])), self._keep)

    def reaches_code(self) -> bool:
        """Whether any of the program's own functions can be called from here."""
        return any(
            isinstance(one, types.FunctionType) and _is_project(one.__module__) for one in self._objects.values()
        )

    def keep_flags(self) -> None:
        """Add the command-line flags, as soon as they are parsed."""
        if absl_flags.FLAGS.is_parsed() and not self._has_flags:
            flags = (_Attributes(absl_flags.FLAGS[name], {"_value"}) for name in self.names & set(absl_flags.FLAGS))
            self._places += [(flag, _contents(flag)) for flag in flags]
            self._has_flags = True

    def _keep(self, value: Any) -> object:
        """Note how to make anew what a call changes for good: an array, or a scope that it can enter only once."""
        if type(value) is np.ndarray and value.size <= _MAX_ARRAY_SIZE and id(value) not in self._remade:
            self._keep_array(value)
        elif _is_unopened_scope(value):
            anew = functools.partial(value.func, *value.args, **value.kwds)
            self._remade[id(value)] = lambda _: contextlib.contextmanager(anew)()
        return value

    def _keep_array(self, array: np.ndarray) -> None:
        """A view comes back as a view of its base's copy, so that each sees a change to the other."""
        base = array.base
        if type(base) is not np.ndarray or not base.flags.forc or base.size > _MAX_ARRAY_SIZE or base.dtype.hasobject:
            base = array
        if id(base) not in self._arrays:
            self._arrays[id(base)] = base.copy("K")
        shape, dtype, offset, strides = array.shape, array.dtype, array.ctypes.data - base.ctypes.data, array.strides
        self._remade[id(array)] = lambda copies: (
            copies[id(base)] if base is array else np.ndarray(shape, dtype, copies[id(base)], offset, strides)
        )

    def tensors(self, *found: object) -> dict[Hashable, tf.Tensor]:
        """The tensors that can be reached now, from `found` or from the call's arguments, by the way to each."""
        return _Walk(found, self.names, lambda value: id(value) in self._objects).tensors

    @contextlib.contextmanager
    def restored(self, tensor_for: Callable[[tf.Tensor], tf.Tensor], rewinds: bool = True) -> Iterator[tuple]:
        """Put other tensors in place during a block, and if it `rewinds`, go back in time. Gives the roots."""
        # The block may change an array, and all its names must see that, but no code after the block.
        copies = {key: kept.copy("K") for key, kept in self._arrays.items()} if rewinds else {}
        remade = {key: make(copies) for key, make in self._remade.items()} if rewinds else {}

        def as_it_was(value: Any) -> object:
            if id(value) in remade:
                return remade[id(value)]
            return tensor_for(value) if isinstance(value, tf.Tensor) else value

        present = [(place, saved, _contents(place)) for place, saved in self._places]  # The block may add flags.
        try:
            for place, saved, now in present:
                wanted = tuple(_changed(item, as_it_was) for item in (saved if rewinds and saved is not None else now))
                if not _identical(wanted, now):
                    _put(place, wanted)
            yield _changed(self._roots, as_it_was)
        finally:
            for place, _, now in present:
                if not _identical(_contents(place), now):
                    _put(place, now)


def handles_named_by(function: Callable) -> list[tf.Tensor]:
    """Those that its code reaches by name, and not through a text such as the key of a collection."""
    names = _words(function.__code__, with_texts=False)
    return Snapshot((function.__closure__, *map(function.__globals__.get, sorted(names))), names).handles
