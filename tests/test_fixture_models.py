"""The models of some fixtures, checkpointed and exported after their programs have run."""

from dataclasses import replace

import pytest

import migrator
from tests.verify.fixture import fixtures

EXPORT = """
tf.train.Checkpoint(model=model).write("checkpoint/model")
tf.saved_model.save(model, "exported")
loaded = tf.saved_model.load("exported")
"""
# What the loaded model is asked, and the line of the program's own output that TensorFlow 1 answered it with.
QUESTIONS = {
    "lookup-tables": ("print([one.decode() for one in loaded.predict([['icy', 'wet'], ['dry', 'warm']]).numpy()])", -1),
    "optimizer-subclass": ("print(7, loaded.compute_loss(data).numpy())", -2),
}


@pytest.mark.parametrize("name", QUESTIONS)
def test_the_loaded_model_answers_as_the_program_did(name, new_python, tmp_path):
    (fixture,) = (one for one in fixtures() if one.folder.name == name)
    question, line = QUESTIONS[name]
    changes = [
        replace(one, after=one.after + (EXPORT + question).encode()) if one.path == "main.py" else one
        for one in migrator.migrate(fixture.source).changes
    ]
    (run,) = fixture.run(new_python, tmp_path.resolve(), changes)
    assert run.how == "finished", run.error
    *printed, answer = run.printed.splitlines()
    assert answer == printed[line]
