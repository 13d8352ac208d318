"""A replayed call must show later stages all that an interpreted one would."""

import pytest

from migrator.analyse import summaries
from migrator.analyse.values import Host, Scope, leaves
from tests.analyse.tracing import during, executions_of, outline, text_of, traced, value_of

LOCAL_WORK = "    local = 0\n"


def called_often(definitions, call, last):
    """The statement `last` comes after enough calls to make a summary. `f` starts with a statement that none keeps."""
    source = definitions.replace("def f(a):\n", f"def f(a):\n{LOCAL_WORK}")
    return f"{source}\n" + f"{call}\n" * 8 + f"{last}  # last\n"


def last_statement(trace):
    return next(one for one in reversed(trace.executions) if one.frame.function is None and "# last" in text_of(one))


def is_replayed(trace):
    return not any(last_statement(trace).covers(one.start) for one in executions_of(trace, LOCAL_WORK.strip()))


def seen_from_outside(trace):
    """What the last statement does to the rest of the program, each with the lines that lead to it."""
    last = last_statement(trace)

    def path(execution):
        return tuple((one.node.lineno, one.undecided) for one in execution.chain() if one.start >= last.start)

    def is_outer(item):
        owner = item.owner
        return (owner.born if type(owner) is Scope else owner.creator.start if owner.creator else 0) < last.start

    hosts = {leaf for made in trace.definitions if made.time < last.start for leaf in leaves(made.value)}
    return {
        "effects": {path(event.execution) for event in during(last, trace.host_effects)},
        "calls": {path(frame.caller) for frame in trace.frames if last.covers(frame.start)},
        "reads": {
            (one.name, path(one.execution)) for one in during(last, trace.reads) if is_outer(one) and one.name != "np"
        },
        "stores": {(one.name, path(one.execution)) for one in during(last, trace.definitions) if is_outer(one)},
        "mutations": {
            (one.holder.creator.node.lineno, path(one.execution))
            for one in during(last, trace.mutations)
            if one.holder.creator.start < last.start
        },
        "changes": {
            (host.origin, path(change))
            for host in hosts
            if isinstance(host, Host)
            for change in host.changes
            if last.covers(change.start)
        },
    }


REPLAYED = {
    "print": ("def f(a):\n    if a:\n        print(a)", "f(n)", "f(n)", "effects"),
    "nested draw": ("def g():\n    return np.random.rand()\ndef f(a):\n    return g()", "f(n)", "f(n)", "effects"),
    "outer read": ("rate = 2\ndef f(a):\n    return a * rate", "f(n)", "f(n)", "reads"),
    "global": ("count = n\ndef f(a):\n    global count\n    count = count + a", "f(n)", "f(n)", "stores"),
    "attribute": ("class C: pass\nc = C()\ndef f(a):\n    a.size = n * 2", "f(c)", "f(c)", "stores"),
    "list": ("log = [n] * n\ndef f(a):\n    log.append(a * 2)", "f(n)", "f(n)", "mutations"),
    "array": ("b = np.ones(3)\ndef f(a):\n    a[0] = 1", "f(np.zeros(3))", "f(b)", "changes"),
    "view": ("b = np.ones(3)\ndef f(a):\n    row = a[0]\n    row += 1", "f(np.zeros(3))", "f(b)", "changes"),
    "returned view": ("b = np.ones(3)\ndef f(a):\n    return [a.T]", "f(np.zeros(3))", "f(b)[0][0] = 1", "changes"),
    "default": ("b = np.ones(3)\ndef g(c=b):\n    c.fill(0)\ndef f(a):\n    g()", "f(n)", "f(n)", "changes"),
}


@pytest.mark.parametrize(("definitions", "call", "last", "kind"), REPLAYED.values(), ids=REPLAYED)
def test_a_replay_shows_what_interpreting_shows(definitions, call, last, kind, monkeypatch):
    source = called_often(definitions, call, last)
    short = traced(source)
    monkeypatch.setattr(summaries, "_CALLS_IN_FULL", 1000)
    full = traced(source)
    assert is_replayed(short) and not is_replayed(full)
    assert seen_from_outside(short) == seen_from_outside(full)
    assert seen_from_outside(short)[kind]


CHANGED = {
    "argument": ("def f(a):\n    return a", "f(n)", "result = f(tf.zeros(1))", {"tf.zeros"}),
    "constant": ("def f(a):\n    return a + 1", "f(1)", "result = f(2)", {3}),
    "global": ("h = 1\ndef f(a):\n    return h", "f(n)", "h = tf.zeros(1); result = f(n)", {"tf.zeros"}),
    "item": ("h = [1]\ndef f(a):\n    return h[0]", "f(n)", "h[0] = 2; result = f(n)", {2}),
    "late name": ("def f(a):\n    return h", "f(n)", "h = 2; result = f(n)", {2}),
    "built-in": ("def f(a):\n    return id(a)", "f(n)", "id = lambda a: 2; result = f(n)", {2}),
    "late attribute": ("class C: h = 1\nc = C()\ndef f(a):\n    return a.h", "f(c)", "c.h = 2; result = f(c)", {2}),
    "method": (
        "class C:\n    def m(self): return 1\nc = C()\ndef f(a):\n    return a.m()",
        "f(c)",
        "C.m = lambda self: 2; result = f(c)",
        {2},
    ),
    "default": (
        "h = [1]\ndef g(b=h):\n    return b[0]\ndef f(a):\n    return g()",
        "f(n)",
        "h[0] = 2; result = f(n)",
        {2},
    ),
    "sharing": ("def f(a):\n    a[0][0] = 2\n    return a[1][0]", "f([[2], [2]])", "h = [1]; result = f([h, h])", {2}),
    "growth": ("h = []\ndef f(a):\n    h.append(a)\n    return len(h)", "f(1)", "result = f(1)", {9}),
}


@pytest.mark.parametrize(("definitions", "call", "last", "expected"), CHANGED.values(), ids=CHANGED)
def test_a_summary_is_not_used_once_its_input_has_changed(definitions, call, last, expected):
    assert outline(value_of(traced(called_often(definitions, call, last)), "result")) == expected


def test_a_method_that_one_branch_replaces_is_the_old_one_in_the_other():
    source = "class C:\n    def m(self): return 1\nc = C()\ndef f():\n    return c.m()\n"
    source += "if n:\n    C.m = lambda self: 2\n" + "    f()\n" * 8 + "else:\n    result = f()"
    assert outline(value_of(traced(source), "result")) == {1}


def test_each_replay_gives_a_list_of_its_own():
    trace = traced(called_often("def f(a):\n    return [1]", "old = f(n); old.append(2)", "result = len(f(n))"))
    assert is_replayed(trace) and outline(value_of(trace, "result")) == {1}


def test_a_later_read_finds_the_binding_that_a_replay_made():
    definitions = "h = n\ndef f(a):\n    global h\n    if a:\n        h = a * 2"
    trace = traced(called_often(definitions, "h = n + 1; f(n)", "h = n + 2; f(n)") + "result = h")
    inner, outer = trace.reads[-1].definitions
    assert is_replayed(trace) and last_statement(trace).covers(inner.time)
    assert outer is [made for made in trace.definitions if made.name == "h"][-2]


def test_a_function_that_makes_a_node_is_never_replayed():
    trace = traced(called_often("def f(a):\n    tf.zeros(1)", "f(n)", "f(n)"))
    assert len(trace.nodes) == 9


def test_a_logger_is_replayed_whatever_its_text():
    calls = "\n".join(f"f('text {at}')" for at in range(20))
    assert is_replayed(traced(f"def f(a):\n{LOCAL_WORK}    print(a)\n{calls}\nf('other')  # last"))


def test_a_function_that_computes_names_keeps_its_constants():
    calls = "\n".join(f"result = f({at})" for at in range(40))
    assert outline(value_of(traced(f"def f(a):\n    return 'w%d' % a\n{calls}"), "result")) == {"w39"}


def test_a_host_call_tree_that_doubles_at_each_level_stays_small():
    levels = "".join(f"def f{at}(h):\n    return f{at + 1}(f{at + 1}(h))\n" for at in range(30))
    trace = traced(f"{levels}def f30(h):\n    print(h)\n    return h + 1\nf0(n)")
    assert len(trace.executions) < 20_000
    assert text_of(trace.host_effects[-1]) == "print(h)"


def test_the_trace_stays_in_order_of_time():
    definitions, call, last, _ = REPLAYED["global"]
    trace = traced(called_often(definitions, call, last))
    for times in [one.start for one in trace.executions], [one.time for one in trace.reads]:
        assert times == sorted(set(times))
    assert all(one.parent.covers(one.end) for one in trace.executions if one.parent.end)
