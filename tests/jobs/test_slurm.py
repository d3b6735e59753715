"""Slurm's three commands are stood in for by scripts, which run real workers on this computer."""

import os
import sys
import time

import pytest

import napari_skinseg as skinseg
from napari_skinseg.jobs import cluster
from napari_skinseg.jobs.cluster import executor_at, slurm_cluster
from tests.making import needs_dask

pytest.importorskip("dask_jobqueue", reason="needs the cluster extra")

SLURM = "slurm:jobs=1,cores=1,host=127.0.0.1"
# The job waits in the queue, runs until the file `walltime` appears, and is then killed.
RUN = """[ "$1" != --test-only ] || exit 0
cp "$1" job.sh; touch queued
(sleep 0.5; set -m; bash job.sh & until [ -e walltime ]; do sleep 0.1; done
 kill -9 -- -$!; rm queued) >/dev/null 2>&1 &
echo Submitted batch job 7"""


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
