"""An executor on a Dask scheduler, or on Slurm through dask-jobqueue."""

import shutil
import subprocess
import threading
import uuid
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from typing import Any

from napari_skinseg.errors import SkinsegError

_SLURM_EXTRAS = ("queue", "account", "interface", "host", "gpus")
_SLURM_DEFAULTS = {"cores": 4, "memory": "8GB", "walltime": "04:00:00", "jobs": 5}
_ENDED = (
    "Slurm has ended all the jobs before the work was done, probably at their walltime; the"
    " slurm-*.out files say why. Finished folds and trials are kept, so run the same command again,"
    " if need be with a longer walltime=HH:MM:SS."
)

QUEUE_SECONDS = 20.0


@contextmanager
def executor_at(scheduler: str | None) -> Iterator[Executor | None]:
    """An executor at an address, or at "slurm" or "slurm:queue=NAME,jobs=5".

    Without a scheduler it is None, and no port is opened.
    """
    if not scheduler:
        yield None
        return
    try:
        import distributed
    except ImportError:
        raise SkinsegError(
            "A cluster needs Dask. Install napari-skinseg with its 'cluster' extra."
        ) from None
    connect = _on_slurm if scheduler.partition(":")[0] == "slurm" else _connect
    try:
        with connect(scheduler) as client:
            yield client.get_executor(pure=False)
    except distributed.KilledWorker as error:
        raise SkinsegError(
            "One fit has stopped several workers in turn. Give them more memory or more time."
        ) from error


def _connect(scheduler: Any) -> Any:
    from distributed import Client

    try:
        return Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SkinsegError(
            f"No Dask scheduler answers at {scheduler}. Check the address, and that it runs."
        ) from error


@contextmanager
def _on_slurm(scheduler: str) -> Iterator[Any]:
    """A client that gives up when Slurm has ended all of its jobs, as Dask would wait for ever."""
    if not shutil.which("sbatch"):
        raise SkinsegError("Slurm's sbatch was not found. Run this on the cluster's login node.")
    cluster, jobs = slurm_cluster(scheduler)
    finished = threading.Event()
    abandoned = threading.Event()

    def watch_queue() -> None:
        while not finished.wait(QUEUE_SECONDS):
            if not cluster.scheduler.workers and _has_left_queue(cluster.job_name):
                abandoned.set()
                client.close()  # This cancels whatever is being waited for.
                return

    with cluster, _connect(cluster) as client:
        _submit(cluster, jobs)
        threading.Thread(target=watch_queue, daemon=True).start()
        try:
            yield client
        except Exception as error:
            if abandoned.is_set():
                raise SkinsegError(_ENDED) from error
            raise
        finally:
            finished.set()


def _submit(cluster: Any, jobs: int) -> None:
    trial = subprocess.run(
        ["sbatch", "--test-only"], input=cluster.job_script(), capture_output=True, text=True
    )
    if trial.returncode:
        raise SkinsegError(f"Slurm refuses the jobs ({trial.stderr.strip()}). Check the settings.")
    cluster.scale(jobs=jobs)
    cluster.sync(lambda: cluster)  # Awaiting a cluster waits until its jobs are in the queue.


def _has_left_queue(job_name: str) -> bool:
    """Whether Slurm lists none of the jobs. False if it does not answer."""
    listed = subprocess.run(["squeue", "--noheader", f"--name={job_name}"], capture_output=True)
    return listed.returncode == 0 and not listed.stdout.strip()


def slurm_cluster(scheduler: str) -> tuple[Any, int]:
    """A cluster with no jobs yet, and how many to ask for. Each job runs one fit at a time."""
    from dask_jobqueue import SLURMCluster

    pairs = [part.partition("=") for part in scheduler.partition(":")[2].split(",") if part]
    stated = {name.strip(): value.strip() for name, _, value in pairs}
    settings: dict[str, Any] = _SLURM_DEFAULTS | stated
    known = [*_SLURM_DEFAULTS, *_SLURM_EXTRAS]
    if unknown := set(settings) - set(known):
        raise SkinsegError(
            f"'{min(unknown)}' is not a Slurm setting. Choose from: {', '.join(known)}."
        )
    if not all(str(settings.get(name, 1)).isdecimal() for name in ("cores", "jobs", "gpus")):
        raise SkinsegError("Slurm's cores, jobs and gpus must be whole numbers.")
    if not (int(settings["cores"]) and int(settings["jobs"])):
        raise SkinsegError("Slurm needs at least one job, with at least one core.")
    jobs = int(settings.pop("jobs"))
    cores = int(settings.pop("cores"))
    gpus = settings.pop("gpus", None)
    listening = {"dashboard_address": None, "host": settings.pop("host", None)}
    cluster = SLURMCluster(
        cores=1,
        processes=1,
        job_cpu=cores,
        job_name=f"skinseg-{uuid.uuid4().hex[:8]}",
        job_extra_directives=[f"--gpus={gpus}"] if gpus else [],
        job_script_prologue=["export HF_HUB_OFFLINE=1"],
        scheduler_options=listening,
        **settings,
    )
    return cluster, jobs
