"""Input that the graph reads by itself: `tf.data`, and queues."""

from __future__ import annotations

from tests.generated.model import Choices, Node
from tests.generated.writer import CLASSES, FEATURES, GraphWriter

_EPOCHS = 12  # More batches than a program's runs take before the one loop that reads to the end.
_ARRAYS = "xs, ys.astype(np.float32)"


def dataset(choose: Choices, source: str, epochs: object, scale: str = "0.5", may_shuffle: bool = False) -> str:
    code = f"tf.data.Dataset.from_tensor_slices(({source}))"
    code += choose.pick("", f".map(lambda a, b: (a * {scale}, b))", ".filter(lambda a, b: a[0] < 9.0)")
    code += ".shuffle(4)" * (may_shuffle and choose.one_in(3))
    code += choose.pick(f".repeat({epochs}).batch(3)", f".batch(4).repeat({epochs})", f".batch(3).repeat({epochs})")
    return code + choose.pick("", "", ".prefetch(1)", ".skip(1)")


def _take(writer: GraphWriter, code: str, needs: list[Node]) -> None:
    batch = writer.graph.batch = Node(parents=needs)
    writer.x, writer.y = Node(writer.fresh("x"), [batch]), Node(writer.fresh("y"), [batch])
    writer.lines.append(f"{writer.x}, {writer.y} = {code}")
    writer.graph.values.append(writer.x)


def from_iterator(writer: GraphWriter) -> None:
    choose, graph = writer.choose, writer.graph
    kind = choose.pick("one shot", "one shot", "initializable", "fed", "structure", "handle")
    graph.batches_end = choose.one_in(2)
    source, feed, needs = _ARRAYS, "", []
    if kind == "fed":
        features = writer.define("features", f"tf.placeholder(tf.float32, [None, {FEATURES}])")
        labels = writer.define("labels", f"tf.placeholder(tf.float32, [None, {CLASSES}])")
        source, feed = f"{features}, {labels}", f", feed_dict={{{features}: xs, {labels}: ys}}"
    epochs = _EPOCHS if graph.batches_end else ""
    data = writer.define("dataset", dataset(choose, source, epochs, writer.amount(0.5), kind == "one shot"))
    structure = f"{data}.output_types, {data}.output_shapes"
    if kind == "structure":
        iterator = writer.define("iterator", f"tf.data.Iterator.from_structure({structure})")
        for each in (data, dataset(choose, "xs[::-1] * 2, ys.astype(np.float32)", epochs)):
            graph.starts.append(f"sess.run({writer.define('start', f'{iterator}.make_initializer({each})')})")
    elif kind == "handle":
        own = writer.define("source", f"{data}.make_one_shot_iterator()")
        name = writer.define("source_handle", f"{own}.string_handle()")
        needs = [writer.define("handle", "tf.placeholder(tf.string, [])", feed=f"sess.run({name})")]
        graph.inputs += needs
        iterator = writer.define("iterator", f"tf.data.Iterator.from_string_handle({needs[0]}, {structure})")
    else:
        method = "make_one_shot_iterator" if kind == "one shot" else "make_initializable_iterator"
        iterator = writer.define("iterator", choose.pick(f"{data}.{method}()", f"tf.data.{method}({data})"))
        graph.starts += [f"sess.run({iterator}.initializer{feed})"] * (kind != "one shot")
    _take(writer, f"{iterator}.get_next()", needs)


def from_queue(writer: GraphWriter) -> None:
    """One thread fills each queue, and nothing is shuffled without a seed, so the order is fixed."""
    choose, graph = writer.choose, writer.graph
    graph.batch_rows = 3
    kind = choose.pick("slices", "slices", "range", "file", "own")
    if kind == "own":
        queue = writer.define("queue", f"tf.FIFOQueue(999, [tf.float32, tf.float32], [[{FEATURES}], [{CLASSES}]])")
        rows = f"np.tile(xs, ({_EPOCHS}, 1)), np.tile(ys, ({_EPOCHS}, 1))"
        graph.starts.append(f"sess.run({writer.define('fill', f'{queue}.enqueue_many([{rows}])')})")
        return _take(writer, f"{queue}.dequeue_many(3)", [])
    graph.has_queue_runners, graph.batches_end = True, choose.one_in(2)
    graph.has_locals |= graph.batches_end
    options = (
        choose.pick(", shuffle=False", ", shuffle=False", ", seed=3") + f", num_epochs={_EPOCHS}" * graph.batches_end
    )
    if kind == "slices":
        row = writer.define("row", f"tf.train.slice_input_producer([{_ARRAYS}]{options})")
        example = choose.pick(str(row), f"[{row}[0] * {writer.amount(0.5)}, {row}[1]]")
    elif kind == "range":
        index = writer.define("index", f"tf.train.range_input_producer(8{options}).dequeue()")
        example = f"[tf.gather(xs, {index}), tf.gather(ys.astype(np.float32), {index})]"
    else:
        writer.lines.append('np.savetxt("rows.csv", np.hstack([xs, ys]), fmt="%.4f", delimiter=",")')
        files = writer.define("files", f'tf.train.string_input_producer(["rows.csv"]{options})')
        writer.lines.append(f"_, $line = tf.TextLineReader().read({files})")
        row = writer.define("row", f"tf.decode_csv($line, [[0.0]] * {FEATURES + CLASSES})")
        example = f"[tf.stack({row}[:{FEATURES}]), tf.stack({row}[{FEATURES}:])]"
    options = choose.perhaps("capacity=8", "allow_smaller_final_batch=True")
    graph.batch_rows = choose.pick(3, 4)
    return _take(writer, f"tf.train.batch({example}, batch_size={graph.batch_rows}{options})", [])
