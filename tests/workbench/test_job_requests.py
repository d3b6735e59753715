"""Jobs as the workbench starts and reports them. The test plays each job's process."""

import pytest

from napari_skinseg.evaluation.specs import ReportSpec
from napari_skinseg.jobs.files import Job
from napari_skinseg.operations.operation import Change, Outcome
from napari_skinseg.training.specs import TrainingSpec
from napari_skinseg.workbench import modelling, requests
from tests.workbench.user import add_model


@pytest.fixture
def user(photos, new_user, monkeypatch):
    monkeypatch.setattr(modelling, "launch", lambda study, spec, _: Job.create(study, spec))
    return new_user(photos, "lead")


def finish(user, message, current=False, path="", **summary):
    change = Change.MODEL if current else Change.STUDY
    outcome = Outcome(message, summary=summary, path=path, change=change)
    user.session.modelling.job.emit(state="done", outcome=outcome)
    user.look()


BETTER = {"current": True, "can_be_compared": True}
NO_BETTER = {"current": False, "can_be_compared": True}


def test_keep_learning_rests_when_it_stops_improving_and_tells_only_of_better_models(user, photos):
    jobs = user.session.modelling
    jobs.keep_learning(True)
    user.look()
    assert jobs.job is None  # Nothing is labelled.
    user.approve()
    user.look()
    said = len(user.messages)
    for result in (NO_BETTER, NO_BETTER, BETTER, NO_BETTER, NO_BETTER):
        finish(user, f"Better: {result['current']}", **result)
    user.approve()  # The third miss in a row began without this one.
    for _ in range(4):
        assert jobs.is_busy
        finish(user, "Better: False", **NO_BETTER)
    assert (jobs.is_busy, user.messages[said:]) == (False, ["Better: True"])
    assert len({job.spec.seed for job in Job.all_of(photos)}) == 9

    user.approve()
    user.look()
    finish(user, "With nobody held out, once is enough.", current=True, can_be_compared=False)
    assert not jobs.is_busy


def test_a_round_makes_way_for_a_report_and_leaves_its_message(user, photos, tmp_path):
    jobs = user.session.modelling
    jobs.keep_learning(True)
    user.approve()
    user.look()
    requests.run(user.bench, ReportSpec(out=str(tmp_path)))
    user.look()
    assert [job.refresh() for job in Job.all_of(photos)] == ["cancelled", "running"]
    finish(user, "The report is written.", path=str(tmp_path))
    assert jobs.is_busy and jobs.job.spec.automatic
    finish(user, "Model v1 is now current.", **BETTER)
    assert user.messages[-1] == "The report is written."
    user.approve()
    finish(user, "Model v2 is now current.", **BETTER)
    assert user.messages[-1] == "Model v2 is now current."

    user.bench.close_study()
    user.bench.open_study(photos)
    finish(user, "It goes on after reopening.", **NO_BETTER)
    assert user.session.modelling.is_busy
    Job.create(photos, TrainingSpec())  # As the command line does.
    user.look()
    finish(user, "The round makes way for that too.")
    assert user.session.modelling.is_busy
    user.session.modelling.keep_learning(False)
    user.look()
    assert not user.session.modelling.is_busy
    assert not any("Cancelled" in each for each in user.messages)


def test_a_job_is_reported_while_the_chosen_cases_file_is_missing(user, tmp_path):
    (tmp_path / "c.png").unlink()
    with user.refusals():
        user.session.open_case("c")
    requests.run(user.bench, TrainingSpec())
    finish(user, "Model v1 is now current.")
    assert user.messages[-1] == "Model v1 is now current."


def test_a_model_is_not_shown_beside_itself(user, photos):
    for _ in range(2):
        add_model(photos, {"a": user.mask + 2})
    user.session.reload()
    user.session.review.compare_with(1)
    user.look()
    assert "Model v1, on the right" in user.legend
    with photos.editing() as manifest:
        manifest.current_model = 1
    user.look()
    assert user.legend == ["Suggested by model v1"]
