import multiprocessing
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_info

from bagwise.ensemble.batches import even_stretches, learner_batches, tree_batches
from bagwise.ensemble.parallel import on_threads, single_threaded


def covered(slices):
    assert all(part.stop > part.start for part in slices)
    return [index for part in slices for index in range(part.start, part.stop)]


@given(st.integers(0, 9), st.integers(1, 300), st.integers(1, 10**7), st.sampled_from([None, 1, 7]))
def test_batches_hold_every_member_once_and_in_order(start, size, n_rows, n_jobs):
    for batches in (tree_batches, learner_batches):
        assert covered(batches(start, start + size, n_rows, n_jobs)) == [
            *range(start, start + size)
        ]
    assert covered(even_stretches(size, start, n_rows % 50, n_jobs)) == [*range(size)]


def squares(n):
    return list(on_threads(lambda power, base: base**power, 2, range(n), 2))


def test_threads_serve_several_callers_and_their_own_jobs():
    with ThreadPoolExecutor(3) as callers:
        assert list(callers.map(squares, [3, 4, 2])) == [[0, 1, 4], [0, 1, 4, 9], [0, 1]]
    assert list(on_threads(lambda _, n: squares(n), None, [2, 3], 2)) == [[0, 1], [0, 1, 4]]


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_a_forked_process_gets_threads_of_its_own():
    squares(5)
    with multiprocessing.get_context("fork").Pool(1) as child:
        assert child.apply_async(squares, [3]).get(timeout=30) == [0, 1, 4]


AFTER_MAIN = """
import threading
from bagwise.ensemble.parallel import on_threads

def work():
    threading.main_thread().join()
    print(list(on_threads(pow, 2, range(4), 2)))

threading.Thread(target=work).start()
"""


def test_a_thread_may_outlive_the_main_one():
    done = subprocess.run([sys.executable, "-c", AFTER_MAIN], capture_output=True, text=True)
    assert done.stdout == "[1, 2, 4, 8]\n", done.stderr


def test_a_thread_that_outlasts_the_callers_limit_does_not_bring_it_back():
    inner = ExitStack()
    with ThreadPoolExecutor(1) as other:
        before = threadpool_info()
        with single_threaded():
            other.submit(lambda: inner.enter_context(single_threaded())).result()
        other.submit(inner.close).result()
        assert threadpool_info() == before
