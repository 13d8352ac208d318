"""TensorFlow 1's test case gave each test a new graph, so a migrated test starts by forgetting the variables."""

from __future__ import annotations

import ast

from migrator.analyse.trace import Trace
from migrator.analyse.values import Class
from migrator.plan.edits import Edits, use


def reset_between_tests(trace: Trace, edits: Edits) -> None:
    line = f"{use('reset_variables')}()"
    for frame in trace.frames:
        method = frame.node
        if frame.instance and isinstance(method, ast.FunctionDef) and _starts_a_test(method, frame.instance.cls):
            skips_docstring = ast.get_docstring(method) is not None and len(method.body) > 1
            lines = edits.instead[method.body[1 if skips_docstring else 0]]
            if line not in lines:
                lines.insert(0, line)


def _starts_a_test(method: ast.FunctionDef, cls: Class) -> bool:
    if not cls.is_test_case:
        return False
    if method.name == "setUp":
        return True
    return method.name.startswith("test") and not any("setUp" in ancestor.names for ancestor in cls.lineage)
