"""The rules that the support package keeps, so that any part of it can be copied into one module."""

import ast
import builtins
import collections
import dis
import functools
import re
import subprocess
import sys
import types
from pathlib import Path

import pytest

import migrator
from migrator.write.bundle import available, bundle
from migrator.write.support_file import HEADER, extended, written
from migrator.write.support_source import defined_names, homes, statement_at

SOURCES = sorted((Path(migrator.__file__).parent / "support").rglob("*.py"))
LEGACY = (
    r"compat\.v1|tensorflow\.python|tf\.contrib|tf_keras|Session\(|placeholder\(|feed_dict|wrap_function|tf\.Graph\("
)


def bound_by(statement):
    if isinstance(statement, (ast.FunctionDef, ast.ClassDef)):
        return [statement.name]
    if isinstance(statement, (ast.Import, ast.ImportFrom)):
        return [(alias.asname or alias.name).partition(".")[0] for alias in statement.names]
    targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
    return [node.id for target in targets for node in ast.walk(target) if isinstance(node, ast.Name)]


def global_reads(code):
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from global_reads(constant)


def test_every_name_bundles_with_nothing_undefined():
    reads = functools.cache(lambda text: set(global_reads(compile(text, "tf_support.py", "exec"))))
    for name in sorted(available()):
        source, module = bundle([name], []), {"__name__": "builtins", "__file__": "tf_support.py"}
        exec(source, module)
        used = set().union(*map(reads, re.split(r"\n\n\n(?=\S)", source)))
        assert name in module and not used - module.keys() - set(dir(builtins)), name


def test_a_definition_that_is_parsed_alone_is_whole():
    for path in SOURCES:
        for statement in ast.parse(path.read_text(encoding="utf-8")).body:
            for name in defined_names(statement):
                assert ast.dump(statement_at(homes()[name])[0]) == ast.dump(statement), name


def test_top_level_statements_define_unique_names():
    meanings = collections.defaultdict(set)
    for path in SOURCES:
        for statement in ast.parse(path.read_text(encoding="utf-8")).body[1:]:
            if isinstance(statement, (ast.Import, ast.ImportFrom)):
                origin = getattr(statement, "module", "import")
                for name in () if origin.startswith("migrator.") else bound_by(statement):
                    meanings[name].add(origin)
                continue
            assert isinstance(statement, (ast.FunctionDef, ast.ClassDef, ast.Assign, ast.AnnAssign)), path
            for name in bound_by(statement):
                meanings[name].add(path.name)
                assert name.startswith("_") or name in available(), name
                assert not hasattr(builtins, name), name
    assert {name: places for name, places in meanings.items() if len(places) > 1} == {}


def test_the_whole_bundle_is_native():
    assert re.findall(f"{LEGACY}|migrator", bundle(available())) == []


STEP = ["build", "step"]


@pytest.mark.parametrize(
    ("names", "mentioned", "absent", "lines"),
    [
        *((name, STEP, "def minimize", 80) for name in ("GradientDescent", "Momentum", "Adam", "RMSProp", "Adagrad")),
        ("Adam", ["minimize"], "RMSProp", 270),
        ("Adam DenseLayer copyable", STEP, "class Record", 160),
        ("Adam read_data_sets", [*STEP, "next_batch", "images", "labels"], "VariableStore", 250),
        ("VariableCheckpoints", ["save", "restore"], "VariableStore", 170),
        ("to_numpy", [], "class Input", 45),
        ("slim_flatten slim_max_pool2d", [], "VariableStore", 130),
    ],
)
def test_a_small_program_gets_a_small_module(names, mentioned, absent, lines):
    source = HEADER + bundle(names.split(), mentioned)
    assert absent not in source and len(source.splitlines()) <= lines


@pytest.mark.parametrize(
    ("code", "is_kept"),
    [
        ("optimizer.minimize(loss)", False),
        ("get_slot = getattr(optimizer, 'minimize'); sess.eval()", False),
        ("(optimizer.\n    get_slot(w, 'm'))", True),
        ("getattr(optimizer, 'get_slot')", True),
        ("getattr(optimizer, 'get_' + kind)", True),
        ("getattr(make(1, 2), name)", True),
    ],
)
def test_a_method_is_left_out_only_if_the_code_cannot_reach_it(code, is_kept):
    assert ("def get_slot(" in written("tf_support", ["Adam"], [code])) == is_kept


def test_an_optimizer_shares_its_state_wherever_code_is_replayed():
    assert "def __new__" in bundle(["Adam", "creates_variables"], []) and "def __new__" not in bundle(["Adam"], [])


def test_members_can_be_added_to_the_smallest_classes():
    whole = ast.parse(bundle(available()))
    grown = ast.parse(extended(HEADER + bundle(available(), []), bundle(available())))
    assert members(grown) == members(whole) != members(ast.parse(bundle(available(), [])))
    exec(compile(grown, "tf_support.py", "exec"), {"__name__": "builtins"})


def members(module):
    classes = (node for node in module.body if isinstance(node, ast.ClassDef))
    return {(node.name, ast.dump(one)) for node in classes for one in node.body if not isinstance(one, ast.Pass)}


def test_filling_signatures_changes_only_the_layout():
    def definitions(text):
        return {ast.dump(node) for node in ast.parse(text).body if isinstance(node, (ast.FunctionDef, ast.ClassDef))}

    written = set().union(*(definitions(path.read_text(encoding="utf-8")) for path in SOURCES))
    assert definitions(bundle(available())) <= written


def test_an_unknown_name_is_an_error():
    with pytest.raises(KeyError, match="nothing_like_it"):
        bundle(["nothing_like_it"])


def test_bundling_does_not_import_tensorflow():
    code = "import sys, migrator.write.bundle as b; b.bundle(b.available()); sys.exit('tensorflow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=Path(migrator.__file__).parents[1]).returncode == 0
