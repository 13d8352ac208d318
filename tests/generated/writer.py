"""Writes the statements of a graph, and keeps what later statements may refer to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tests.generated.host_values import HostValue, draw_host_value
from tests.generated.model import Choices, Graph, Node, indent

FEATURES, CLASSES = 3, 2
ACTIVATIONS = ("tf.tanh", "tf.nn.relu", "tf.nn.sigmoid", "tf.nn.softplus")


@dataclass(eq=False)
class Network:
    scope: str
    outputs: list[Node]
    variables: str  # Code for the list of them.
    collects: str = ""


@dataclass(eq=False)
class Loss:
    node: Node
    network: Network
    needs: list[Node]  # What its gradients wait for. That is neither the loss itself nor its penalty.
    reaches: set[str]  # The scopes of the variables that it has gradients for.


class GraphWriter:
    x: Node
    y: Node

    def __init__(self, choose: Choices, parts: frozenset[str]) -> None:
        self.choose, self.parts, self.graph = choose, parts, Graph()
        self.is_driven = bool(parts & {"managed", "estimator"})  # By a loop that watches the global step.
        self.counts: Counter[str] = Counter()
        self.lines: list[str] = []
        self.networks: list[Network] = []
        self.numbers: list[Node] = []  # Float tensors without dimensions.
        self.losses: list[Loss] = []
        self.collected_losses: list[Loss] = []
        self.update_ops: list[Node] = []
        self.summarized: list[Node] = []
        self.step: Node | None = None
        self.mode: Node | None = None
        self.host: HostValue | None = draw_host_value(choose, self.graph) if "host" in parts else None

    def uses(self, part: str) -> bool:
        """Whether the next statement is to come from that part."""
        return part in self.parts and not self.choose.one_in(4)

    def amount(self, number: float) -> str:
        """Code for about this number, which may read a value that host code changes."""
        return f"({number} * {self.host.place})" if self.host and not self.choose.one_in(3) else str(number)

    def section(self, name: str) -> None:
        self.lines = self.graph.sections[name] = []

    def fresh(self, stem: str) -> str:
        self.counts[stem] += 1
        return stem if self.counts[stem] == 1 else f"{stem}_{self.counts[stem]}"

    def define(self, stem: str, code: str, parents: Sequence[Node] = (), **traits: Any) -> Node:
        if self.host and self.choose.one_in(4):
            self.lines.append(self.choose.among(self.host.changes))
        node = Node(self.fresh(stem), parents, **traits)
        self.lines.append(f"{node} = {code}")
        return node

    def value(self, stem: str, code: str, parents: Sequence[Node] = (), **traits: Any) -> Node:
        self.graph.values.append(node := self.define(stem, code, parents, **traits))
        return node

    def effect(self, stem: str, code: str, parents: Sequence[Node] = (), **traits: Any) -> Node:
        self.graph.effects.append(node := self.define(stem, code, parents, **{"has_value": False, **traits}))
        return node

    def nest(self, start: int, header: str) -> None:
        self.lines[start:] = [header, *indent(self.lines[start:])]

    def input(self, stem: str, shape: str, feed: str, default: str = "") -> Node:
        if "estimator" in self.parts:  # Nothing can be fed.
            return self.define(stem, f"tf.constant({feed})")
        name = self.choose.pick("", f', name="{stem}"')
        code = f"tf.placeholder(tf.float32, {self.choose.pick('', 'shape=')}{shape}{name})"
        if default:
            code = f"tf.placeholder_with_default({default}, {shape}{name})"
        self.graph.inputs.append(node := self.define(stem, code, feed=feed, optional=bool(default)))
        return node

    def add_network(self, scope: str, outputs: list[Node], collects: str) -> None:
        variables = self.choose.pick(
            f'tf.trainable_variables("{scope}/")',
            f'[v for v in tf.trainable_variables() if v.name.startswith("{scope}/")]',
            f'tf.get_collection(tf.GraphKeys.TRAINABLE_VARIABLES, scope="{scope}/")',
        )
        self.graph.outputs += outputs
        self.networks.append(Network(scope, outputs, variables, collects))

    def global_step(self) -> Node:
        if not self.step:
            made = 'tf.Variable(0, name="global_step", trainable=False)'
            code = self.choose.pick(made, "tf.train.get_or_create_global_step()")
            code = "tf.train.get_or_create_global_step()" if self.is_driven else code
            self.step = self.value("global_step", code, shares=frozenset(["step"]))
        return self.step

    def training(self) -> tuple[str, list[Node]]:
        """Code that tells a layer whether it trains, and the input that it needs."""
        if "estimator" in self.parts:
            return "mode == tf.estimator.ModeKeys.TRAIN", []
        if self.choose.one_in(3):
            return self.choose.pick("True", "True", "False"), []
        if not self.mode:
            optional = self.choose.one_in(2)
            code = "tf.placeholder_with_default(False, [])" if optional else "tf.placeholder(tf.bool, [])"
            self.mode = self.define(
                "is_training", code, feed=self.choose.pick("True", "True", "False"), optional=optional
            )
            self.graph.inputs.append(self.mode)
        return str(self.mode), [self.mode]

    def slim(self) -> str:
        if self.choose.one_in(2):
            return "tf.contrib.layers"
        self.graph.shared["slim"] = "slim = tf.contrib.slim"
        return "slim"
