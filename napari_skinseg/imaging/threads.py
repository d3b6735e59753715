"""How many threads heavy work may use."""

import os

_MOST = 8


def usable_threads() -> int:
    """The cores that this process may run on, unless OMP_NUM_THREADS states a number."""
    return within_thread_limit(
        _stated("OMP_NUM_THREADS") or min(_MOST, os.process_cpu_count() or 1)
    )


def within_thread_limit(threads: int) -> int:
    """No more than OMP_THREAD_LIMIT, which a Slurm job sets to its cores."""
    return min(threads, _stated("OMP_THREAD_LIMIT") or threads)


def _stated(variable: str) -> int:
    stated = os.environ.get(variable, "").partition(",")[0].strip()
    return int(stated) if stated.isdecimal() else 0
