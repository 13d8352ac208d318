"""Analyses a script that is given as text, and asks the trace about it."""

import textwrap

from migrator.analyse.programs import analyse
from migrator.analyse.sources import Sources
from migrator.analyse.values import Const, Host, Instance, Node, options

HEAD = "import numpy as np; import tensorflow as tf; n = int(input())\n"


def traced(source, **modules):
    """The script has `np`, `tf` and an unknown number `n`."""
    texts = {f"{name}.py": textwrap.dedent(text) for name, text in modules.items()}
    sources = Sources({"main.py": HEAD + textwrap.dedent(source), **texts})
    return analyse(sources, [sources.files["main.py"]])


def value_of(trace, name):
    """What the name was last bound to."""
    return next(made.value for made in reversed(trace.definitions) if made.name == name)


def outline(value):
    """The alternatives: a constant as itself, "?" if unknown, a node as its op, and an instance as its class."""

    def word(option):
        if isinstance(option, Const):
            return option.value
        if isinstance(option, Instance):
            return option.cls.node.name
        return "?" if isinstance(option, Host) else option.op if isinstance(option, Node) else type(option).__name__

    return {word(option) for option in options(value)}


def result(source, **modules):
    """The outline of `result`."""
    return outline(value_of(traced(source, **modules), "result"))


def text_of(item):
    """The line of an event or an execution."""
    return item.file.text.splitlines()[item.node.lineno - 1].strip()


def executions_of(trace, line):
    return [
        execution for execution in trace.executions if hasattr(execution.node, "lineno") and text_of(execution) == line
    ]


def during(execution, events):
    return [event for event in events if execution.covers(event.time)]
