"""An executor on a Dask scheduler, or on Slurm through dask-jobqueue."""

import shutil
import ssl
import subprocess
import threading
import uuid
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from napari_skinseg.errors import SkinsegError

_SLURM_EXTRAS = ("queue", "account", "interface", "host", "gpus")
_SLURM_DEFAULTS = {"cores": 4, "memory": "8GB", "walltime": "04:00:00", "jobs": 5}
# Dask always opens a port for web pages. This one is local, and is given no page to serve.
_NOWHERE = "127.0.0.1:0"
_WORKER_PAGES = "DASK_DISTRIBUTED__WORKER__HTTP__ROUTES"
_NEEDS_EXTRA = (
    "A cluster needs Dask and cryptography. Install napari-skinseg with its 'cluster' extra."
)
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
        raise SkinsegError(_NEEDS_EXTRA) from None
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


def _temporary_security() -> Any:
    """Python leaves the error of a connection that ends abruptly in OpenSSL's queue, where it
    breaks the next healthy one (CPython issue 148594). Dask's messages state their own length, so
    such an end need not be an error."""
    from distributed import Security

    def tolerant(arguments: dict[str, Any]) -> dict[str, Any]:
        arguments["ssl_context"].options |= ssl.OP_IGNORE_UNEXPECTED_EOF
        return arguments

    class TolerantSecurity(Security):
        def get_connection_args(self, role: str) -> dict[str, Any]:
            return tolerant(super().get_connection_args(role))

        def get_listen_args(self, role: str) -> dict[str, Any]:
            return tolerant(super().get_listen_args(role))

    return TolerantSecurity.temporary()


def slurm_cluster(scheduler: str) -> tuple[Any, int]:
    """A cluster with no jobs yet, and how many to ask for. Each job runs one fit at a time."""
    import dask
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
    gpus = [f"--gpus={settings.pop('gpus')}"] if "gpus" in settings else []
    listening = _scheduler_options(settings.pop("host", None), settings.get("interface"))
    exports = ["HF_HUB_OFFLINE=1", f"OMP_THREAD_LIMIT={cores}", f"{_WORKER_PAGES}='[]'"]
    try:
        # Only a holder of this run's temporary key can connect.
        security = _temporary_security()
    except ImportError:
        raise SkinsegError(_NEEDS_EXTRA) from None
    with dask.config.set({"distributed.scheduler.http.routes": []}):
        cluster = SLURMCluster(
            cores=1,
            processes=1,
            job_cpu=cores,
            job_name=f"skinseg-{uuid.uuid4().hex[:8]}",
            job_extra_directives=[*_site_list("job-extra-directives", "job-extra"), *gpus],
            job_script_prologue=[
                *_site_list("job-script-prologue", "env-extra"),
                *(f"export {each}" for each in exports),
            ],
            worker_extra_args=[
                *_site_list("worker-extra-args", "extra"),
                *("--no-dashboard", "--dashboard-address", _NOWHERE),
            ],
            security=security,
            shared_temp_directory=_site("shared-temp-directory") or str(Path.cwd()),
            scheduler_options=listening,
            **settings,
        )
    return cluster, jobs


def _scheduler_options(host: str | None, interface: str | None) -> dict[str, Any]:
    """Listen at one address: the stated one, the site's, or the one that Dask would announce."""
    from distributed.utils import get_ip

    options = dict(_site("scheduler-options") or {})
    if host:
        options |= {"host": host, "interface": None}
    elif not (interface or _site("interface") or options.keys() & {"host", "interface"}):
        options["host"] = get_ip()
    return options | {"dashboard": False, "dashboard_address": _NOWHERE}


def _site(name: str) -> Any:
    """A setting from the cluster's or the user's own jobqueue.yaml."""
    import dask

    return dask.config.get(f"jobqueue.slurm.{name}", None)


def _site_list(name: str, older_name: str) -> list[str]:
    return list(_site(name) or _site(older_name) or ())
