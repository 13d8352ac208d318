"""Collections that are filled under name scopes, and read by scope or by name."""

from __future__ import annotations

from tests.generated.model import Node, block
from tests.generated.writer import GraphWriter, Loss

# A scope that is entered twice gets a number, and a filter is a pattern for the start of a name.
_SCOPES = ("tower", "tower", "tower_1", "head", "head/inner")
_FILTERS = ("tower", "tower/", "tower_1", "head", ".*inner", "(head|tower_1)/")


def _pure_numbers(writer: GraphWriter) -> list[Node]:
    return writer.choose.some(writer.graph.losses, 2) * 2


def _under_scope(writer: GraphWriter, statement: str) -> None:
    opener = writer.choose.pick("name_scope", "name_scope", "variable_scope")
    writer.lines += block(f'with tf.{opener}("{writer.choose.among(_SCOPES)}"):', [statement])


def collected_terms(writer: GraphWriter) -> None:
    choose, key, numbers = writer.choose, writer.fresh("terms"), _pure_numbers(writer)
    for place, number in enumerate(numbers, 1):
        term = f"{number} * {writer.amount(place / 4)}"
        term = choose.pick(term, f'tf.identity({term}, name="term")')
        _under_scope(writer, f'tf.add_to_collection("{key}", {term})')
    wanted = choose.among(_FILTERS)
    found = choose.pick(
        f'tf.get_collection("{key}", "{wanted}")',
        f'tf.get_collection("{key}", scope="{wanted}")',
        f'[t for t in tf.get_collection("{key}") if t.name.startswith("{choose.among(_SCOPES)}")]',
        f'[t for t in tf.get_collection("{key}") if "term" in t.op.name]',
    )
    writer.lines += [f'print("terms", len({found}))'] * choose.one_in(3)
    writer.numbers.append(writer.value("collected", f"tf.reduce_sum({found} + [0.0])", beside=numbers))


def losses_of_scope(writer: GraphWriter) -> None:
    loss = writer.choose.among(writer.losses)
    out, needs = loss.network.outputs[0], [loss.network.outputs[0], writer.y]
    for weight in (0.5, 2.0):
        _under_scope(writer, f"tf.losses.mean_squared_error({writer.y}, {out}, {writer.amount(weight)})")
    wanted = writer.choose.pick(*_FILTERS, "loss", "fit", "mean_sq")
    found = writer.choose.pick(
        f'tf.losses.get_losses("{wanted}")', f'tf.get_collection(tf.GraphKeys.LOSSES, "{wanted}")'
    )
    # A helper's own "losses" collection is this one too, and reads its network's variables.
    others = [Node(reads=frozenset(network.scope for network in writer.networks))]
    others += [other.node for other in writer.collected_losses]
    writer.collected_losses.append(Loss(Node(parents=needs), loss.network, needs, loss.reaches))
    writer.numbers.append(writer.value("collected", f"tf.reduce_sum({found} + [0.0])", beside=[*needs, *others]))


def summaries_of_scope(writer: GraphWriter) -> None:
    numbers = _pure_numbers(writer)
    writer.lines += block('with tf.name_scope("report"):', [f'tf.summary.scalar("first", {numbers[0]})'])
    for number in numbers:
        _under_scope(writer, f'tf.summary.scalar("{writer.fresh("value")}", {number})')
    writer.summarized += numbers
    wanted = f"report|{writer.choose.among(_FILTERS)}"
    code = writer.choose.pick(
        f'tf.summary.merge_all(scope="{wanted}")',
        f'tf.summary.merge(tf.get_collection(tf.GraphKeys.SUMMARIES, "{wanted}"))',
    )
    writer.graph.summaries.append(writer.define("summary", code, beside=list(writer.summarized)))


def update_ops_of_scope(writer: GraphWriter) -> None:
    scope = writer.choose.among(writer.networks).scope
    found = writer.choose.pick(
        f'tf.get_collection(tf.GraphKeys.UPDATE_OPS, "{scope}/")',
        f'[op for op in tf.get_collection(tf.GraphKeys.UPDATE_OPS) if op.name.startswith("{scope}/")]',
    )
    writer.effect("moving", f"tf.group(*{found})", beside=list(writer.update_ops))
