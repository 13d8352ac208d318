"""The Hypothesis strategy: lays a graph and its runs out over functions, classes, containers and files."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from tests.generated.graphs import CLASSES, FEATURES, GraphMaker
from tests.generated.model import Choices, indent
from tests.generated.runs import RunMaker

_NODE = re.compile(r"\$(\w+)")
_IMPORTS = ["import numpy as np", "import tensorflow as tf"]
_DATA = [
    "np.random.seed(0)",
    f"xs = np.random.randn(8, {FEATURES}).astype(np.float32)",
    f"ys = np.eye({CLASSES})[np.random.randint({CLASSES}, size=8)]",
]
_LAYOUTS = ("script", "main", "tuple", "dict", "namedtuple", "class", "class", "methods", "subclass", "owner")


@dataclass(frozen=True)
class Program:
    """`files` maps paths to text, and holds main.py."""

    files: dict[str, str]
    has_dropout: bool = False

    def runs_eagerly(self, number: int) -> bool:
        """Every fourth program runs with tf.function off. Not with dropout: an unused draw would shift later ones."""
        return number % 4 == 3 and not self.has_dropout

    def __repr__(self) -> str:
        return "".join(f"\n# {path}\n{text}" for path, text in self.files.items())


def _names(lines: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(_NODE.findall("\n".join(lines))))


def _spell(lines: Iterable[str], spelling: Callable[[str], str] = str) -> list[str]:
    return [_NODE.sub(lambda found: spelling(found[1]), line) for line in lines]


def _block(header: str, body: Iterable[str]) -> list[str]:
    return [header, *indent(body)]


def _file(*blocks: Iterable[str]) -> str:
    return "\n\n\n".join(filter(None, ("\n".join(block).strip("\n") for block in blocks))) + "\n"


class _Layout:
    def __init__(self, choose: Choices) -> None:
        self.choose, self.kind = choose, choose.among(_LAYOUTS)
        self.graph = GraphMaker(choose).make()
        self.opening = "plain" if self.kind == "owner" else choose.pick("with", "plain", "with", "interactive", "graph")
        is_default = self.opening != "plain"
        runs = RunMaker(choose, self.graph, has_default_session=is_default).make()
        self.parts, self.sections = runs.parts, self.graph.sections
        self.sections["train"] += [f"$saver = {runs.saver}"] * bool(runs.saver)
        self.start = ["sess.run(tf.global_variables_initializer())"]
        if choose.one_in(3):
            self.sections["train"].append("$init = tf.global_variables_initializer()")
            self.start = [choose.pick("sess.run($init)", "$init.run()" if is_default else "$init.run(session=sess)")]
        self.building = [line for section in self.sections.values() for line in section]
        self.fetched = _names([*self.start, *(line for part in self.parts for line in part)])

    def program(self) -> Program:
        choose = self.choose
        model, build, spelling = self.model()
        functions, body = self.driver(spelling)
        body = [*build, *body]
        if self.opening == "graph":
            body = _block("with tf.Graph().as_default():", body)
        if self.kind == "main" or self.kind != "script" and choose.one_in(2):
            body = [*_block("def main():", body), "", "", *_block('if __name__ == "__main__":', ["main()"])]
        helpers = ["\n\n\n".join(self.graph.helpers.values())]
        imports, prefix, files = list(_IMPORTS), "", {}
        if self.graph.helpers and choose.one_in(2):
            files["layers.py"] = _file(_IMPORTS, helpers)
            used = sorted(set(re.findall(r"@(\w+)", "\n".join(self.building))))
            line = choose.pick("import layers", "from layers import *", f"from layers import {', '.join(used)}")
            imports, helpers, prefix = [*imports, line], [], "layers." * (line == "import layers")
        settings = ["LEARNING_RATE = 0.05"] * any("LEARNING_RATE" in line for line in self.building)
        if model and self.kind != "owner" and choose.one_in(2):
            files["network.py"] = _file(imports, settings, helpers, model)
            imports = [*_IMPORTS, f"from network import {'build_graph' if 'build_graph' in build[0] else 'Model'}"]
            settings, helpers, model = [], [], []
        files["main.py"] = _file(imports, settings + _DATA, helpers, model, functions, body)
        return Program({path: text.replace("@", prefix) for path, text in files.items()}, self.graph.has_dropout)

    def model(self) -> tuple[list[str], list[str], Callable[[str], str]]:
        """The definitions, the statements that build the graph, and how the session's code reaches a node."""
        lines, names = _spell(self.building), ", ".join(self.fetched)
        if self.kind in ("script", "main"):
            return [], lines, str
        if self.kind == "tuple":
            return _block("def build_graph():", [*lines, f"return {names}"]), [f"{names} = build_graph()"], str
        if self.kind == "dict":
            keywords = ", ".join(f"{name}={name}" for name in self.fetched)
            items = ", ".join(f'"{name}": {name}' for name in self.fetched)
            lines.append("return " + self.choose.pick(f"{{{items}}}", f"dict({keywords})"))
            return _block("def build_graph():", lines), ["model = build_graph()"], 'model["{}"]'.format
        if self.kind == "namedtuple":
            head = ["import collections", "", f'Nodes = collections.namedtuple("Nodes", "{names}")', "", ""]
            function = _block("def build_graph():", [*lines, f"return Nodes({names})"])
            return head + function, ["model = build_graph()"], "model.{}".format
        return self.classes(), ["model = Model()"], "model.{}".format

    def classes(self) -> list[str]:
        is_split = self.kind in ("methods", "subclass") or self.kind == "owner" and self.choose.one_in(2)
        sections = self.sections if is_split else {"": self.building}
        every = [name for section in sections.values() for name in _names(section)]
        kept = {name for name in every if every.count(name) > 1 or name in self.fetched}
        kept = set(every) if self.choose.one_in(3) else kept

        def method(header: str, lines: list[str]) -> list[str]:
            return [*_block(header, _spell(lines, lambda name: f"self.{name}" if name in kept else name)), ""]

        first = [f"self._build_{name}()" for name in sections] if is_split else list(self.building)
        methods = {name: method(f"def _build_{name}(self):", lines) for name, lines in sections.items() if is_split}
        if self.kind == "owner":
            first += ["self.sess = tf.Session()", *map(_on_self, self.start)]
            for number, part in enumerate(self.parts):
                methods[f"run{number}"] = method(f"def phase_{number}(self, xs, ys):", list(map(_on_self, part)))
        own = methods.pop("network") + methods.pop("loss") if self.kind == "subclass" else []
        body = [*method("def __init__(self):", first), *(line for lines in methods.values() for line in lines)]
        if own:
            return [*_block("class Base(object):", body), "", *_block("class Model(Base):", own)]
        return _block("class Model(object):", body)

    def driver(self, spelling: Callable[[str], str]) -> tuple[list[str], list[str]]:
        """Functions that take the session, and the statements that open and use it."""
        if self.kind == "owner":
            return [], [f"model.phase_{number}(xs, ys)" for number in range(len(self.parts))]
        functions, body = [], _spell(self.start, spelling)
        for number, part in enumerate(self.parts):
            if self.choose.one_in(3):
                passed = _names(part) if spelling is str else ["model"]
                call = f"phase_{number}({', '.join(['sess', *passed])})"
                functions += [*_block(f"def {call}:", _spell(part, spelling)), "", ""]
                body.append(call)
            else:
                body += _spell(part, spelling)
        if self.opening in ("with", "graph"):
            return functions, _block("with tf.Session() as sess:", body)
        opened = "tf.Session()" if self.opening == "plain" else "tf.InteractiveSession()"
        return functions, [f"sess = {opened}", *body, "sess.close()"]


def _on_self(line: str) -> str:
    return re.sub(r"\bsess\b", "self.sess", line)


@st.composite
def programs(draw: st.DrawFn) -> Program:
    return _Layout(Choices(draw)).program()


def batch(count: int, number: int) -> Iterator[Program]:
    """`count` different programs, the same for one seed and one version of Hypothesis."""
    found: set[str] = set()
    drawn: list[Program] = []

    @settings(
        max_examples=20, phases=[Phase.generate], database=None, deadline=None, suppress_health_check=list(HealthCheck)
    )
    @given(programs())
    def collect(program: Program) -> None:
        drawn.append(program)

    # Hypothesis follows an example with near copies of it, so short runs from many seeds give more variety.
    attempt = 0
    while len(found) < count:
        drawn.clear()
        seed(f"{number}-{attempt}")(collect)()
        for program in drawn[3::4]:
            if len(found) < count and repr(program) not in found:
                found.add(repr(program))
                yield program
        attempt += 1
