"""A feed that gets a name only for the run in the next statement. Its values can be the arguments of the step."""

from __future__ import annotations

import ast

from migrator.analyse.sources import File, per_node, walk
from migrator.analyse.trace import Execution, Run
from migrator.dataflow.facts import Facts
from migrator.dataflow.syntax import has_call

_LONGEST = 100  # characters of values; more read better in lines of their own


def feed_statement(run: Run, facts: Facts) -> ast.Assign | None:
    """The `feed = {...}` right above the run, if nothing else reads it, and nothing happens between the two."""
    file, statement = run.file, run.file.statement_of(run.node)
    if not isinstance(run.feed, ast.Name) or not _comes_first(run, statement):
        return None
    block = file.block_of(statement)
    match block[: block.index(statement)][-1:]:
        case [ast.Assign([ast.Name(run.feed.id) as target], ast.Dict(keys, values)) as above] if all(keys):
            pass
        case _:
            return None
    executions = facts.executions[above]
    made = [one for ran in executions for one in facts.between(facts.trace.definitions, ran) if one.node is target]
    if not made or any(read.node is not run.feed for one in made for read in facts.symbols.of(one).reads):
        return None
    if not all(node in facts.reads_at or node in facts.bound_at for node in _mentions(target.id, file)):
        return None  # Code that the analysis never reached may read it.
    is_brief = sum(len(ast.unparse(value)) for value in values) <= _LONGEST
    has_comment = any("#" in text for text in file.lines[above.lineno - 1 : above.end_lineno])
    is_plain = all(_is_host_work(ran, values, facts) for ran in executions)
    return above if is_brief and is_plain and not has_comment and all(key.kind == "input" for key in run.fed) else None


@per_node
def _mentions(name: str, file: File) -> list[ast.Name]:
    return [node for node in file.parents if type(node) is ast.Name and node.id == name]


def _comes_first(run: Run, statement: ast.stmt) -> bool:
    """Whether the statement evaluates the feed once, and before all that may have an effect."""
    is_whole = isinstance(statement, ast.Assign | ast.Expr | ast.Return) and statement.value is run.node
    return is_whole and not any(map(has_call, ast.iter_child_nodes(run.node)))


def _is_host_work(execution: Execution, values: list[ast.expr], facts: Facts) -> bool:
    """Whether the values hold nothing of TensorFlow's, which other changes would be about."""
    trace, parts = facts.trace, {part for value in values for part in walk(value)}
    uses = (
        use for use in facts.between(trace.uses, execution) if use.node in parts or use.frame is not execution.frame
    )
    return not any(uses) and not facts.between(trace.runs, execution) and parts.isdisjoint(trace.references)
