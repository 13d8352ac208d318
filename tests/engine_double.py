"""A stand-in for the engine, so that reading, writing and the command line are tested by themselves."""

import re
import sys
import types
from pathlib import Path

from click.testing import CliRunner

from migrator.cli import main
from migrator.driver import grouping
from migrator.findings import Finding
from migrator.passes.conversion import Conversion, Program

OLD = "import tensorflow as tf\nx = tf.log(2.0)\n"
NEW = "import tensorflow as tf\nx = tf.math.log(2.0)\n"


def install(monkeypatch):
    """`tf.log` is renamed, `tf.estimator` is refused, and `needs(a)` puts `a` into the support module."""
    monkeypatch.setattr(grouping, "convert", _convert)
    monkeypatch.setattr(grouping, "independent_parts", _parts)
    monkeypatch.setitem(sys.modules, "migrator.write.bundle", types.SimpleNamespace(bundle=_bundle, available=set))


def _files(entry, sources):
    return [entry, *(f"{name}.py" for name in re.findall(r"^import (?!tensorflow)(\w+)", sources[entry], re.M))]


def _parts(sources, unreadable=()):
    parts = {}
    for path in sources:
        parts.setdefault(path.rpartition("/")[0], []).append(path)
    return list(parts.values())


def _convert(sources, options):
    support_module, unreadable = options.support_module, options.unreadable
    result = Conversion()
    for entry, text in sources.items():
        if "explode" in text:
            raise KeyError("boom")
        files = _files(entry, sources)
        if "tensorflow" not in text or any(entry in _files(other, sources)[1:] for other in sources):
            continue
        program = Program(entry, files, "migrated")
        result.programs.append(program)
        if "tf.estimator" in text or set(files) & set(unreadable):
            program.status, program.blocker = "refused", Finding(entry, 2, 1, "TM204", "no counterpart")
            result.findings.append(program.blocker)
            continue
        for path in files:
            new = sources[path].replace("tf.log(", "tf.math.log(").replace("needs(", f"{support_module}.use(")
            if new != sources[path]:
                result.changed[path] = new
            if names := re.findall(r"needs\((\w+)\)", sources[path]):
                result.support.setdefault(path.rpartition("/")[0], set()).update(names)
    return result


def _bundle(names, mentioned=None):
    imports = "".join(f"import {name}_library\n" for name in sorted(names))
    return f'"""Support."""\n\n{imports}' + "".join(
        f"\n\n# About {n}.\ndef {n}():\n    return 1\n" for n in sorted(names)
    )


def make_tree(root, files):
    for path, content in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def read_tree(root: Path, history=False):
    files = (path for path in root.rglob("*") if path.is_file() and (history or ".tf2-migrate" not in path.parts))
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in files}


def command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
