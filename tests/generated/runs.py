"""Draws what a session does with a graph."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from tests.generated.model import Choices, Graph, Node, block, indent, is_race_free

_ROWS = (":4", "2:8", "5:")
_BATCH = "2 * step:2 * step + 3"


@dataclass
class Runs:
    """`parts` are blocks that a layout may leave in line, or make functions or methods of."""

    parts: list[list[str]] = field(default_factory=list)
    saver: str = ""


def _show(node: Node, value: str) -> str:
    return f'print("{node.name} %.5f" % np.sum({value}))'


def _listed(nodes: Sequence[Node]) -> str:
    return ", ".join(map(str, nodes))


class RunMaker:
    def __init__(self, choose: Choices, graph: Graph, has_default_session: bool, is_final: bool = False) -> None:
        """`is_final` means that the graph takes no more ops."""
        self.choose, self.graph, self.runs, self.is_final = choose, graph, Runs(), is_final
        self.session = "" if has_default_session else "session=sess"

    def make(self) -> Runs:
        choose, graph = self.choose, self.graph
        parts = [self.loop, self.single, self.single, self.load, self.inspect]
        parts += [] if self.is_final else [self.save, self.reset, self.late_op]
        parts += [self.feed_hidden] * bool(graph.heads) + [self.restart] * 2 * bool(graph.starts)
        self.runs.parts = [self.loop(), *(choose.among(parts)() for _ in range(choose.number(0, 2)))]
        self.runs.parts += [self.carry_state()] if graph.states else []
        self.runs.parts += [self.read_summary()] if graph.summaries else []
        self.runs.parts.append(self.run(self.fetches(effects=False), ":"))
        self.runs.parts += [self.read_to_end(graph.batch)] if graph.batch and graph.batches_end else []
        return self.runs

    def fetches(self, effects: bool = True) -> list[Node]:
        wanted = self.choose.some(self.graph.effects, 2) if effects else []
        if not effects or not self.choose.one_in(4):
            wanted += self.choose.some(self.graph.values[::-1], 3)
        if effects and self.choose.one_in(2):
            wanted.insert(0, self.choose.among(self.graph.trains))
        chosen: list[Node] = []
        for node in dict.fromkeys(wanted):
            chosen += [node] * is_race_free([*chosen, node])
        return (chosen[::-1] if self.choose.one_in(2) else chosen) or [self.graph.values[0]]

    def feed(self, fetches: Sequence[Node], rows: str) -> tuple[list[str], str]:
        """Statements that prepare a feed, and the argument that passes it."""
        fed = [node for node in self.graph.inputs_of(fetches) if not node.optional or self.choose.one_in(2)]
        if self.choose.one_in(6):
            fed = self.graph.inputs
        if not fed:
            return [], ""
        pairs = [(str(node), node.feed.format(rows=rows)) for node in fed]
        items = [f"{key}: {value}" for key, value in pairs]
        whole, most = ("{" + ", ".join(part) + "}" for part in (items, items[:-1]))
        keys, values = (", ".join(side) for side in zip(*pairs, strict=True))
        return self.choose.pick(
            ([], f"feed_dict={whole}"),
            ([], f"feed_dict={whole}"),
            ([], whole),
            ([f"feed = {whole}"], "feed_dict=feed"),
            ([f"feed = {most}", "feed[{}] = {}".format(*pairs[-1])], "feed"),
            ([f"feed_dict = {most}", f"feed_dict.update({{{items[-1]}}})"], "feed_dict=feed_dict"),
            ([f"feed = dict(zip([{keys}], [{values}]))"], "feed_dict=feed"),
        )

    def run(self, fetches: Sequence[Node], rows: str) -> list[str]:
        lines, feed = self.feed(fetches, rows)
        if self.graph.host_changes and self.choose.one_in(2):
            lines.insert(0, self.choose.among(self.graph.host_changes))
        rest, first = f", {feed}" * bool(feed), fetches[0]
        shown = [(number, node) for number, node in enumerate(fetches) if node.has_value]
        form = self.choose.pick("unpacked", "unpacked", "indexed", "dict", "named", "method")
        if len(fetches) == 1 and form not in ("dict", "indexed"):
            call = f"sess.run({first}{rest})"
            is_variable = first.shares and not first.writes  # Its `eval` takes no feed.
            if form in ("method", "named") and first.name != "merged" and not (is_variable and feed):
                call = f"{first}.{'eval' if shown else 'run'}({', '.join(filter(None, [feed, self.session]))})"
            return [*lines, _show(first, call) if shown else call]
        if form == "dict":
            items = ", ".join(f'"{node.name}": {node}' for node in fetches)
            lines += [f"fetches = {{{items}}}", f"results = sess.run(fetches{rest})"]
            return lines + [_show(node, f'results["{node.name}"]') for _, node in shown]
        if form in ("indexed", "named"):
            listed = f"[{_listed(fetches)}]"
            lines += [f"ops = {listed}"] * (form == "named")
            lines.append(f"outs = sess.run({'ops' if form == 'named' else listed}{rest})")
            return lines + [_show(node, f"outs[{number}]") for number, node in shown]
        targets = ", ".join(f"{node.name}_val" if node.has_value else "_" for node in fetches)
        lines.append(f"{targets} = sess.run([{_listed(fetches)}]{rest})")
        return lines + [_show(node, f"{node.name}_val") for _, node in shown]

    def single(self) -> list[str]:
        return self.run(self.fetches(self.choose.one_in(2)), self.choose.among(_ROWS))

    def loop(self) -> list[str]:
        fetches = self.fetches()
        form = self.choose.pick("plain", "plain", "sometimes", "grown", "either")
        more = self.fetches(effects=form == "either" or self.choose.one_in(2))
        if form == "grown" and is_race_free([*fetches, *more]):
            body, feed = self.feed([*fetches, *more], _BATCH)
            body += [f"wanted = [{_listed(fetches)}]", "if step % 2 == 1:", f"    wanted += [{_listed(more)}]"]
            body += [f"outs = sess.run(wanted{f', {feed}' * bool(feed)})"]
            body += ['print(["%.5f" % np.sum(out) for out in outs if not isinstance(out, (bytes, type(None)))])']
        elif form == "either":
            body, feed = self.feed([fetches[0], more[0]], _BATCH)
            body += [f"op = {fetches[0]} if step < 2 else {more[0]}", f"sess.run(op{f', {feed}' * bool(feed)})"]
        else:
            body = self.run(fetches, _BATCH)
            if form == "sometimes":
                body += ["if step % 2 == 0:", *indent(self.run(more, ":"))]
        return ["for step in range(3):", *indent(body)]

    def save(self) -> list[str]:
        self.runs.saver = self.choose.pick("", "max_to_keep=2", "tf.trainable_variables()", "tf.global_variables()")
        self.runs.saver = f"tf.train.Saver({self.runs.saver})"
        step = self.choose.pick("", ", global_step=3")
        path = self.choose.pick("path", 'tf.train.latest_checkpoint(".")')
        between = self.run(self.fetches(), ":")
        return [f'path = $saver.save(sess, "./model.ckpt"{step})', *between, f"$saver.restore(sess, {path})"]

    def load(self) -> list[str]:
        if not self.graph.scalars:
            return self.single()
        variable = self.choose.among(self.graph.scalars)
        forms = [f"{variable}.load(0.75, sess)", f"sess.run({variable}.initializer)"]
        if not self.is_final:
            forms += [
                f"sess.run(tf.assign({variable}, 0.75))",
                f"sess.run({variable}.assign(sess.run({variable}) / 2))",
            ]
        return [self.choose.among(forms), _show(variable, f"sess.run({variable})")]

    def inspect(self) -> list[str]:
        return self.choose.pick(
            ["for var in tf.trainable_variables():", '    print(var.name, "%.5f" % sess.run(var).sum())'],
            ["arrays = sess.run(tf.trainable_variables())", 'print(["%.5f" % array.sum() for array in arrays])'],
            ["print(sorted(var.op.name for var in tf.global_variables()))"],
        )

    def reset(self) -> list[str]:
        initializer = "tf.global_variables_initializer()"
        if any(node.name == "smooth" for node in self.graph.values):  # An average would race with its variable.
            initializer = "tf.variables_initializer(tf.trainable_variables())"
        return [f"sess.run({initializer})", *self.run(self.fetches(), ":")]

    def feed_hidden(self) -> list[str]:
        hidden, output = self.choose.among(self.graph.heads)
        rows = self.graph.batch_rows or 2
        return [_show(output, f"sess.run({output}, feed_dict={{{hidden}: np.ones(({rows}, 4))}})")]

    def late_op(self) -> list[str]:
        node = self.fetches(effects=False)[0]
        lines, feed = self.feed([node], ":")
        return [*lines, _show(node, f"sess.run(tf.reduce_max({node}){f', {feed}' * bool(feed)})")]

    def restart(self) -> list[str]:
        return [self.choose.among(self.graph.starts), *self.run(self.fetches(), ":")]

    def carry_state(self) -> list[str]:
        if self.graph.batch:  # Its batches may differ in size.
            return self.single()
        first, last = self.choose.among(self.graph.states)
        output = self.graph.outputs[0]
        fed = "".join(f"{node}: {node.feed.format(rows=_BATCH)}, " for node in self.graph.inputs_of([output]))
        run = f"state, out = sess.run([{last}, {output}], {{{fed}{first}: state}})"
        start = f"state = sess.run({first}, {{{self.graph.inputs[0]}: xs[:3]}})"
        return [start, *block("for step in range(2):", [run, _show(output, "out")])]

    def read_summary(self) -> list[str]:
        summary = self.choose.among(self.graph.summaries)
        lines, feed = self.feed([summary], ":")
        lines.append(f"report = tf.Summary.FromString(sess.run({summary}{f', {feed}' * bool(feed)}))")
        return [*lines, 'print(sorted((value.tag, "%.5f" % value.simple_value) for value in report.value))']

    def read_to_end(self, batch: Node) -> list[str]:
        """The run that meets the end must change nothing, so each write has to wait for the batch."""
        fetches = [self.graph.values[0]]
        train = self.choose.among(self.graph.trains)
        if all(batch in node.before for node in train.runs if node.writes) and not self.graph.has_sparse_gradients:
            fetches += [train] * (self.choose.one_in(3) and is_race_free([train]))
        lines, feed = self.feed(fetches, ":")
        lines += [f"total += sess.run([{_listed(fetches)}]{f', {feed}' * bool(feed)})[0].sum()", "count += 1"]
        caught = "except tf.errors.OutOfRangeError:"
        loop = self.choose.pick(
            [*block("try:", block("while True:", lines)), *block(caught, ['print("end")'])],
            block("while True:", [*block("try:", lines), *block(caught, ["break"])]),
        )
        return ["total, count = 0.0, 0", *loop, 'print(count, "%.3f" % total)']
