"""Makes a graph the body of a `model_fn`, and draws what an `Estimator` does with it."""

from __future__ import annotations

from tests.generated.files import lay_out, spell
from tests.generated.managed import reporting_hook
from tests.generated.model import Choices, Graph, block, is_race_free
from tests.generated.pipelines import dataset

_MODES = "tf.estimator.ModeKeys"
_EVALUATE = [
    "scores = estimator.evaluate(lambda: input_fn(1))",
    'print([(key, "%.5f" % scores[key]) for key in sorted(scores)])',
]
_PREDICT = ['print(["%.5f" % row["out"].sum() for row in estimator.predict(lambda: input_fn(1))])']
_INSPECT = block(
    "for name in sorted(estimator.get_variable_names()):",
    ['print(name, "%.5f" % np.sum(estimator.get_variable_value(name)))'],
)


def _model_fn(choose: Choices, graph: Graph) -> list[str]:
    sections, loss, train = graph.sections, choose.among(graph.losses), graph.trains[0]
    predicted = f'return tf.estimator.EstimatorSpec(mode, predictions={{"out": {choose.among(graph.outputs)}}})'
    body = [*sections["inputs"], *sections["network"], *block(f"if mode == {_MODES}.PREDICT:", [predicted])]
    metrics = f'eval_metric_ops={{"mean": tf.metrics.mean({choose.among(graph.outputs)})}}'
    body += sections["loss"]
    if choose.one_in(2):
        body += block(
            f"if mode == {_MODES}.EVAL:", [f"return tf.estimator.EstimatorSpec(mode, loss={loss}, {metrics})"]
        )
        metrics = ""
    # The estimator fetches the loss with each step, and what that writes must not race either.
    acts = [train, *(node for node in loss.runs if node.writes)]
    extra = choose.among([node for node in graph.effects if node.name != "merged"])
    step = f"tf.group({train}, {extra})" if "step" not in extra.writes and is_race_free([*acts, extra]) else train
    watched = [node for node in graph.values if node in train.before and not node.shares]
    hooks = f"training_hooks=[{reporting_hook(graph, choose.among(watched))}]" if choose.one_in(3) else ""
    arguments = ", ".join(filter(None, [f"loss={loss}", f"train_op={step}", metrics, hooks]))
    body += [*sections["train"], f"return tf.estimator.EstimatorSpec(mode, {arguments})"]
    return block("def model_fn(features, labels, mode):", spell(body))


def _input_fn(choose: Choices) -> list[str]:
    data = dataset(choose, "xs, ys.astype(np.float32)", "epochs") + '.map(lambda a, b: ({"x": a}, b))'
    arrays = '{"x": xs}, ys.astype(np.float32), batch_size=4, num_epochs=epochs, shuffle=False'
    made = choose.pick(
        data, f"{data}.make_one_shot_iterator().get_next()", f"tf.estimator.inputs.numpy_input_fn({arrays})()"
    )
    return block("def input_fn(epochs):", [f"return {made}"])


def estimator_files(choose: Choices, graph: Graph) -> dict[str, str]:
    model = _model_fn(choose, graph)
    train = [f"estimator.train(lambda: input_fn(None), {choose.pick('steps', 'steps', 'max_steps')}=3)"]
    body = ['estimator = tf.estimator.Estimator(model_fn, model_dir="run")', *train]
    for _ in range(choose.number(1, 2)):
        body += [choose.among(graph.host_changes)] if graph.host_changes else []
        body += choose.pick(_EVALUATE, _EVALUATE, _PREDICT, _INSPECT, train)
    return lay_out(choose, graph, model, "model_fn", [*_input_fn(choose), "", "", *body])
