import threading

import pytest

from ocl3dss_ros.native.threads import each


@pytest.mark.parametrize("threads", [1, 2, 9])
@pytest.mark.parametrize("count", [0, 1, 50])
def test_each_item_is_worked_once_and_results_keep_their_order(threads, count):
    seen = []
    assert each(lambda n: seen.append(n) or -n, range(count), threads) == [-n for n in range(count)]
    assert sorted(seen) == [*range(count)]


def test_the_order_holds_when_the_first_item_ends_last():
    last_is_done = threading.Event()

    def work(number):
        if number == 0:
            assert last_is_done.wait(30)
        if number == 3:
            last_is_done.set()
        return number

    assert each(work, range(4), 2) == [0, 1, 2, 3]


@pytest.mark.parametrize("in_the_caller", [False, True])
def test_an_error_on_either_thread_reaches_the_caller_and_no_thread_stays(in_the_caller):
    caller, both, workers = threading.current_thread(), threading.Barrier(2), set()

    def work(_):
        workers.add(threading.current_thread())
        both.wait(30)
        if (threading.current_thread() is caller) == in_the_caller:
            raise KeyError("lost")

    with pytest.raises(KeyError, match="lost"):
        each(work, range(2), 2)
    assert [worker for worker in workers if worker.is_alive()] == [caller]
