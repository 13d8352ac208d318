"""The project's files as syntax trees, and how an import finds one."""

from __future__ import annotations

import ast
import copy
import posixpath
import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property, lru_cache

from migrator.analyse.chosen_modules import candidates, computed_imports

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
SCOPE_NODES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
EXITS = (ast.Return, ast.Raise, ast.Break, ast.Continue)
BLOCK_FIELDS = ("body", "orelse", "finalbody")
per_node = lru_cache(maxsize=4096)  # for a fact about a piece of syntax, which the analysis meets again and again

_IMPORT_LINE = re.compile(  # A search is several times as fast if each alternative starts with a letter.
    r"(?:from(?<=\bfrom)\b[\w. \t]+?(?:\\\n\s*)?\bimport|import(?<=\bimport))\b[ \t]*(?:\([^)]*\)|(?:.*\\\n)*.*)"
)
_RELATIVE_IMPORT = re.compile(r"\bfrom[\s\\]*\.")
_FIRST_WORD = re.compile(r"(?<!\.)(?<!\bas )\b\w+")
_CHILDLESS_FIELDS = frozenset(["ctx", "op", "ops", "id", "attr", "arg", "kind", "type_comment"])


class _ChildFields(dict[type, tuple[str, ...]]):
    """For each class of node, the fields that may hold other nodes. Contexts and operators do not count."""

    def __missing__(self, kind: type[ast.AST]) -> tuple[str, ...]:
        fields = () if kind is ast.Constant else kind._fields
        self[kind] = tuple(field for field in fields if field not in _CHILDLESS_FIELDS)
        return self[kind]


_CHILD_FIELDS = _ChildFields()


def parents_under(root: ast.AST) -> dict[ast.AST, ast.AST]:
    """Each node below `root` with its parent, in the order of `ast.walk`, which takes several times as long."""
    parents: dict[ast.AST, ast.AST] = {}
    nodes = [root]
    for node in nodes:
        for field in _CHILD_FIELDS[type(node)]:
            value = getattr(node, field, None)
            if type(value) is list:
                for child in value:
                    if isinstance(child, ast.AST):
                        parents[child] = node
                        nodes.append(child)
            elif isinstance(value, ast.AST):
                parents[value] = node
                nodes.append(value)
    return parents


def walk(root: ast.AST) -> list[ast.AST]:
    """A faster `ast.walk`, without contexts and operators."""
    return [root, *parents_under(root)]


class File:
    def __init__(self, path: str, text: str) -> None:
        self.path, self.text = path, text
        self.folder = posixpath.dirname(path)

    @cached_property
    def tree(self) -> ast.Module:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Old code is full of invalid escape sequences.
            return ast.parse(self.text)

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        """Each node's parent. Its keys are all the nodes of the file, parents before children."""
        return parents_under(self.tree)

    @cached_property
    def imports(self) -> list[ast.Import | ast.ImportFrom]:
        return [s for s in statements_in(self.tree.body) if isinstance(s, ast.Import | ast.ImportFrom)]

    @cached_property
    def has_main_guard(self) -> bool:
        return any(isinstance(s, ast.If) and "__name__" in names_in(s.test) for s in self.tree.body)

    @property
    def loads_meta_graph(self) -> bool:
        return "import_meta_graph" in self.text

    @cached_property
    def identifiers(self) -> set[str]:
        """Every plain name that the file binds or reads."""
        found = set()
        for node in self.parents:
            if type(node) is ast.Name:
                found.add(node.id)
            elif type(node) is ast.arg:
                found.add(node.arg)
            elif type(node) is ast.FunctionDef or type(node) is ast.ClassDef or type(node) is ast.AsyncFunctionDef:
                found.add(node.name)
            elif type(node) is ast.alias:
                found.add((node.asname or node.name).split(".")[0])
        return found

    @cached_property
    def assigned(self) -> set[str]:
        """The plain names that it assigns to, in any scope."""
        return {node.id for node in self.parents if type(node) is ast.Name and type(node.ctx) is not ast.Load}

    @cached_property
    def loads(self) -> dict[str, list[ast.Name]]:
        """Where the file reads each plain name."""
        found: dict[str, list[ast.Name]] = {}
        for node in self.parents:
            if type(node) is ast.Name and type(node.ctx) is ast.Load:
                found.setdefault(node.id, []).append(node)
        return found

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            node = self.parents[node]
            yield node

    def statement_of(self, node: ast.AST) -> ast.stmt:
        while not isinstance(node, ast.stmt):
            node = self.parents[node]
        return node

    def scope_of(self, node: ast.AST) -> ast.AST:
        return next((outer for outer in self.ancestors(node) if isinstance(outer, SCOPE_NODES)), self.tree)

    def block_of(self, statement: ast.stmt) -> list[ast.stmt]:
        return next(block for block in blocks_in(self.parents[statement]) if statement in block)

    def contains(self, outer: ast.AST, inner: ast.AST) -> bool:
        parents = self.parents
        while inner is not outer and inner in parents:
            inner = parents[inner]
        return inner is outer


def blocks_in(node: ast.AST) -> Iterator[list[ast.stmt]]:
    for field in BLOCK_FIELDS:
        block = getattr(node, field, None)
        if isinstance(block, list) and block:
            yield block


def inner_blocks(statement: ast.AST) -> Iterator[list[ast.stmt]]:
    """The blocks of a compound statement, those of its handlers and cases included."""
    yield from blocks_in(statement)
    for part in (*getattr(statement, "handlers", ()), *getattr(statement, "cases", ())):
        yield part.body


def statements_in(block: Iterable[ast.stmt], enter_scopes: bool = True) -> Iterator[ast.stmt]:
    for statement in block:
        yield statement
        is_compound = hasattr(statement, "body") or isinstance(statement, ast.Match)
        if is_compound and (enter_scopes or not isinstance(statement, SCOPE_NODES)):
            for inner in inner_blocks(statement):
                yield from statements_in(inner, enter_scopes)


@per_node
def ways_of(statement: ast.If, file: File) -> tuple[list[ast.stmt], list[ast.stmt]]:
    """What runs if the test holds, and if not. After an early exit, the rest of the block is the `else`."""
    if statement.orelse or not any(isinstance(one, EXITS) for one in statements_in(statement.body, False)):
        return statement.body, statement.orelse
    inner: ast.AST = statement
    while isinstance(inner, ast.If | ast.With):
        block = file.block_of(inner)
        if rest := block[block.index(inner) + 1 :]:
            return statement.body, rest
        inner = file.parents[inner]
    return statement.body, []


def names_in(node: ast.AST) -> set[str]:
    return {part.id for part in walk(node) if isinstance(part, ast.Name)}


@per_node
def names_set_in(root: ast.AST) -> set[str]:
    return {node.id for node in walk(root) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}


@per_node
def attributes_set_in(root: ast.AST) -> set[str]:
    return {node.attr for node in walk(root) if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)}


def has_jump(statement: ast.stmt) -> bool:
    return any(isinstance(one, ast.Break | ast.Continue | ast.Return) for one in statements_in([statement], False))


def dotted_parts(node: ast.AST) -> list[str]:
    """`a.b.c` as its three names, or nothing for any other kind of expression."""
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return [node.id, *reversed(parts)] if isinstance(node, ast.Name) else []


def is_tested(node: ast.AST, file: File) -> bool:
    """Whether the expression's truth, or whether it is None, decides something."""
    parent = file.parents.get(node)
    is_negated = isinstance(parent, ast.UnaryOp) and isinstance(parent.op, ast.Not)
    is_compared = isinstance(parent, ast.Compare) and getattr(parent.comparators[0], "value", 0) is None
    return is_negated or is_compared or isinstance(parent, ast.BoolOp) or getattr(parent, "test", None) is node


def argument(call: ast.Call, position: int, *keywords: str) -> ast.expr | None:
    if 0 <= position < len(call.args) and not any(isinstance(a, ast.Starred) for a in call.args[: position + 1]):
        return call.args[position]
    return next((given.value for given in call.keywords if given.arg in keywords), None)


def _on_edited_path(stems: set[str], *files: File) -> str | None:
    """A `sys.path` edit names the folder in some way; take the one that it mentions, or the only one."""
    if not any("sys.path" in file.text for file in files):
        return None
    edits = [line for file in files for line in file.text.splitlines() if "path" in line]
    for stem in sorted(stems):
        folder = posixpath.basename(posixpath.dirname(stem))
        if any(folder in line for line in edits):
            return stem
    return min(stems) if len(stems) == 1 else None


@lru_cache(maxsize=4096)
def _places_for(name: str, *folders: str) -> list[str]:
    """In these folders, and in those above the last."""
    roots = list(folders)
    while roots[-1]:
        roots.append(posixpath.dirname(roots[-1]))
    return [posixpath.join(root, name) for root in roots]


@per_node
def _modules_passed(file: File) -> set[tuple[str, int]]:
    """The names that its imports may load, with the packages on the way."""
    named = ((name.split("."), level) for statement in file.imports for name, level in _modules_named(statement))
    return {(".".join(parts[: end + 1]), level) for parts, level in named for end in range(len(parts))}


def _modules_named(statement: ast.Import | ast.ImportFrom) -> list[tuple[str, int]]:
    """The dotted names that may be modules, each with its number of leading dots."""
    if isinstance(statement, ast.Import):
        return [(alias.name, 0) for alias in statement.names]
    module = statement.module or ""
    members = [f"{module}.{alias.name}".lstrip(".") for alias in statement.names]
    return [(name, statement.level) for name in (module, *members)]


def _may_use(node: ast.AST, name: str) -> bool:
    match node:
        case ast.Name(word) | ast.Attribute(attr=word) | ast.alias(word, str()):
            return word == name
        case ast.Constant(str(text)):
            return text.endswith(name)
    return False


class Sources:
    def __init__(self, texts: Mapping[str, str], withheld: Collection[str] = ()) -> None:
        self.files = {path: File(path, text) for path, text in texts.items()}
        self.withheld = set(withheld)
        self._paths = self.files.keys() | self.withheld
        self._folders = {""}
        self._mentions: dict[str, bool] = {}
        self._unused: dict[str, bool] = {}
        self._chosen: dict[File, set[str]] = {}
        self._homes: dict[str, str | None] = {}
        self._by_ending: dict[str, set[str]] = {}
        for path in self._paths:
            parts = path.removesuffix(".py").split("/")
            for end in range(1, len(parts) + 1):
                self._by_ending.setdefault(parts[end - 1], set()).add("/".join(parts[:end]))
                if end < len(parts):
                    self._folders.add("/".join(parts[:end]))

    def with_text(self, path: str, text: str) -> Sources:
        changed = copy.copy(self)
        changed.files = {**self.files, path: File(path, text)}
        changed._mentions, changed._unused = {}, {}
        return changed

    def mention(self, word: str) -> bool:
        if word not in self._mentions:
            self._mentions[word] = any(word in file.text for file in self.files.values())
        return self._mentions[word]

    @property
    def use_freezing_tool(self) -> bool:
        """Whether a script imports `freeze_graph`, which needs the graphs that the programs write."""
        return self.mention("tools import freeze_graph")

    def never_use(self, name: str) -> bool:
        """Whether no code reads this name or an attribute of this name, or holds it in a string."""
        if name not in self._unused:
            nodes = (node for file in self.files.values() if name in file.text for node in file.parents)
            self._unused[name] = not any(_may_use(node, name) for node in nodes)
        return self._unused[name]

    def path_of(self, stem: str) -> str | None:
        """The file that holds the module `stem`, a path without its suffix."""
        if stem not in self._homes:
            candidates = (posixpath.join(stem, "__init__.py"), f"{stem}.py")
            self._homes[stem] = next((path for path in candidates if path in self._paths), None)
        return self._homes[stem]

    def namesakes(self, name: str) -> list[str]:
        """The stems of the modules and packages that have this name, in any folder."""
        return [stem for stem in self._by_ending.get(name, ()) if self.path_of(stem)]

    def exists(self, stem: str) -> bool:
        return stem in self._folders or self.path_of(stem) is not None

    def locate(self, name: str, importer: File, entry: File, inner: str = "") -> str | None:
        """The stem of the top-level module `name`, or None if it is not part of the project.

        Of several namesakes, the first that holds the module `inner` is meant.
        """
        stems = self._by_ending.get(name)
        if not stems or name == "tensorflow":
            return None
        nearby = [stem for stem in _places_for(name, entry.folder, importer.folder) if stem in stems]
        nearby = [stem for stem in nearby if self.path_of(stem) != importer.path or self._is_top_package(stem)]
        nearby = [stem for stem in nearby if inner and self.exists(f"{stem}/{inner}")] or nearby
        if nearby:
            return next((stem for stem in nearby if self.path_of(stem)), nearby[0])
        return _on_edited_path(stems, importer, entry, *self._path_setters(entry))

    def _path_setters(self, entry: File) -> list[File]:
        """The modules beside a script that it imports to have `sys.path` edited, such as `_init_paths`."""
        names = (name for statement in entry.imports for name, level in _modules_named(statement) if not level)
        beside = (self.files.get(posixpath.join(entry.folder, f"{name}.py")) for name in names)
        return [file for file in beside if file and "sys.path" in file.text]

    def _is_top_package(self, stem: str) -> bool:
        """Such a package may import from itself by its name. Any other module that does so means a library."""
        around = posixpath.dirname(stem)
        return f"{stem}/__init__.py" in self._paths and not (around and f"{around}/__init__.py" in self._paths)

    def stem_of(self, module: str, level: int, importer: File, entry: File) -> str | None:
        """The stem that an import statement names."""
        parts = module.split(".") if module else []
        if level:
            base = importer.folder
            for _ in range(level - 1):
                base = posixpath.dirname(base)
        elif (top := self.locate(parts.pop(0), importer, entry, "/".join(parts))) is None:
            return None
        else:
            base = top
        stem = posixpath.join(base, *parts)
        return stem if self.exists(stem) else None

    def imported_by(self, file: File, entry: File) -> set[str]:
        found = set()
        for name, level in _modules_passed(file):
            if level or name.partition(".")[0] in self._by_ending:
                stem = self.stem_of(name, level, file, entry)
                if stem is not None and (path := self.path_of(stem)):
                    found.add(path)
        return (found | self.chosen_by(file)) - {file.path}

    def chosen_by(self, file: File) -> set[str]:
        """The files that `file` may import by a computed name."""
        if file not in self._chosen:
            calls = computed_imports(file)
            self._chosen[file] = {path for call in calls for path in candidates(call, file, self.files)}
        return self._chosen[file]

    def maybe_imported_by(self, file: File) -> set[str]:
        """At least the files that `file` imports, under any entry point. It reads words, and seldom parses."""
        stems: set[str] = set()
        for line in _IMPORT_LINE.findall(file.text):
            found = self._first_stems(line, file)
            for word in re.findall(r"\w+", line) if found else ():
                found |= self._by_ending.get(word, set()) & {posixpath.join(stem, word) for stem in found}
            stems |= found
        return {path for stem in stems if (path := self.path_of(stem))} | self.chosen_by(file)

    def _first_stems(self, line: str, file: File) -> set[str]:
        """Where the dotted names of an import line may start."""
        stems: set[str] = set()
        if _RELATIVE_IMPORT.search(line):
            folders = file.folder.split("/")
            stems |= {"/".join(folders[:end]) for end in range(len(folders) + 1)}
        is_one_from = line.startswith("from") and ";" not in line
        for word in set(re.findall(r"\w+", line)[1:2] if is_one_from else _FIRST_WORD.findall(line)) - {"tensorflow"}:
            namesakes, beside = self._by_ending.get(word, set()), posixpath.join(file.folder, word)
            stems |= {beside} if beside in namesakes else namesakes
        return stems

    def program_of(self, entry: File) -> list[str]:
        """The entry point and all that it imports, withheld files included."""
        paths = [entry.path]
        for path in paths:
            if path in self.files:
                paths += sorted(self.imported_by(self.files[path], entry).difference(paths))
        return paths
