"""Draws a graph: inputs, networks, losses, optimizers, and state that assignments change."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tests.generated import cells, library_layers, losses, pipelines, scoped_collections
from tests.generated.layers import INITIAL_VALUES, INITIALIZERS, LAYERS, Layer
from tests.generated.model import Graph, Node, indent
from tests.generated.writer import ACTIVATIONS, CLASSES, FEATURES, GraphWriter, Loss, Network

_OPTIMIZERS = (
    "GradientDescentOptimizer({})",
    "MomentumOptimizer({}, 0.9)",
    "AdamOptimizer({}, epsilon=1e-4)",  # The default epsilon turns rounding noise into whole steps.
    "RMSPropOptimizer({})",
    "AdagradOptimizer(learning_rate={})",
    "MomentumOptimizer({}, momentum=0.5, use_nesterov=True)",
)
_ASSIGNS = (
    "tf.assign({}, {})",
    "tf.assign_add({}, {})",
    "{}.assign({})",
    "{}.assign_add({})",
    "tf.assign_sub({}, {})",
)


_EXTRAS: dict[str, tuple[Callable[[GraphWriter], None], ...]] = {
    "losses": (losses.add_metric,),
    "collections": (
        scoped_collections.collected_terms,
        scoped_collections.losses_of_scope,
        scoped_collections.summaries_of_scope,
        scoped_collections.update_ops_of_scope,
    ),
}


class GraphMaker(GraphWriter):
    keep: Node | None = None

    def make(self) -> Graph:
        choose = self.choose
        self.section("inputs")
        self.lines += [self.host.binding] if self.host and not self.host.name else []
        self.inputs()
        self.section("network")
        for number in range(choose.pick(1, 1, 2)):
            if "cells" in self.parts and not number:
                cells.recurrent_network(self)
            else:
                choose.pick(self.inline_network, self.function_network, self.function_network)()
        self.section("loss")
        for network in self.networks:
            losses.add_loss(self, network)
        for _ in range(choose.number(0, 2)):
            self.scalar()
        self.section("train")
        for loss in choose.some(self.losses, 2):
            self.train(loss)
        extras = (self.assign, self.assign, self.ordered, self.ordered, self.group, self.derived, self.rescale)
        for _ in range(choose.number(0, 3)):
            choose.pick(*extras, self.average, self.sensitivity, self.branch, self.summary)()
        for part, more in _EXTRAS.items():
            for extra in choose.some(more, 2) if self.uses(part) else ():
                extra(self)
        return self.graph

    def inputs(self) -> None:
        if "estimator" in self.parts:
            self.x, self.y = self.define("x", 'features["x"]'), self.define("y", "labels")
        elif "queues" in self.parts:
            pipelines.from_queue(self)
        elif "data" in self.parts:
            pipelines.from_iterator(self)
        else:
            self.x = self.input("x", f"[None, {FEATURES}]", "xs[{rows}]")
            self.y = self.input("y", f"[None, {CLASSES}]", "ys[{rows}]")

    def layer(self, layers: Sequence[Layer] = LAYERS, in_place: bool = True) -> Layer:
        kinds = {"layers": library_layers.core_layer, "contrib": library_layers.contrib_layer}
        makers = [maker for part, maker in kinds.items() if self.uses(part)]
        layer = self.choose.among(makers)(self, in_place) if makers else self.choose.among(layers)
        if layer.code:
            code = layer.code.replace("INITIALIZER", self.choose.among(INITIALIZERS))
            self.graph.helpers.setdefault(layer.name, code.replace("VALUE", self.initial_value("shape")))
        return layer

    def initial_value(self, shape: object) -> str:
        return self.choose.among(INITIAL_VALUES).format(shape=shape)

    def inline_network(self) -> None:
        choose, scope = self.choose, self.fresh("net")
        if not self.keep and choose.one_in(4):
            self.keep = self.input("keep_prob", "[]", "0.75", choose.pick("", "1.0"))
        start, hidden, width, collects = len(self.lines), self.x, FEATURES, ""
        reads, has_library = frozenset([scope]), bool(self.parts & {"layers", "contrib"})
        for number, size in enumerate([*choose.pick([], [4], [4], [4, 4]), CLASSES]):
            if has_library or choose.one_in(2):
                layer = self.layer()
                code = layer.call.format(inputs=hidden, size=size, width=width, name=f"layer{number}")
                collects = layer.collects or collects
            else:
                made = f"tf.Variable({self.initial_value([width, size])})"
                made = choose.pick(made, f'tf.get_variable("w{number}", {[width, size]})')
                weights = self.value("w", made, shares=reads)
                bias = self.define("b", f"tf.Variable(tf.zeros([{size}]))")
                code = f"tf.matmul({hidden}, {weights}) + {bias}"
            if self.host and choose.one_in(2):
                code = f"({code}) * {self.amount(0.8)}"
            if size == CLASSES:
                last, hidden = hidden, self.value("logits", code, [hidden], reads=reads)
                self.graph.heads += [(last, hidden)] * (last is not self.x)
                break
            hidden, width = self.value("hidden", f"{choose.among(ACTIVATIONS)}({code})", [hidden], reads=reads), size
            if has_library and choose.one_in(2):
                hidden = library_layers.normalized(self, hidden, scope)
            if has_library and not self.graph.has_dropout and choose.one_in(5):
                hidden = library_layers.dropped(self, hidden)
            if self.keep and not self.graph.has_dropout:
                self.graph.has_dropout = True
                hidden = self.value("dropped", f"tf.nn.dropout({hidden}, {self.keep})", [hidden, self.keep])
        self.add_network(scope, [hidden], collects)
        self.nest(start, f'with tf.variable_scope("{scope}"):')

    def function_network(self) -> None:
        choose, scope = self.choose, self.fresh("net")
        sharing = choose.pick("", "", "argument", "auto", "call")
        layer = self.layer([layer for layer in LAYERS if layer.can_share or not sharing], in_place=False)
        activation, name = choose.among(ACTIVATIONS), f"build_{scope}"

        def call(inputs: str, width: object, size: object, name: str) -> str:
            return layer.call.format(inputs=inputs, width=width, size=size, name=name).replace("@", "")

        body = [f"h = {activation}({call('inputs', FEATURES, 4, 'hidden')})"]
        if choose.one_in(3):
            looped = call("h", "width", "size", "NAME").replace('"NAME"', '"h%d" % i')
            body = [f"h, width = inputs, {FEATURES}", "for i, size in enumerate([5, 4]):"]
            body += indent([f"h = {activation}({looped})", "width = size"])
        body += [f"h = h * {self.amount(0.8)}"] if self.host and self.host.name else []
        body += ['print("built", h.get_shape().as_list())'] * choose.one_in(5)
        body += [f"return {call('h', 4, CLASSES, 'out')}"]
        header = f'with tf.variable_scope("{scope}", reuse={"tf.AUTO_REUSE" if sharing == "auto" else "reuse"}):'
        if sharing == "call":
            header = f'with tf.variable_scope("{scope}") as scope:\n    if reuse:\n        scope.reuse_variables()'
        self.graph.helpers[name] = "\n".join([f"def {name}(inputs, reuse=False):", *indent([header, *indent(body)])])
        reads = frozenset([scope])
        outputs = [self.value("logits", f"@{name}({self.x})", [self.x], reads=reads)]
        if sharing:
            if self.x.feed:
                other = self.input("z", f"[None, {FEATURES}]", "xs[{rows}] * 0.5")
            else:
                other = self.define("z", f"{self.x} * 0.5", [self.x])
            reuse = "" if sharing == "auto" else ", reuse=True"
            outputs.append(self.value("logits", f"@{name}({other}{reuse})", [other], reads=reads))
        self.add_network(scope, outputs, layer.collects)
        if not layer.collects and choose.one_in(3):
            self.target_network(name, self.networks[-1])

    def target_network(self, builder: str, source: Network) -> None:
        scope = self.fresh("target")
        self.value("target_logits", f"@{builder}({self.x})", [self.x], reads=frozenset([scope]))
        self.nest(len(self.lines) - 1, f'with tf.variable_scope("{scope}"):')
        pairs = f'zip(tf.global_variables("{scope}/"), {source.variables})'
        change = self.choose.pick("tf.assign(t, e)", "t.assign(0.9 * t + 0.1 * e)")
        code = f"tf.group(*[{change} for t, e in {pairs}])"
        self.effect("sync", code, reads=frozenset([source.scope]), writes=frozenset([scope]))

    def scalar(self) -> Node:
        name, start = self.fresh("state"), self.choose.pick("1.0", "0.5", "-2.0")
        code = self.choose.pick(
            f"tf.Variable({start}, trainable=False)",
            f'tf.Variable({start}, name="{name}", trainable=False)',
            f'tf.get_variable("{name}", [], initializer=tf.constant_initializer({start}), trainable=False)',
        )
        self.graph.scalars.append(node := self.value("level", code, shares=frozenset([name])))
        return node

    def any_scalar(self) -> Node:
        return self.choose.among(self.graph.scalars) if self.graph.scalars else self.scalar()

    def operand(self, controls: Sequence[Node] = ()) -> tuple[str, Node]:
        """Code for a float, and the node that gives it. Only `read_value` reads after the `controls` in TF1."""
        kind = self.choose.pick("constant", "variable", "tensor", "variable", "input")
        if kind == "variable" and self.graph.scalars:
            variable = self.any_scalar()
            code = f"{variable}.read_value() * 0.5" if controls else f"{variable} * 0.5"
            return code, Node(parents=controls, reads=variable.shares)
        if kind == "tensor":
            node = self.choose.among(self.numbers)
            return f"0.25 * {node}", Node(parents=[node, *controls], reads=node.shares)
        if kind == "input" and not controls:
            node = self.input("amount", "[]", "0.3", self.choose.pick("", "", "2.0"))
            return str(node), node
        return self.amount(self.choose.pick(1.5, 0.25)), Node()

    def rate(self) -> tuple[str, list[Node]]:
        kind = self.choose.pick("constant", "constant", "setting", "input", "decay", "variable")
        if kind == "input":
            node = self.input("lr", "[]", "0.05")
        elif kind == "decay":
            code = f"tf.train.exponential_decay(0.1, {self.global_step()}, 2, 0.5, staircase=True)"
            node = self.value("lr", code, reads=frozenset(["step"]))
        elif kind == "variable":
            name = frozenset([self.fresh("rate")])
            node = self.value("lr", "tf.Variable(0.1, trainable=False)", shares=name)
            self.effect("decay_lr", f"{node}.assign({node} * 0.5)", writes=name, shares=name, has_value=True)
            return str(node), [Node(reads=name)]
        elif kind == "setting":
            self.graph.shared["LEARNING_RATE"] = "LEARNING_RATE = 0.05"
            return "LEARNING_RATE", []
        else:
            return self.amount(0.1), []
        return str(node), [node]

    def train(self, judged: Loss) -> None:
        choose, loss, network = self.choose, judged.node, judged.network
        must_count = self.is_driven and not self.graph.trains
        rate, parents = self.rate()
        optimizer = "tf.train." + choose.among(_OPTIMIZERS).format(rate)
        form = choose.pick("minimize", "minimize", "listed", "listed", "pairs", "clipped", "by hand")
        form = "clipped" if form == "by hand" and (must_count or self.graph.has_sparse_gradients) else form
        counts = must_count or form != "by hand" and choose.one_in(2)
        step = f", global_step={self.global_step()}" if counts else ""
        writes = {network.scope, *["step"] * counts}
        if form != "by hand" and (form == "pairs" or choose.one_in(2)):
            optimizer = str(self.define("optimizer", optimizer))
        if form in ("minimize", "pairs"):
            writes |= judged.reaches
        if form == "minimize":
            code = f"{optimizer}.minimize({loss}{step})"
        elif form == "pairs":
            pairs = self.define("pairs", f"{optimizer}.compute_gradients({loss})")
            capped = f"[(tf.clip_by_value(g, -0.2, 0.2), v) for g, v in {pairs} if g is not None]"
            code = f"{optimizer}.apply_gradients({choose.pick(str(pairs), capped)}{step})"
        else:
            variables = self.define("params", network.variables)
            code = f"{optimizer}.minimize({loss}, var_list={variables}{step})"
            if form != "listed":
                # The norm needs every gradient, so no update starts while a gradient still reads a variable.
                grads = Node(self.fresh("grads"))
                self.lines.append(f"{grads}, _ = tf.clip_by_global_norm(tf.gradients({loss}, {variables}), 0.5)")
                code = f"{optimizer}.apply_gradients(zip({grads}, {variables}){step})"
                if form == "by hand":
                    code = f"tf.group(*[tf.assign_sub(v, {rate} * g) for g, v in zip({grads}, {variables})])"
        controls = [self.assign()] if not must_count and choose.one_in(5) else []
        waits = f"[{controls[0]}]" if controls else ""
        if controls and choose.one_in(2):
            self.lines.append(f"tf.add_to_collection(tf.GraphKeys.UPDATE_OPS, {controls[0]})")
            self.update_ops.append(controls.pop())
        if self.update_ops and not controls and not choose.one_in(4):
            controls, waits = list(self.update_ops), "tf.get_collection(tf.GraphKeys.UPDATE_OPS)"
        waits = waits if controls else ""
        needs = [*parents, *judged.needs, *controls]
        self.graph.trains.append(self.effect("train_op", code, needs, writes=frozenset(writes)))
        if waits:
            self.nest(len(self.lines) - 1, f"with tf.control_dependencies({waits}):")

    def assign(self, controls: Sequence[Node] = ()) -> Node:
        variable = self.any_scalar()
        code, source = self.operand(controls)
        code = self.choose.among(_ASSIGNS).format(variable, code)
        shares = variable.shares
        node = self.effect("update", code, [source, *controls], writes=shares, shares=shares, has_value=True)
        self.numbers.append(node)
        return node

    def ordered(self) -> None:
        self.any_scalar()
        controls, start = self.choose.some(self.graph.effects, 2), len(self.lines)
        kind = self.choose.pick("assign", "read", "identity", "no_op")
        if kind == "assign":
            self.assign(controls)
        elif kind == "no_op":
            self.effect("both", 'tf.no_op(name="train")', controls)
        elif kind == "identity":
            loss = self.choose.among(self.losses).node
            self.effect("loss_after", f"tf.identity({loss})", [loss, *controls], has_value=True)
        else:
            variable = self.any_scalar()
            node = self.effect(
                "seen", f"{variable}.read_value() + 1.0", controls, reads=variable.shares, has_value=True
            )
            self.numbers.append(node)
        self.nest(start, f"with tf.control_dependencies([{', '.join(map(str, controls))}]):")

    def group(self) -> None:
        members = self.choose.some(self.graph.effects, 3)
        code = self.choose.pick("tf.group({})", "tf.group(*[{}])", "tf.group([{}])")
        self.effect("updates", code.format(", ".join(map(str, members))), members)

    def derived(self) -> None:
        first, (code, second) = self.choose.among(self.numbers), self.operand()
        self.numbers.append(self.value("total", f"{first} + {code}", [first, second], reads=first.shares))

    def rescale(self) -> None:
        network = self.choose.among(self.networks)
        change = self.choose.pick("v.assign(tf.clip_by_value(v, -0.2, 0.2))", "tf.assign(v, v * 0.9)")
        changes = f"[{change} for v in {network.variables}]"
        if self.choose.one_in(2):
            changes = str(self.define("clip_ops", "[]"))
            self.lines += [f"for v in {network.variables}:", f"    {changes}.append({change})"]
        self.effect("clip", f"tf.group(*{changes})", writes=frozenset([network.scope]))

    def average(self) -> None:
        if self.counts["ema"]:
            return
        variable, name = self.any_scalar(), frozenset(["shadow"])
        ema = self.define("ema", "tf.train.ExponentialMovingAverage(0.8)")
        self.effect("ema_op", f"{ema}.apply([{variable}])", reads=variable.shares, writes=name)
        self.value("smooth", f"{ema}.average({variable})", shares=name)

    def sensitivity(self) -> None:
        loss = self.choose.among(self.losses).node
        reads = frozenset(network.scope for network in self.networks)
        zeros = ', unconnected_gradients="zero"' * ("cells" in self.parts)  # A cell may read the input as indices.
        # One of several outputs of an op gets None even then.
        term = f" + tf.reduce_sum({self.x})" * bool(zeros and {"data", "queues"} & set(self.parts))
        self.value("saliency", f"tf.gradients({loss}{term}, {self.x}{zeros})[0]", beside=[loss], reads=reads)

    def summary(self) -> None:
        if not self.counts["merged"]:
            loss = self.choose.among(self.losses).node
            self.lines.append(f'tf.summary.scalar("loss", {loss})')
            self.summarized.append(loss)
            self.effect("merged", "tf.summary.merge_all()", list(self.summarized))

    def branch(self) -> None:
        if "estimator" in self.parts:
            flag = self.define("training", "tf.constant(mode == tf.estimator.ModeKeys.TRAIN)")
        else:
            flag = self.define("training", "tf.placeholder(tf.bool, [])", feed=self.choose.pick("True", "False"))
            self.graph.inputs.append(flag)
        number = self.choose.among(self.numbers)
        code = f"tf.cond({flag}, lambda: {number} * {self.amount(2.0)}, lambda: {number} - 1.0)"
        self.numbers.append(self.value("chosen", code, [flag, number], reads=number.shares))
