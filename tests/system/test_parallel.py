from threadpoolctl import threadpool_info, threadpool_limits

from linfit.system.parallel import tuned_for_blocks


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_runs_that_overlap_give_blas_its_threads_back():
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        first, second = tuned_for_blocks(), tuned_for_blocks()
        first.__enter__(), second.__enter__()
        first.__exit__(None, None, None)
        assert blas_threads() <= {1}
        second.__exit__(None, None, None)
        assert blas_threads() == before
