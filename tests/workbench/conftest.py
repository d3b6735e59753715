import pytest

import napari_skinseg as skinseg
from napari_skinseg.jobs.predictor import Predictor
from tests.making import photograph, picture
from tests.workbench.user import User


@pytest.fixture
def new_user(tmp_path):
    """Makes users, and closes their studies before `tmp_path` is removed."""
    users = []

    def make(*arguments, **options):
        users.append(User(*arguments, **options))
        return users[-1]

    yield make
    for user in users:
        user.bench.close_study()


@pytest.fixture
def photos(tmp_path, monkeypatch):
    """A study of three photographs, a, b and c, whose predictions the test stores itself."""
    monkeypatch.setattr(Predictor, "request", lambda *_: None)
    files = [picture(tmp_path / f"{name}.png", photograph(at)[0]) for at, name in enumerate("abc")]
    skinseg.add(tmp_path / "photos", files)
    return skinseg.Study(tmp_path / "photos")
