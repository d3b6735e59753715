"""An executor on a Dask scheduler, or on Slurm through dask-jobqueue."""

import shutil
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from typing import Any

from napari_skinseg.errors import SkinsegError

_SLURM_EXTRAS = ("queue", "account", "interface", "host", "gpus")
_SLURM_DEFAULTS = {"cores": 4, "memory": "8GB", "walltime": "04:00:00", "jobs": 5}


@contextmanager
def executor_at(scheduler: str | None) -> Iterator[Executor | None]:
    """`scheduler` is an address, or "slurm" or "slurm:queue=NAME,jobs=5". None opens no port."""
    if not scheduler:
        yield None
        return
    try:
        import distributed
    except ImportError:
        raise SkinsegError(
            "A cluster needs Dask. Install napari-skinseg with its 'cluster' extra."
        ) from None
    with ExitStack() as stack:
        target: Any = scheduler
        if scheduler.partition(":")[0] == "slurm":
            if not shutil.which("sbatch"):
                raise SkinsegError(
                    "Slurm's sbatch was not found. Run this on the cluster's login node."
                )
            target, jobs = slurm_cluster(scheduler)
            stack.enter_context(target).scale(jobs=jobs)
        try:
            client = stack.enter_context(
                distributed.Client(target, timeout=10, set_as_default=False)
            )
        except (OSError, ValueError) as error:
            raise SkinsegError(
                f"No Dask scheduler answers at {scheduler}. Check the address, and that it runs."
            ) from error
        yield client.get_executor(pure=False)


def slurm_cluster(scheduler: str) -> tuple[Any, int]:
    """A cluster with no jobs yet, and how many to ask for. Each job runs one fit at a time."""
    from dask_jobqueue import SLURMCluster

    stated = dict(
        part.partition("=")[::2] for part in scheduler.partition(":")[2].split(",") if part
    )
    settings: dict[str, Any] = _SLURM_DEFAULTS | stated
    if unknown := set(settings) - {*_SLURM_DEFAULTS, *_SLURM_EXTRAS}:
        raise SkinsegError(
            f"'{min(unknown)}' is not a Slurm setting. See docs/cluster.md for the list."
        )
    if not all(str(settings.get(name, 1)).isdecimal() for name in ("cores", "jobs", "gpus")):
        raise SkinsegError("Slurm's cores, jobs and gpus must be whole numbers.")
    jobs = int(settings.pop("jobs"))
    cores = int(settings.pop("cores"))
    gpus = settings.pop("gpus", None)
    listening = {"dashboard_address": None, "host": settings.pop("host", None)}
    cluster = SLURMCluster(
        cores=1,
        processes=1,
        job_cpu=cores,
        job_name="skinseg",
        job_extra_directives=[f"--gpus={gpus}"] if gpus else [],
        job_script_prologue=["export HF_HUB_OFFLINE=1"],
        scheduler_options=listening,
        **settings,
    )
    return cluster, jobs
