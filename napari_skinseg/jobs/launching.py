"""Starting a job in a process that outlives the viewer."""

import subprocess
import threading

from napari_skinseg.errors import BusyError
from napari_skinseg.formats.spec import Spec
from napari_skinseg.jobs.files import Job
from napari_skinseg.jobs.processes import start_python
from napari_skinseg.jobs.standby import LOG, Standby
from napari_skinseg.storage import writing
from napari_skinseg.study.folder import Study
from napari_skinseg.training.examples import snapshot
from napari_skinseg.training.specs import FitSpec, TrainingSpec


def running_job(study: Study) -> Job | None:
    return next((job for job in reversed(Job.all_of(study)) if job.refresh() == "running"), None)


def launch(study: Study, spec: Spec, standby: Standby | None = None) -> Job:
    """Start the job in its own process. Labels and recipe are frozen now, so work can go on."""
    with study.locked():
        if (other := running_job(study)) and not other.is_automatic:
            raise BusyError(other.operation.title)
        if isinstance(spec, FitSpec):
            spec = spec.model_copy(update={"masks": snapshot(study)})
        if isinstance(spec, TrainingSpec):
            recipe = spec.recipe(study.manifest.recipe)
            spec = spec.model_copy(update=dict(recipe) | {"use_recipe": False})
        job = Job.create(study, spec)
    if standby is not None and standby.run(job):
        return job
    with writing(job.folder), (job.folder / LOG).open("xb") as log:
        process = start_python(
            "napari_skinseg.jobs.running",
            job.folder,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
    threading.Thread(target=process.wait, daemon=True).start()
    return job
