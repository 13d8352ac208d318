"""The rules of comparison, on recordings made up here."""

import numpy as np
import pytest

from migrator.verify.compare import compare
from migrator.verify.recording import Recording, Value, Variable
from migrator.verify.tolerance import Tolerance


def variable(name, *values, trainable=True, first_step=0):
    history = [Value(first_step + step, np.ravel(value)) for step, value in enumerate(values)]
    return Variable(name, np.shape(values[0]), history[0].numbers.dtype.name, trainable, history)


def verdict(old, new, **bounds):
    sides = (Recording(printed=side) if isinstance(side, str) else Recording(variables=side) for side in (old, new))
    return compare(*sides, Tolerance(**bounds))


@pytest.mark.parametrize(
    ("old", "new", "answer"),
    [
        ("loss 0.1234", "loss 0.1235", "equal"),
        ("loss 0.1234", "loss 0.1237", "different"),
        ("[1.  2.5]", "[0.99999994 2.5       ]", "equal"),
        ("0.5", "0.6", "different"),
        ("step 100000", "step 100001", "different"),
        ("loss 1.0", "cost 1.0", "different"),
        ("1.0 2.0", "1.0", "different"),
        ("1.0 nan", "1.0 0.0", "different"),
        ("1e-7", "-1e-7", "equal"),
        ('Tensor("x:0", shape=(?, 2))\n1.0', "<tf.Tensor 'x:0' shape=(None, 2)>\n1.0", "equal"),
        ("(?, 2)", "(None, 2)", "equal"),
        ("(?, 2)", "(8, 2)", "different"),
        ("", "", "could not tell"),
    ],
)
def test_printed(old, new, answer):
    assert verdict(old, new).answer == answer


@pytest.mark.parametrize(
    ("old", "new", "answer"),
    [
        ([0.0, 1.0, 1.0000001, 2.0], [0.0, 1.0, 2.0], "equal"),
        ([0.0, 1.0, 2.0], [0.0, 2.0], "different"),
        ([0.0, 2.0], [0.0, 1.0, 2.0], "different"),
        ([0.0, np.nan], [0.0, np.nan], "equal"),
        ([0.0, np.nan], [0.0, 1.0], "different"),
        ([0.0, np.inf], [0.0, 1.0], "different"),
        ([0, 10**6], [0, 10**6 + 1], "different"),
    ],
)
def test_histories(old, new, answer):
    assert verdict([variable("w", *old)], [variable("w", *new)]).answer == answer


def test_default_tolerance_grows_and_a_given_one_does_not():
    def sides(step):
        return [variable("w", 1.0, first_step=step)], [variable("w", 1.0005, first_step=step)]

    assert verdict(*sides(0)).answer == "different"
    assert verdict(*sides(1000)).answer == "equal"
    assert verdict(*sides(1000), rtol=1e-4, atol=0).answer == "different"


def test_names_outrank_values():
    old, new = [variable("a/w", 1.0), variable("b/w", 2.0)], [variable("a/w", 2.0), variable("b/w", 1.0)]
    assert verdict(old, new).answer == "different"


def test_renamed_weights_are_still_compared():
    result = verdict([variable("w", [1.0, 2.0])], [variable("kernel", [1.0, 3.0])])
    assert (
        result.reason
        == "w (now kernel) differs from its first value (step 0), most at [1]\n  before: 2.0\n  after:  3.0"
    )


def test_metrics_whose_numbers_shifted_are_paired_by_their_values():
    def totals(first, second, last):
        return [variable(first, 0.0, 1.0, trainable=False), variable(second, 0.0, last, trainable=False)]

    old = totals("mean_1/total", "mean_2/total", 2.0)
    assert verdict(old, totals("mean/total", "mean_1/total", 2.0)).answer == "equal"
    assert verdict(old, totals("mean/total", "mean_1/total", 3.0)).answer == "different"


def test_unpaired_variables_are_named_and_the_rest_compared():
    old = [variable("w", 1.0, 2.0), variable("beta1_power", 0.9, 0.81, trainable=False)]
    result = verdict(old, [variable("w", 1.0, 2.0), variable("iteration", 0, 1, trainable=False)])
    assert result.answer == "equal"
    assert [note.rpartition(": ")[2] for note in result.notes] == ["beta1_power", "iteration"]


def test_constants_alone_do_not_prove_a_training():
    old = [variable("c", 1.0), variable("w", [1.0], [2.0])]
    assert verdict(old, [variable("c", 1.0)]).answer == "could not tell"
