"""Summaries and event files."""

import pytest
import tensorflow as tf

from migrator.support.inputs import Input
from migrator.support.library.summaries import Event, FileWriter, Summary
from migrator.support.replay import creates_variables
from migrator.support.steps import build
from tests.calling import call_with
from tests.library import programs

X = Input(tf.float32, [2, 3])


class Model:
    def __init__(self, v1):
        self.v1 = v1
        build(self.graph, X)

    @creates_variables
    def graph(self, x):
        return programs.summarize(self.v1, x)

    @tf.function(autograph=False)
    def summarize(self, x):
        return self.graph(x)


def test_tags_and_values_are_the_same_in_every_step(v1, recorded, mode):
    model = Model(v1)
    for _ in range(2):
        merged = call_with(model.summarize, [X], programs.SUMMARIZED)
        assert [programs.describe(Summary.FromString(each)) for each in merged] == recorded["summaries"]


def test_merge_all_of_nothing(v1):
    assert v1.summary.merge_all() is None


def test_events_can_be_read_before_the_writer_is_closed(tmp_path):
    writer = FileWriter(tmp_path / "new/run", filename_suffix=".mine")
    writer.add_summary(Summary(value=[Summary.Value(tag="by_hand", simple_value=2)]), tf.constant(7))
    (path,) = (tmp_path / "new/run").glob("events.out.tfevents.*.mine")
    version, event = (Event.FromString(record.numpy()) for record in tf.data.TFRecordDataset(str(path)))
    assert (version.file_version, event.step, event.summary.value[0].tag) == ("brain.Event:2", 7, "by_hand")


def test_tensorboard_reads_the_log(v1, tmp_path):
    reader = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    model = Model(v1)
    for steps in ([0, 10], [20]):
        with FileWriter(tmp_path) as writer:
            for step in steps:
                writer.add_summary(model.summarize(programs.SUMMARIZED * step)[0], step)
    log = reader.EventAccumulator(str(tmp_path)).Reload()
    assert [(event.step, event.value) for event in log.Scalars("a_loss")] == [(0, 0), (10, 8.75), (20, 17.5)]
    assert log.Tags()["histograms"] == ["layer/w_0", "layer_1/w_0"]
    assert log.Tags()["images"] == ["picture/image"]
