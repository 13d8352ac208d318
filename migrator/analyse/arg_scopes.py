"""slim's `arg_scope`: the arguments that open blocks give to layers."""

from __future__ import annotations

from migrator.analyse import containers
from migrator.analyse.machine import Machine
from migrator.analyse.values import Api, Arguments, Const, Function, Map, Partial, Special, Value, join, leaves, options
from migrator.api.row import Row


def opened_by(vm: Machine, scope: Special) -> list[Special]:
    """The scopes that entering it adds. What `as` gives can be entered again, and holds the outer blocks too."""
    saved = [option for option in options(scope.held[0]) if isinstance(option, Special)] if scope.held else []
    added = [inner for one in saved for inner in one.around] or [scope]
    scope.around = [*vm.argument_scopes, *added]
    return added


def given_values(vm: Machine) -> list[Value]:
    return [value for scope in vm.argument_scopes for value in scope.keywords.values()]


def given_argument(vm: Machine, function: str, name: str) -> Value | None:
    """What the innermost scope gives to this function under that name."""
    for scope in reversed(vm.argument_scopes):
        listed = (leaf.name for leaf in leaves(*scope.held[:1]) if isinstance(leaf, Api))
        if name in scope.keywords and any(one.endswith(function) for one in listed):
            return scope.keywords[name]
    return None


def given_functions(vm: Machine, row: Row, arguments: Arguments) -> list[Value]:
    """The program's own functions that this call gets from the scopes, such as a regularizer."""
    names = dict.fromkeys(name for scope in vm.argument_scopes for name in scope.keywords)
    given = (given_argument(vm, row.name, name) for name in names if not arguments.named(row, name))
    return [leaf for leaf in leaves(*given) if isinstance(leaf, Function | Partial)]


def training_flag(vm: Machine, row: Row, arguments: Arguments) -> Value | None:
    """Whether this call's batch norm trains: its own argument, that for its normalizer, or a scope's."""
    if given := arguments.named(row, "is_training") or arguments.named(row, "training"):
        return given
    settings = arguments.named(row, "normalizer_params") or given_argument(vm, row.name, "normalizer_params")
    if isinstance(settings, Map) and (found := containers.found_under(settings, Const("is_training"))):
        return join(found)
    is_known = settings is None or isinstance(settings, Map | Const)
    return given_argument(vm, "batch_norm", "is_training") if is_known and "contrib" in row.name else None
