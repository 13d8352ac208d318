"""The check finds faults that a wrong plan would leave, and passes code that only looks like them."""

import textwrap

import pytest

from migrator.analyse.programs import analyse
from migrator.analyse.sources import File, Sources
from migrator.check.calls import unfit_calls
from migrator.check.imported import lost_imports
from migrator.check.output import check
from migrator.check.unbound import read_too_early
from tests.stages import trace_of


@pytest.mark.parametrize(
    "source, names",
    [
        ("def f():\n    kept = code\n    code = 1", {"code"}),
        ("def f(flag):\n    if flag:\n        a = 1\n    else:\n        return a", {"a"}),
        ("def f():\n    total += 1", {"total"}),
        ("class A:\n    def f(self):\n        b = [a for _ in ()]\n        a = 1", {"a"}),
        ("class Model:\n    @step([x])\n    def f(self): ...\nx = 1", {"x"}),
        ("model.build()\nmodel = make()", {"model"}),
        ("def f():\n    for i in range(2):\n        if i:\n            print(last)\n        last = i", set()),
        ("def f():\n    g = lambda: later\n    later = 1", set()),
        ("def f():\n    return later\nlater = 1", set()),
        ("def f():\n    global a\n    a = 1\nf()\nprint(a)\na = 2", set()),
        ("print(input)\ninput = 1", set()),
        ("def f():\n    try:\n        import a\n    except OSError as e:\n        print(e, a)", set()),
        ("def f(items):\n    squares = [x * x for x in items]\n    x = 1", set()),
    ],
)
def test_reads_before_any_binding(source, names):
    assert read_too_early(File("main.py", source)) == names


PROGRAM = """
    import sklearn
    import tensorflow as tf
    class Batches:
        def feed(self, items{added}):
            return items
        def fit(self, {session}items):
            return items
    batches = Batches()
    batches.feed([1]{passed})
    batches.fit({given}[1])
    sklearn.Model().fit(1, 2)
    other = sklearn.Model()
    other.fit(1, 2)
"""
USUAL = {"added": "", "session": "sess, ", "passed": "", "given": "None, "}


@pytest.mark.parametrize(
    "changes, callee",
    [
        ({"added": ", inputs"}, "batches.feed"),
        ({"added": ", inputs", "passed": ", input=2"}, "batches.feed"),
        ({"session": ""}, "batches.fit"),
        ({"added": ", inputs", "passed": ", inputs=2"}, None),
        ({"added": ", inputs=None"}, None),
        ({"session": "", "given": ""}, None),
    ],
)
def test_calls_of_changed_functions(changes, callee):
    trace = trace_of(textwrap.dedent(PROGRAM).format(**USUAL))
    old, new = trace.frames[0].file, File("main.py", textwrap.dedent(PROGRAM).format(**USUAL | changes))
    faults = [fault for _, fault in unfit_calls({old: new}, [old], trace)]
    assert faults == ([f"would call `{callee}` with arguments that no longer fit it"] if callee else [])


@pytest.mark.parametrize("given, faults", [("", 0), ("None, ", 1)])
def test_a_call_that_never_fitted_is_no_fault_and_hides_none(given, faults):
    program = textwrap.dedent(PROGRAM) + "if input():\n    batches.fit(items=[1], misspelt=2)\n"
    trace = trace_of(program.format(**USUAL))
    old, new = trace.frames[0].file, File("main.py", program.format(**USUAL | {"session": "", "given": given}))
    assert len(list(unfit_calls({old: new}, [old], trace))) == faults


@pytest.mark.parametrize(
    "user, kept, lost",
    [
        ("from nets import size", "size = 2", []),
        ("from nets import size", "width = 2", ["main.py"]),
        ("import nets\nprint(nets.size)", "width = 2", ["main.py"]),
        ("import nets\nprint(nets.size)", "def make():\n    global size\n    size = 2\nmake()", []),
        ("import nets", "__all__ = ['size']", ["nets.py"]),
    ],
)
def test_names_that_another_file_takes(user, kept, lost):
    sources = Sources({"main.py": user, "nets.py": "size = 1"})
    trace = analyse(sources, [sources.files["main.py"]])
    faults = lost_imports({sources.files["nets.py"]: File("nets.py", kept)}, trace)
    assert [file.path for file, _ in faults] == lost


@pytest.mark.parametrize(
    "new, is_fault",
    [
        ("print(None.rate)", True),
        ("print(None[0])", True),
        ("print('None.rate')", False),
        ("if hasattr(None, 'rate'):\n    print(None.rate)", False),
    ],
)
def test_none_in_place_of_an_object_that_is_used(new, is_fault):
    problem = check(File("main.py", "pass"), File("main.py", new), set(), new)
    assert ("would evaluate `None" in problem.message if problem else False) == is_fault
