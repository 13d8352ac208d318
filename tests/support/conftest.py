import pytest
import tensorflow as tf

from migrator.support.seeds import set_random_seed
from migrator.support.store import reset_variables


@pytest.fixture(autouse=True)
def empty_store():
    reset_variables()
    yield
    set_random_seed(None)


@pytest.fixture(params=["traced", "eager"])
def either_mode(request):
    tf.config.run_functions_eagerly(request.param == "eager")
    yield
    tf.config.run_functions_eagerly(False)
