import asyncio
import math

import pytest

from kubedefer.runtime.deadlines import Deadlines, Limit

pytestmark = pytest.mark.looptime


async def work(deadlines, limit, seconds):
    """How it ended, and after how long."""
    clock = asyncio.get_running_loop().time
    began = clock()
    try:
        with Limit(deadlines, began + limit):
            await asyncio.sleep(seconds)
    except TimeoutError:
        return "late", round(clock() - began, 3)
    return "done", round(clock() - began, 3)


async def test_each_limit_ends_at_its_own_time_in_whatever_order_they_were_set():
    deadlines = Deadlines()
    cases = [(30, 99), (5, 99), (2, 1), (math.inf, 500), (10, 99), (10, 99)]
    ends = await asyncio.gather(*(work(deadlines, *case) for case in cases))
    assert ends == [("late", 30), ("late", 5), ("done", 1), ("done", 500), ("late", 10), ("late", 10)]


async def test_the_timer_of_a_limit_that_was_kept_ends_no_later_one():
    deadlines = Deadlines()
    assert await work(deadlines, 10, 9) == ("done", 9)
    assert await work(deadlines, 10, 9) == ("done", 9)
    assert await work(deadlines, 10, 11) == ("late", 10)
    assert asyncio.current_task().cancelling() == 0


def test_the_timer_of_an_earlier_loop_is_not_relied_on():
    deadlines = Deadlines()
    asyncio.run(work(deadlines, 0.05, 0))  # it leaves a timer set
    assert asyncio.run(work(deadlines, 0.1, 60))[0] == "late"


async def test_a_limit_that_has_passed_already_ends_at_once():
    assert await work(Deadlines(), -1, 5) == ("late", 0)


@pytest.mark.parametrize("inner", [5, 9])
async def test_an_outer_limit_is_not_taken_for_an_inner_one(inner):
    deadlines = Deadlines()
    with pytest.raises(TimeoutError), Limit(deadlines, asyncio.get_running_loop().time() + 5):
        await work(deadlines, inner, 99)


async def test_a_cancellation_from_outside_stays_one_even_as_the_limit_ends():
    async def stubborn():
        with Limit(Deadlines(), asyncio.get_running_loop().time() + 5):
            try:
                await asyncio.sleep(99)
            finally:
                await asyncio.sleep(99)

    task = asyncio.create_task(stubborn())
    await asyncio.sleep(6)
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()
