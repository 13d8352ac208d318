"""Viterbi decoding and the projector's settings, which run outside any step."""

import re

import tensorflow as tf

from migrator.support.checkpoints import Checkpoints
from tests.library import programs


def test_viterbi_paths(v1, recorded):
    assert programs.best_paths(v1) == recorded["paths"]


def test_projector_settings_print_as_the_protocol_buffer_did(v1, recorded):
    assert str(programs.configure_projector(v1)) == recorded["projector"]


def test_the_projector_finds_its_variable_in_the_checkpoint(v1, tmp_path):
    with v1.variable_scope("net"):
        words = v1.get_variable("words", [4, 2])
    path = Checkpoints().save(tmp_path / "model")
    with v1.summary.FileWriter(tmp_path) as writer:
        v1.contrib.tensorboard.plugins.projector.visualize_embeddings(writer, programs.configure_projector(v1))
    [key] = re.findall('tensor_name: "(.*)"', (tmp_path / "projector_config.pbtxt").read_text())
    assert (tf.train.load_checkpoint(path).get_tensor(key) == words.numpy()).all()
