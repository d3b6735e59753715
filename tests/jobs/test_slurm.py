"""Slurm's three commands are stood in for by scripts, which run real workers on this computer."""

import os
import socket
import ssl
import sys
import time
import urllib.error
import urllib.request

import psutil
import pytest

import napari_skinseg as skinseg
from napari_skinseg.methods.contract import Budget
from napari_skinseg.training import cluster
from napari_skinseg.training.cluster import executor_at, slurm_cluster
from tests.making import needs_dask

dask = pytest.importorskip("dask", reason="needs the cluster extra")
pytest.importorskip("dask_jobqueue", reason="needs the cluster extra")
pytest.importorskip("cryptography", reason="needs the cluster extra")

SLURM = "slurm:jobs=1,cores=1,host=127.0.0.1"
# The job waits in the queue, runs until the file `walltime` appears, and is then killed.
RUN = """[ "$1" != --test-only ] || exit 0
cp "$1" job.sh; touch queued
(sleep 0.5; set -m; bash job.sh & while [ -e job.sh -a ! -e walltime ]; do sleep 0.1; done
 kill -9 -- -$!; rm queued) >/dev/null 2>&1 &
echo Submitted batch job 7"""


@pytest.fixture(scope="module", autouse=True)
def keys(tmp_path_factory):
    """Where a run's keys lie. The folder must outlast them."""
    folder = tmp_path_factory.mktemp("keys")
    with dask.config.set({"jobqueue.slurm.shared-temp-directory": str(folder)}):
        yield folder


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    if sys.platform == "win32":
        pytest.skip("Slurm does not run on Windows")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr(cluster, "QUEUE_SECONDS", 0.1)

    def install(sbatch):
        commands = {"squeue": "[ ! -e queued ] || echo 7", "scancel": "true", "sbatch": sbatch}
        for name, text in commands.items():
            (tmp_path / name).write_text(f"#!/usr/bin/env bash\n{text}\n")
            (tmp_path / name).chmod(0o755)

    yield install
    (tmp_path / "walltime").touch()


def test_a_run_that_outlasts_its_walltime_stops_and_says_so(slurm, tmp_path):
    slurm(RUN)
    with pytest.raises(skinseg.SkinsegError, match="walltime"), executor_at(SLURM) as executor:
        in_time = executor.submit(abs, -3).result(timeout=120)
        endless = executor.submit(time.sleep, 3600)
        (tmp_path / "walltime").touch()
        endless.result(timeout=120)
    assert (in_time, endless.cancelled()) == (3, True)


def test_jobs_that_end_before_their_workers_start_are_not_waited_for(slurm):
    slurm("echo Submitted batch job 7")
    with pytest.raises(skinseg.SkinsegError, match="ended all"), executor_at(SLURM) as executor:
        executor.submit(abs, -3).result(timeout=120)


def test_slurms_refusal_is_passed_on(slurm):
    slurm("echo 'sbatch: error: invalid partition' >&2; exit 1")
    with pytest.raises(skinseg.SkinsegError, match="invalid partition"), executor_at(SLURM):
        pass


@needs_dask
def test_the_slurm_job_script():
    cluster, jobs = slurm_cluster("slurm:queue=short,jobs=3,cores=6,gpus=1,host=127.0.0.1")
    with cluster:
        script = cluster.job_script()
    assert jobs == 3
    assert [
        part
        for part in (
            "#SBATCH -p short",
            "--cpus-per-task=6",
            "--gpus=1",
            "--nthreads 1",
            "HF_HUB_OFFLINE=1",
        )
        if part not in script
    ] == []
    with pytest.raises(skinseg.SkinsegError, match="'colour' is not"):
        slurm_cluster("slurm:colour=red")
    with pytest.raises(skinseg.SkinsegError, match="at least one job"):
        slurm_cluster("slurm:jobs=0")


@needs_dask
def test_the_sites_own_prologue_and_directives_stay():
    site = {"job-script-prologue": ["module load x"], "job-extra-directives": ["--qos=short"]}
    with dask.config.set({f"jobqueue.slurm.{name}": each for name, each in site.items()}):
        cluster, _ = slurm_cluster(f"{SLURM},gpus=1")
        with cluster:
            lines = cluster.job_script().splitlines()
    assert {"module load x", "#SBATCH --qos=short", "#SBATCH --gpus=1"} <= set(lines)


@needs_dask
def test_the_scheduler_listens_at_one_address_and_only_to_its_own_workers(keys, monkeypatch):
    def listening():
        sockets = psutil.Process().net_connections("tcp")
        return {each.laddr for each in sockets if each.status == psutil.CONN_LISTEN}

    monkeypatch.setattr("distributed.utils.get_ip", lambda: "127.0.0.1")
    before = listening()
    cluster, _ = slurm_cluster("slurm")
    with cluster:
        opened = listening() - before
        assert {each.ip for each in opened} == {"127.0.0.1"}
        port = int(cluster.scheduler_address.rpartition(":")[2])
        keyless = ssl.create_default_context()
        keyless.check_hostname = False
        keyless.verify_mode = ssl.CERT_NONE
        with (
            pytest.raises(OSError),
            socket.create_connection(("127.0.0.1", port), 30) as plain,
            keyless.wrap_socket(plain) as stranger,
        ):
            if not stranger.recv(1):  # Dask greets whoever it accepts.
                raise ConnectionResetError
        (web,) = (each.port for each in opened if each.port != port)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with pytest.raises(urllib.error.HTTPError, match="404"):
            direct.open(f"http://127.0.0.1:{web}/json/identity.json")
        assert web != 8787
        assert {path.stat().st_mode & 0o077 for path in keys.iterdir()} == {0}


def test_a_fit_takes_no_more_threads_than_its_job_has_cores(slurm):
    def threads_of(budget):
        import torch

        from napari_skinseg.methods.fitting import seeded

        with seeded(budget):
            return torch.get_num_threads()

    slurm(RUN)
    with executor_at(SLURM) as executor:
        assert executor.submit(threads_of, Budget(steps=1, threads=8)).result(timeout=300) == 1
