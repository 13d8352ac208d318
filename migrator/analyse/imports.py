"""Import statements, and the attributes of modules."""

from __future__ import annotations

import ast
import posixpath
from functools import cache

from migrator.analyse.machine import Machine
from migrator.analyse.sources import File, dotted_parts
from migrator.analyse.trace import Frame
from migrator.analyse.values import Api, Const, External, Host, Module, Scope, Seq, Value, text_of
from migrator.analyse.versions import is_upgraded
from migrator.api import canonical, is_in_last_version, lookup, never_existed
from migrator.api.row import Row
from migrator.findings import Code

TF1_VERSION = "1.15.5"


def outside(dotted: str) -> Value:
    """The value of a dotted name that the project does not define."""
    is_version = _looked_up(dotted)[0] in ("tf.__version__", "tf.VERSION", "tf.version.VERSION")
    return Const(TF1_VERSION, shim=True) if is_version else _named(dotted)


def _named(dotted: str) -> Api | External:
    name, row = _looked_up(dotted)
    return External(dotted) if name is None else Api(row.name if row else name, row, dotted)


@cache
def _looked_up(dotted: str) -> tuple[str | None, Row | None]:
    name = canonical(dotted)
    if name and never_existed(name):  # It is taken for an op, and stays as it is.
        message = f"TensorFlow has no `{name}`, so this failed in TensorFlow 1.15 and still fails; mend or remove it"
        return name, Row(name, name, warning=(Code.NEVER_EXISTED, message))
    return name, lookup(name) if name else None


def member_of(owner: Api, name: str) -> Value:
    """Generic code may ask a function for attributes that it does not have, on a path that it never takes."""
    found = _member(owner.spelling, name)
    if type(found) is Api and found.row is None:
        is_function = owner.row is not None and owner.row.gives in ("tensor", "nest") and not owner.row.refusal
        return Host("attribute") if is_function else found
    return found


@cache
def _member(owner: str, name: str) -> Value:
    """A name never changes, so all its mentions can share one value."""
    return outside(f"{owner}.{name}")


def is_there(value: Value) -> bool:
    """Whether a program that asks TensorFlow 1.15 for this name gets it."""
    return not isinstance(value, Api) or is_in_last_version(canonical(value.spelling) or "")


def load(vm: Machine, stem: str, script: File | None = None) -> Module:
    path = script.path if script else vm.sources.path_of(stem)
    key = path or stem
    if key in vm.modules:
        return vm.modules[key]
    package = posixpath.dirname(stem)
    if package and path != vm.entry.path and vm.sources.path_of(package):
        load(vm, package)
        if key in vm.modules:
            return vm.modules[key]
    file = vm.sources.files.get(path or "")
    module = vm.modules[key] = Module(stem=stem, file=file)
    vm.forbid_summary()
    if file:
        module.frame = frame = Frame(file, file.tree, caller=vm.execution, scope=module, start=vm.tick())
        vm.trace.frames.append(frame)
        saved = vm.frame, vm.scope, vm.journals
        vm.frame, vm.scope, vm.journals = frame, module, []  # A module is loaded once, whichever branch asks.
        try:
            vm.run_block(file.tree.body)
        finally:
            vm.frame, vm.scope, vm.journals = saved
            frame.end = vm.tick()
    return module


def _find(vm: Machine, dotted: str, level: int, site: ast.AST) -> Value:
    stem = vm.sources.stem_of(dotted, level, vm.frame.file, vm.entry)
    if stem is None:
        return Host() if level else outside(dotted)
    if (path := vm.sources.path_of(stem)) in vm.sources.withheld:
        message = f"this imports {path}, which is excluded or cannot be read; mend that first"
        return vm.report(site, Code.BLOCKED, message)
    if "." in dotted and not vm.sources.path_of(posixpath.dirname(stem)):  # A bare folder may lie in a package.
        _find(vm, dotted.rpartition(".")[0], level, site)
    return load(vm, stem)


def module_member(vm: Machine, module: Module, name: str, site: ast.AST) -> Value:
    if name in module.names:
        return vm.read(module, name, site)
    vm.forbid_summary()
    stem = posixpath.join(module.stem, name)
    path = vm.sources.path_of(stem)
    # A package has a module as an attribute only once something has imported it.
    is_absent = path and path not in vm.modules and path not in vm.sources.program_of(vm.entry)
    return load(vm, stem) if vm.sources.exists(stem) and not is_absent else Host("attribute")


def import_modules(vm: Machine, statement: ast.Import) -> None:
    for alias in statement.names:
        value = _find(vm, alias.name, 0, statement)
        top = alias.name.partition(".")[0]
        if not alias.asname and top != alias.name:
            value = _find(vm, top, 0, statement)
        if alias.name == "tensorflow" and is_upgraded(vm.frame.file, vm.sources):
            value = outside("tensorflow.compat.v2")
        _bind(vm, alias.asname or top, value, alias)


def import_names(vm: Machine, statement: ast.ImportFrom) -> None:
    module = _find(vm, statement.module or "", statement.level, statement)
    for alias in statement.names:
        if alias.name != "*":
            _bind(vm, alias.asname or alias.name, vm.attribute(module, alias.name, alias), alias)
        elif isinstance(module, Module):
            _import_public(vm, module)
        elif isinstance(module, Api):
            # The names that the file reads and the namespace has are the ones that it got this way.
            vm.trace.references[alias] = vm.frame.file, module
            for name in sorted(vm.frame.file.identifiers):
                value = outside(f"{module.spelling}.{name}")
                if isinstance(value, Api) and value.row and not value.row.refusal:
                    vm.bind(vm.scope, name, value, alias)
        else:
            vm.open_files.add(vm.frame.file)


def _import_public(vm: Machine, module: Module) -> None:
    listed = module.names["__all__"].value if "__all__" in module.names else None
    public = [text_of(item) for item in listed.items] if isinstance(listed, Seq) else None
    if module.file in vm.open_files:
        vm.open_files.add(vm.frame.file)
    for name, binding in list(module.names.items()):
        is_public = name in public if public else not name.startswith("_")
        if is_public:
            vm.store(vm.scope, name, binding)


def _bind(vm: Machine, name: str, value: Value, alias: ast.alias) -> None:
    if isinstance(value, Api):
        vm.trace.references[alias] = vm.frame.file, value
    vm.bind(vm.scope, name, value, alias)


def resolve(scope: Scope | None, node: ast.AST) -> Value | None:
    """What a dotted name outside the project stands for, without evaluating or recording anything."""
    parts = dotted_parts(node)
    while parts and scope and parts[0] not in scope.names:
        scope = scope.outer
    value = scope.names[parts[0]].value if parts and scope else None
    for part in parts[1:]:
        if isinstance(value, Api):
            value = (_named if part == "VERSION" else outside)(f"{value.spelling}.{part}")  # TF2 has it elsewhere.
        elif isinstance(value, External):
            value = External(f"{value.name}.{part}")
        elif isinstance(value, Module) and part in value.names:
            value = value.names[part].value
        else:
            return None
    return value
