"""The passes that carry out a plan, in order."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass

from migrator.analyse.sources import File
from migrator.analyse.trace import Problem, Refusal
from migrator.findings import Code
from migrator.plan.data.changes import AddParameters, DefineModel, Insert, MakeModule
from migrator.plan.data.models import moved_by
from migrator.plan.data.plan import Plan
from migrator.rewrite.passes.api_names import ApiNames
from migrator.rewrite.passes.builders import MarkBuilders
from migrator.rewrite.passes.checkpoints import Checkpoints
from migrator.rewrite.passes.effects import OrderOfEffects
from migrator.rewrite.passes.gathering import Gathering
from migrator.rewrite.passes.hoisting import Hoisting
from migrator.rewrite.passes.imports import Imports
from migrator.rewrite.passes.layout import Layout
from migrator.rewrite.passes.models import ModelsAndSteps
from migrator.rewrite.passes.runs import SessionsAndRuns
from migrator.rewrite.passes.tidying import Tidying
from migrator.rewrite.passes.variables import VariablesAndScopes
from migrator.rewrite.trees import Trees, with_ancestors

PASSES = (
    ModelsAndSteps,  # First, so that the others find the moved code in its new place, and its imports go to that file.
    SessionsAndRuns,  # Next, since its calls copy expressions from other statements, which the rest must then change.
    VariablesAndScopes,
    OrderOfEffects,  # Its guards go around what the one before wraps.
    Checkpoints,
    ApiNames,  # Its conversions of arguments go around all else.
)

# These do not look into the blocks of their statement.
_BESIDE = (Insert, DefineModel, MakeModule, AddParameters)

CustomPass = Callable[[Plan, Trees], None]


@dataclass(frozen=True)
class Rewritten:
    text: str
    support_names: set[str]


def rewrite(
    plan: Plan, support_module: str, star_names: Mapping[File, Set[str]], custom: Mapping[str, Sequence[CustomPass]]
) -> dict[File, Rewritten]:
    """The files that change. `custom` holds the passes to run after each built-in one, by its name."""
    trees = _load(plan, everything=bool(custom))
    if plan.builders:
        MarkBuilders(plan, trees).run()
    for built_in in PASSES:
        built_in(plan, trees).run()
        for run in custom.get(built_in.concern.value, ()):
            run(plan, trees)
    Tidying(plan, trees).run()
    Gathering(plan, trees).run()
    Hoisting(plan, trees).run()
    imports = Imports(plan, trees, support_module, star_names)
    imports.run()
    Layout(plan, trees).run()
    texts = {file: trees.text(file) for file in trees.modules}
    return {file: Rewritten(text, imports.support_names[file]) for file, text in texts.items() if text != file.text}


def _load(plan: Plan, everything: bool) -> Trees:
    """libcst is slow, so it gets only the files that change, and of those only the lines that matter."""
    moved = moved_by(plan.models)
    nodes = {change.node for change in plan.all_changes()}.union(moved, (one.node for one in plan.models))
    nodes.update(plan.builders.statements() if plan.builders else ())
    whole = {one.node for one in plan.all_changes() if not isinstance(one, _BESIDE)}.union(moved)
    touched, trees = with_ancestors(nodes, plan.files), Trees()
    for file in plan.files:
        if file.tree in touched or everything:
            trees.load(file, touched & file.parents.keys(), None if everything else whole)
    # A change that was passed over would leave code that computes otherwise.
    for node in nodes - trees.pristine.keys():
        if (home := plan.file_of(node)) and not _is_made_up(node, home):
            message = "a change here cannot be made, so the file is unchanged; please report this"
            raise Refusal(Problem(home, node, Code.CHECK, message))
    return trees


def _is_made_up(node: ast.AST, file: File) -> bool:
    return isinstance(node, ast.Name) and node not in ast.iter_child_nodes(file.parents[node])
