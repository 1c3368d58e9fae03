import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from ocl3dss_ros.native.threads import both, each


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
def test_an_error_on_either_thread_reaches_the_caller(in_the_caller):
    caller = threading.current_thread()
    together = threading.Barrier(2)

    def work(_):
        together.wait(30)
        if (threading.current_thread() is caller) == in_the_caller:
            raise KeyError("lost")

    with pytest.raises(KeyError, match="lost"):
        each(work, range(2), 2)


def test_a_threads_helpers_are_its_own_and_end_with_it():
    def helper():
        together = threading.Barrier(2)
        workers = each(lambda _: (together.wait(30), threading.current_thread())[1], range(2), 2)
        return ({*workers} - {threading.current_thread()}).pop()

    with ThreadPoolExecutor(1) as other:
        theirs = other.submit(helper).result()
        assert theirs.is_alive() and theirs is not helper()
    theirs.join(30)
    assert not theirs.is_alive()


def test_with_one_thread_both_calls_keep_their_order():
    calls = []
    assert both(lambda: calls.append(1) or "a", lambda: calls.append(2) or "b", 1) == ("a", "b")
    assert calls == [1, 2]
