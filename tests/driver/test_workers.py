import os

import pytest

from migrator.workers import spread

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def doubled(number):
    if number < 0:
        os._exit(1)
    return number * 2


@pytest.mark.parametrize("workers", [1, 3])
def test_answers_come_in_the_order_of_the_jobs(workers):
    assert list(spread(doubled, range(50), workers, died=str)) == list(range(0, 100, 2))


@pytest.mark.parametrize("together", [1, 4])
def test_only_a_job_that_kills_its_process_is_answered_for(together):
    assert list(spread(doubled, [1, 2, -3, 4, 5, -6], 2, str, together)) == [2, 4, "-3", 8, 10, "-6"]
