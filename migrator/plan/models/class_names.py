"""Names for a new class, best first. Where a file has several, each is named after what sets it apart."""

from __future__ import annotations

import ast
import itertools
import re
from collections import Counter
from collections.abc import Iterator

from migrator.analyse.trace import Frame
from migrator.analyse.values import Instance, Node, Special
from migrator.dataflow.stages import Dataflow

_FILLER = re.compile(r"main|build|create|make|get|run|test|init|model|graph|my|tf|op|ph|placeholder|inputs?|.?\d*")
_TASKS = {"Classifier": r"cross_entropy|log_loss", "Regressor": r"square|l2_loss"}
_TRAINING = ("minimize", "apply_gradients")


def class_names(frame: Frame, graph: Special, flow: Dataflow) -> Iterator[str]:
    models = (flow.deps.model[execution] for unit in flow.held for execution in unit.executions)
    scripts = {(model[0].frame, model[1]) for model in models if not isinstance(model, Instance)}
    others = [
        (other, its_graph)
        for other, its_graph in scripts
        if other and other.file is frame.file and (other.node, its_graph.site) != (frame.node, graph.site)
    ]
    nodes = _nodes_of(frame, graph)
    trains = _trains(nodes)
    if not others:
        yield from ["Model", "Trainer"] if trains else ["Model"]
    if all(other.node is not frame.node for other, _ in others):
        yield from _named(_words(getattr(frame.node, "name", "")))
    rivals = list(filter(_trains, (_nodes_of(*other) for other in others)))
    if trains and _task(nodes) not in map(_task, rivals):
        yield from filter(None, [_task(nodes) if rivals else "Trainer"])
    foreign = {word for other in others for word in _vocabulary(*other, flow)}
    own = Counter(word for word in _vocabulary(frame, graph, flow) if word not in foreign)
    yield from (name for word, _ in own.most_common(1 if others else 0) for name in _named([word]))
    yield from _named(_words(frame.file.path.removesuffix(".py").rpartition("/")[2])[:2]) if not others else ()
    yield from ["Model", "Trainer", "Network"] if trains else ["Model", "Network"]
    yield from (f"Model{number}" for number in itertools.count(2))


def instance_name(class_name: str) -> str:
    """`save_model`, of `SaveModel`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z]|\d+[A-Z])", "_", class_name).lower()


def _nodes_of(frame: Frame, graph: Special) -> list[Node]:
    return [node for node in graph.nodes if any(outer.frame is frame for outer in node.execution.chain())]


def _trains(nodes: list[Node]) -> bool:
    return any(node.op in _TRAINING for node in nodes)


def _task(nodes: list[Node]) -> str:
    return next((task for task, ops in _TASKS.items() if any(re.search(ops, node.op) for node in nodes)), "")


def _vocabulary(frame: Frame, graph: Special, flow: Dataflow) -> list[str]:
    """The words in the author's names for the graph's tensors, those of its inputs first."""
    nodes = sorted(_nodes_of(frame, graph), key=lambda node: node.kind != "input")
    names = (made for node in nodes for made in flow.facts.names_of[node] if made.execution.frame is frame)
    return [word for made in names if not isinstance(made.node, ast.arg) for word in _words(made.name)]


def _words(name: str) -> list[str]:
    parts = re.split(r"[\W_]+|(?<=[a-z])(?=[A-Z])", name, flags=re.ASCII)
    return [word for word in map(str.lower, parts) if word and not _FILLER.fullmatch(word)]


def _named(words: list[str]) -> list[str]:
    """`ReloadModel`, or `Model2D` for a word that cannot come first."""
    stem = "".join(word.title() for word in words[:3])
    return [f"Model{stem}" if stem[0].isdigit() else f"{stem}Model"] if stem else []
