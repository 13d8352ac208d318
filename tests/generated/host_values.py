"""A Python value that graph code reads, and the statements by which host code changes it."""

from __future__ import annotations

from dataclasses import dataclass, replace

from tests.generated.model import Choices, Graph


@dataclass(frozen=True)
class HostValue:
    """`binding` makes the global `name`. Without a name it is the graph's first statement."""

    name: str
    binding: str
    place: str
    changes: tuple[str, ...] = ()


_CONFIG = """class Config(object):
    scale = 1.0

    def anneal(self):
        self.scale = 0.9 * self.scale


config = Config()"""
_VALUES = (
    HostValue("", "$scale = 1.0", "$scale"),
    HostValue("", '$options = {"scale": 1.0}', '$options["scale"]', ("$options.update(scale=0.75)",)),
    HostValue("config", _CONFIG, "config.scale", ("config.anneal()", 'setattr(config, "scale", 0.75)')),
    HostValue("hyper", 'hyper = {"scale": 1.0}', 'hyper["scale"]', ("hyper.update(scale=0.75)",)),
    HostValue("scales", "scales = [1.0]", "scales[-1]", ("scales.append(0.75)",)),
    HostValue("table", "table = np.ones(2, np.float32)", "table[0]", ("table.fill(0.75)", "table[:] = table * 0.9")),
    HostValue("FLAGS", 'tf.app.flags.DEFINE_float("scale", 1.0, "")\nFLAGS = tf.app.flags.FLAGS', "FLAGS.scale"),
)


def draw_host_value(choose: Choices, graph: Graph) -> HostValue:
    value = choose.among(_VALUES)
    forms = ("{} = 0.5", "{} = 1.25", "{} *= 0.8", "{} += 0.125", "{} = np.random.uniform(0.5, 1.0)")
    value = replace(value, changes=(*value.changes, *(form.format(value.place) for form in forms)))
    if value.name:
        graph.shared[value.name] = value.binding
        graph.host_changes += value.changes
    return value
