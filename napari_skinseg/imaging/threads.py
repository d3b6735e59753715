"""How many threads heavy work may use."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

_MOST = 8


def usable_threads() -> int:
    """The cores that this process may run on, unless OMP_NUM_THREADS states a number."""
    return within_thread_limit(
        _stated("OMP_NUM_THREADS") or min(_MOST, os.process_cpu_count() or 1)
    )


def within_thread_limit(threads: int) -> int:
    """No more than OMP_THREAD_LIMIT, which a Slurm job sets to its cores."""
    return min(threads, _stated("OMP_THREAD_LIMIT") or threads)


def in_parallel[Part, Result](
    work: Callable[[Part], Result], parts: Iterable[Part]
) -> list[Result]:
    workers = min(4, usable_threads())
    with _thread_pools().limit(limits=1, user_api="blas"), ThreadPoolExecutor(workers) as pool:
        return list(pool.map(work, parts))


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _stated(variable: str) -> int:
    stated = os.environ.get(variable, "").partition(",")[0].strip()
    return int(stated) if stated.isdecimal() else 0
