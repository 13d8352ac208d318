"""Sessions that a `MonitoredSession` or a `Supervisor` opens, and their hooks."""

from __future__ import annotations

from dataclasses import dataclass

from tests.generated.model import Choices, Graph, block, is_race_free
from tests.generated.runs import RunMaker

_HOOK = """class Report(tf.train.SessionRunHook):
    def __init__(self, tensor):
        self.tensor, self.runs = tensor, 0

    def before_run(self, run_context):
        return tf.train.SessionRunArgs(self.tensor)

    def after_run(self, run_context, run_values):
        self.runs += 1
        print("hook", self.runs, "%.5f" % np.sum(run_values.results))"""
_NO_SUMMARIES = "save_summaries_steps=None, save_summaries_secs=None"  # They would run without a feed.


@dataclass
class Managed:
    opening: list[str]  # It ends with the header of the block that binds `sess`.
    parts: list[list[str]]


def reporting_hook(graph: Graph, tensor: object) -> str:
    graph.shared["Report"] = _HOOK
    return f"Report({tensor})"


def managed_session(choose: Choices, graph: Graph) -> Managed:
    runs = RunMaker(choose, graph, has_default_session=False, is_final=True)
    kind = choose.pick("training", "training", "monitored", "supervisor")
    if kind == "supervisor":
        folder = choose.pick("None", '"run"')
        made = f"sv = tf.train.Supervisor(logdir={folder}, summary_op=None, save_model_secs=0)"
        return Managed([made, "with sv.managed_session() as sess:"], runs.make().parts)
    hooks, train = [], graph.trains[0]
    # A hook would count the run that starts the input, or the one that names it, as a step.
    if not graph.starts and not any("sess" in node.feed for node in graph.inputs) and choose.one_in(2):
        hooks.append(f"tf.train.StopAtStepHook({choose.pick('last_step', 'num_steps')}=3)")
        watched = choose.among([node for node in graph.values if node in train.before] or graph.outputs)
        fetches = [train, *(node for node in graph.losses[:1] if is_race_free([train, node]))]
        hooks += [reporting_hook(graph, watched)] if watched in train.before and choose.one_in(2) else []
        loop = block("while not sess.should_stop():", [*runs.run(fetches, "2 * step:2 * step + 3"), "step += 1"])
        parts = [["step = 0", *loop]]
    else:
        parts = runs.make().parts
    listed = f"hooks=[{', '.join(hooks)}]"
    if kind == "monitored":
        return Managed([f"with tf.train.{choose.pick('', 'Singular')}MonitoredSession({listed}) as sess:"], parts)
    saves = choose.one_in(2)
    options = f', checkpoint_dir="run", {_NO_SUMMARIES}{choose.perhaps("save_checkpoint_steps=2")}' if saves else ""
    header = f"with tf.train.MonitoredTrainingSession({listed}{options}) as sess:"
    return Managed([header], parts)
