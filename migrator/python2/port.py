"""The pass itself. It loads the rest of the package only when a file shows a sign of Python 2."""

from __future__ import annotations

from migrator.passes.workspace import Workspace
from migrator.python2.tables import SUSPECT
from migrator.python2.text import OnlyRenamed
from migrator.workers import for_each_file


def port_to_python3(workspace: Workspace) -> None:
    options = workspace.options
    admitted = ((path, new) for path, new in options.old_syntax.items() if not isinstance(new, OnlyRenamed))
    old_syntax = {path: new for path, new in admitted if path in workspace.sources}
    suspects = [path for path, text in workspace.sources.items() if SUSPECT.search(text)]
    if not suspects and not old_syntax:
        return
    from migrator.python2.habits import habits_in
    from migrator.python2.scopes import Scopes

    sources = workspace.names().sources

    def has_habits(path: str) -> bool:
        return bool(habits_in(Scopes(sources.files[path]), sources))

    if not old_syntax and not any(for_each_file(has_habits, suspects, workspace.sources, options.workers).values()):
        return
    from migrator.python2.meaning import with_new_meaning

    for path, ported in with_new_meaning(sources, suspects, old_syntax, options.headers).items():
        workspace.rebase(path, ported.new.text, ported.new.origins)
        workspace.outcome.findings += ported.warnings
