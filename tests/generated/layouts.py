"""Lays a graph and its runs out over functions, classes and containers."""

from __future__ import annotations

import re
from collections.abc import Callable

from tests.generated.files import lay_out, names_in, spell
from tests.generated.managed import managed_session
from tests.generated.model import Choices, Graph, block
from tests.generated.runs import RunMaker

_LAYOUTS = ("script", "main", "tuple", "dict", "namedtuple", "class", "class", "methods", "subclass", "owner")
_START_THREADS = ["coord = tf.train.Coordinator()", "threads = tf.train.start_queue_runners(sess=sess, coord=coord)"]
_STOP_THREADS = ["coord.request_stop()", "coord.join(threads)"]


class SessionLayout:
    def __init__(self, choose: Choices, graph: Graph, is_managed: bool) -> None:
        self.choose, self.graph, self.sections = choose, graph, graph.sections
        self.kind = choose.among([kind for kind in _LAYOUTS if kind != "owner" or not is_managed])
        self.opening = "plain" if self.kind == "owner" else choose.pick("with", "plain", "with", "interactive", "graph")
        self.start: list[str] = []
        self.stop: list[str] = []
        self.managed = managed_session(choose, graph) if is_managed else None
        if self.managed:
            self.parts = self.managed.parts
        else:
            self.open_session()
        self.start += graph.starts[:1]
        self.building = [line for section in self.sections.values() for line in section]
        opening = self.managed.opening if self.managed else []
        self.fetched = names_in([*opening, *self.start, *(line for part in self.parts for line in part)])

    def open_session(self) -> None:
        choose, is_default = self.choose, self.opening != "plain"
        runs = RunMaker(choose, self.graph, has_default_session=is_default).make()
        self.parts = runs.parts
        self.sections["train"] += [f"$saver = {runs.saver}"] * bool(runs.saver)
        self.start = ["sess.run(tf.global_variables_initializer())"]
        if choose.one_in(3):
            self.sections["train"].append("$init = tf.global_variables_initializer()")
            self.start = [choose.pick("sess.run($init)", "$init.run()" if is_default else "$init.run(session=sess)")]
        self.start += ["sess.run(tf.local_variables_initializer())"] * self.graph.has_locals
        if self.graph.has_queue_runners:
            self.start, self.stop = self.start + _START_THREADS, _STOP_THREADS

    def files(self) -> dict[str, str]:
        model, build, spelling = self.model()
        functions, body = self.driver(spelling)
        body = [*build, *body]
        if self.opening == "graph":
            body = block("with tf.Graph().as_default():", body)
        if self.kind == "main" or self.kind != "script" and self.choose.one_in(2):
            body = [*block("def main():", body), "", "", *block('if __name__ == "__main__":', ["main()"])]
        exported = "" if self.kind == "owner" or not model else "build_graph" if "build_graph" in build[0] else "Model"
        return lay_out(self.choose, self.graph, model, exported, [*functions, *body])

    def model(self) -> tuple[list[str], list[str], Callable[[str], str]]:
        """The definitions, the statements that build the graph, and how the session's code reaches a node."""
        lines, names = spell(self.building), ", ".join(self.fetched)
        if self.kind in ("script", "main"):
            return [], lines, str
        if self.kind == "tuple":
            return block("def build_graph():", [*lines, f"return {names}"]), [f"{names} = build_graph()"], str
        if self.kind == "dict":
            keywords = ", ".join(f"{name}={name}" for name in self.fetched)
            items = ", ".join(f'"{name}": {name}' for name in self.fetched)
            lines.append("return " + self.choose.pick(f"{{{items}}}", f"dict({keywords})"))
            return block("def build_graph():", lines), ["model = build_graph()"], 'model["{}"]'.format
        if self.kind == "namedtuple":
            head = ["import collections", "", f'Nodes = collections.namedtuple("Nodes", "{names}")', "", ""]
            function = block("def build_graph():", [*lines, f"return Nodes({names})"])
            return head + function, ["model = build_graph()"], "model.{}".format
        return self.classes(), ["model = Model()"], "model.{}".format

    def classes(self) -> list[str]:
        is_split = self.kind in ("methods", "subclass") or self.kind == "owner" and self.choose.one_in(2)
        sections = self.sections if is_split else {"": self.building}
        every = [name for section in sections.values() for name in names_in(section)]
        kept = {name for name in every if every.count(name) > 1 or name in self.fetched}
        kept = set(every) if self.choose.one_in(3) else kept

        def method(header: str, lines: list[str]) -> list[str]:
            return [*block(header, spell(lines, lambda name: f"self.{name}" if name in kept else name)), ""]

        first = [f"self._build_{name}()" for name in sections] if is_split else list(self.building)
        methods = {name: method(f"def _build_{name}(self):", lines) for name, lines in sections.items() if is_split}
        if self.kind == "owner":
            first += ["self.sess = tf.Session()", *map(_on_self, self.start)]
            for number, part in enumerate(self.phases()):
                methods[f"run{number}"] = method(f"def phase_{number}(self, xs, ys):", list(map(_on_self, part)))
        own = methods.pop("network") + methods.pop("loss") if self.kind == "subclass" else []
        body = [*method("def __init__(self):", first), *(line for lines in methods.values() for line in lines)]
        if own:
            return [*block("class Base(object):", body), "", *block("class Model(Base):", own)]
        return block("class Model(object):", body)

    def phases(self) -> list[list[str]]:
        return [*self.parts, self.stop] if self.stop else self.parts

    def driver(self, spelling: Callable[[str], str]) -> tuple[list[str], list[str]]:
        """Functions that take the session, and the statements that open and use it."""
        if self.kind == "owner":
            return [], [f"model.phase_{number}(xs, ys)" for number in range(len(self.phases()))]
        functions, body = [], spell(self.start, spelling)
        for number, part in enumerate(self.parts):
            if self.choose.one_in(3):
                passed = names_in(part) if spelling is str else ["model"]
                call = f"phase_{number}({', '.join(['sess', *passed])})"
                functions += [*block(f"def {call}:", spell(part, spelling)), "", ""]
                body.append(call)
            else:
                body += spell(part, spelling)
        body += self.stop
        if self.managed:
            *before, header = spell(self.managed.opening, spelling)
            return functions, [*before, *block(header, body)]
        if self.opening in ("with", "graph"):
            return functions, block("with tf.Session() as sess:", body)
        opened = "tf.Session()" if self.opening == "plain" else "tf.InteractiveSession()"
        return functions, [f"sess = {opened}", *body, "sess.close()"]


def _on_self(line: str) -> str:
    return re.sub(r"\b(sess|coord|threads)\b(?!=)", r"self.\1", line)
