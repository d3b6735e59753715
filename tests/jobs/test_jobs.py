import os
import random
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import napari_skinseg as skinseg
from napari_skinseg.evaluation.specs import ReportSpec
from napari_skinseg.jobs.files import Job
from napari_skinseg.jobs.launching import launch, running_job
from napari_skinseg.study import versions
from napari_skinseg.training.cluster import executor_at
from tests.killing import kill_job
from tests.making import needs_dask, wait_for

ENDLESS = skinseg.TrainingSpec(method="sgn1", minutes=60, options={"patience": 0})


def is_training(job):
    return job.refresh() != "running" or any(progress.loss for progress in job.progress)


def process_of(job):
    return next(
        child for child in psutil.Process().children() if str(job.folder) in child.cmdline()
    )


def test_a_job_is_found_again_opens_no_port_and_can_be_cancelled(trained):
    job = launch(trained, ENDLESS)
    wait_for(lambda: is_training(job))
    assert job.progress[-1].seconds_left > 0
    assert process_of(job).net_connections("inet") == []
    found = running_job(skinseg.Study(trained.folder))
    for second in (lambda: launch(trained, ENDLESS), lambda: skinseg.train(trained, ENDLESS)):
        with pytest.raises(skinseg.SkinsegError, match="Training is already running"):
            second()
    found.cancel()
    wait_for(lambda: job.refresh() != "running")
    assert (job.state, versions.model_versions(trained)) == ("cancelled", [1])


def test_a_job_that_is_killed_says_so(study):
    job = launch(study, ENDLESS)
    wait_for(lambda: job.refresh() and job.progress)
    process_of(job).kill()
    wait_for(lambda: job.refresh() != "running")
    assert (job.state, "memory" in job.problem.cause) == ("failed", True)


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process's memory")
def test_a_job_out_of_memory_says_so_and_keeps_the_model(trained):
    job = launch(
        trained, skinseg.TrainingSpec(method="unet", steps=5, options={"batch_size": 1024})
    )
    process_of(job).rlimit(psutil.RLIMIT_DATA, (2 << 30, 2 << 30))
    wait_for(lambda: job.refresh() != "running")
    assert (job.state, "ran out of memory" in job.problem.cause) == ("failed", True), (
        job.problem.cause
    )
    assert versions.model_versions(trained) == [1]


@pytest.mark.parametrize(("ahead", "state"), [(2, "running"), (-60, "running"), (-600, "failed")])
def test_a_job_has_time_to_start_whatever_its_file_is_dated(study, ahead, state):
    job = Job.create(study, ENDLESS)
    os.utime(job.folder / "spec.json", (time.time() + ahead,) * 2)
    assert job.refresh() == state


def test_a_job_that_has_not_started_can_be_cancelled(study):
    job = Job.create(study, ENDLESS)
    job.cancel()
    assert (job.refresh(), running_job(study)) == ("cancelled", None)


def test_a_job_starts_on_a_file_server_whose_clock_is_an_hour_out(study, monkeypatch):
    job, real = Job.create(study, ENDLESS), time.time
    monkeypatch.setattr(time, "time", lambda: real() + 3600)
    assert job.refresh() == "running"


def test_a_refusal_reaches_the_viewer(tmp_path):
    empty = skinseg.Study.create(tmp_path / "empty")
    with pytest.raises(skinseg.SkinsegError, match="Nothing is labelled"):
        skinseg.train(empty)
    job = launch(empty, ReportSpec(out=str(tmp_path / "out")))  # It starts without torch.
    wait_for(lambda: job.refresh() != "running")
    assert (job.state, "not been evaluated" in job.problem.cause) == ("failed", True)


@pytest.mark.long
def test_jobs_killed_while_storing_leave_a_model_that_loads(trained):
    chance = random.Random(0)
    for _ in range(3):
        kill_job(trained.folder, chance)
        study = skinseg.Study(trained.folder)
        assert study.manifest.current_model in versions.model_versions(study)
        assert all(
            skinseg.Model.load(versions.model_folder(study, number)).card.steps
            for number in versions.model_versions(study)
        )


@pytest.mark.long
@needs_dask
def test_a_cluster_gives_the_local_results_though_a_worker_dies(trained, tmp_path):
    distributed = pytest.importorskip("distributed", reason="needs the cluster extra")
    twin = skinseg.Study(shutil.copytree(trained.folder, tmp_path / "twin"))
    spec = skinseg.EvaluationSpec(folds=3, steps=2, rgb=False, baseline=False)
    tuning = skinseg.TuningSpec(method="sgn1", steps=2, trials=4)
    offline = os.environ | {
        "HF_HUB_OFFLINE": "1",
        "HF_HOME": str(tmp_path / "no-weights"),
        "OMP_WAIT_POLICY": "passive",
    }
    with distributed.LocalCluster(
        n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        address = cluster.scheduler_address
        command = [
            sys.executable,
            "-m",
            "distributed.cli.dask_worker",
            address,
            "--nthreads=1",
            "--no-nanny",
            "--no-dashboard",
            "--host=127.0.0.1",
        ]
        workers = [
            subprocess.Popen([*command, f"--name={at}"], env=offline, stderr=subprocess.DEVNULL)
            for at in range(2)
        ]
        try:
            wait_for(lambda: len(cluster.scheduler.workers) == 2)
            with executor_at(address) as executor, ThreadPoolExecutor(1) as caller:
                running = caller.submit(skinseg.evaluate, trained, spec, executor)
                wait_for(
                    lambda: (
                        running.done()
                        or all(worker.processing for worker in cluster.scheduler.workers.values())
                    )
                )
                assert not running.done(), running.result()
                workers[0].kill()
                assert running.result().summary() == skinseg.evaluate(twin, spec).summary()
                assert skinseg.tune(trained, tuning, executor) == skinseg.tune(twin, tuning)
                there = skinseg.predict(
                    trained, [trained.folder / "cubes"], tmp_path / "there", executor
                ).masks
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    here = skinseg.predict(twin, [twin.folder / "cubes"], tmp_path / "here").masks
    assert [path.read_bytes() for path in there] == [path.read_bytes() for path in here]
