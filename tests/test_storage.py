"""Windows refuses to move or replace an open file. Here that refusal is staged on every system."""

import errno
import os
import threading
from pathlib import Path

import pytest

import napari_skinseg as skinseg
from napari_skinseg import storage
from napari_skinseg.errors import problem_of, reading
from napari_skinseg.study import versions


@pytest.fixture
def refuse(monkeypatch):
    """Makes a method of Path fail for the paths that `when` picks, as if they were open."""
    monkeypatch.setattr(storage, "PATIENCE_SECONDS", 0.2)

    def stage(method, when):
        real = getattr(Path, method)

        def refusing(*paths, **options):
            if when(*paths):
                raise PermissionError(errno.EACCES, "Access is denied")
            return real(*paths, **options)

        monkeypatch.setattr(Path, method, refusing)

    return stage


def copy_of_first_model(study):
    first = versions.model_folder(study, 1)
    return versions.add_version(study, lambda folder: versions.copy_model(first, folder), True)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_study_is_saved_while_another_thread_reads_it(study):
    done, notices = threading.Event(), []

    def read():
        while not done.is_set():
            notices.append(skinseg.Study(study.folder).notice)

    reader = threading.Thread(target=read)
    reader.start()
    try:
        for number in range(60):
            study.update_case("sample_001", flag=str(number))
        assert reader.is_alive()
    finally:
        done.set()
        reader.join()
    assert set(notices) == {None}
    assert skinseg.Study(study.folder).case("sample_001").flag == "59"


def test_a_file_that_is_held_for_a_moment_is_waited_for(study, refuse):
    refusals = iter([True] * 3)
    refuse("replace", lambda *_: next(refusals, False))
    study.update_case("sample_001", flag="kept")
    assert skinseg.Study(study.folder).case("sample_001").flag == "kept"


def test_a_file_that_stays_open_is_left_whole_and_the_cause_named(tmp_path, refuse):
    (table := tmp_path / "cases.csv").write_text("before")
    refuse("replace", lambda *_: True)
    with pytest.raises(skinseg.SkinsegError, match="open in another program") as refusal:
        storage.write_text(table, "after")
    assert "space" not in str(refusal.value)
    assert contents(tmp_path) == {"cases.csv": b"before"}


def test_a_full_disk_is_named(tmp_path):
    with pytest.raises(skinseg.SkinsegError, match="Free some space"), storage.writing(tmp_path):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_a_finished_model_is_kept_though_nothing_can_be_renamed(trained, refuse):
    refuse("replace", lambda *_: True)
    with pytest.raises(skinseg.SkinsegError, match="saved as version 2"):
        copy_of_first_model(trained)
    models = trained.folder / "models"
    assert contents(models / "v2") == contents(models / "v1")
    assert skinseg.Study(trained.folder).manifest.current_model == 1


def test_a_model_becomes_current_while_a_scanner_holds_its_weights(trained):
    first, held = versions.model_folder(trained, 1), []

    def save(folder):
        versions.copy_model(first, folder)
        held.append((folder / "weights.safetensors").open("rb"))

    version = versions.add_version(trained, save, current=True)
    held[0].close()
    assert (version, trained.manifest.current_model) == (2, 2)
    assert contents(versions.model_folder(trained, 2)) == contents(first)


def test_a_model_without_its_card_is_no_version(trained):
    (trained.folder / "models" / "v2").mkdir()
    (trained.folder / "models" / "v2" / "weights.safetensors").write_bytes(b"cut off")
    assert copy_of_first_model(trained) == 3
    assert versions.model_versions(trained) == [1, 3]


@pytest.mark.parametrize("is_held", [False, True])
def test_a_pack_goes_into_an_empty_folder(study, tmp_path, refuse, is_held):
    (out := tmp_path / "pack").mkdir()
    refuse("rmdir", lambda _: is_held)
    pack = skinseg.pack(study, out)
    assert sum(pack.status(case.id) == "approved" for case in pack.cases) == 10


@pytest.mark.parametrize(
    "error",
    [
        MemoryError(),
        OSError(errno.ENOMEM, "Nicht genügend Speicher"),
        OSError("[WinError 1455] Die Auslagerungsdatei ist zu klein"),
        RuntimeError("DefaultCPUAllocator: can't allocate memory: you tried to allocate 9 bytes"),
        RuntimeError("DefaultCPUAllocator: not enough memory: you tried to allocate 9 bytes."),
        RuntimeError("could not create a primitive"),
        RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB"),
        RuntimeError("MPS backend out of memory"),
        Exception("(-4:Insufficient memory) Failed to allocate 9 bytes"),
        Exception("[ONNXRuntimeError] : 6 : RUNTIME_EXCEPTION : bad allocation"),
    ],
)
def test_running_out_of_memory_is_not_taken_for_a_damaged_file(error):
    with pytest.raises(type(error)) as raised, reading(Path("cube.hdr")):
        raise error
    assert "ran out of memory" in problem_of(raised.value).cause


def test_torchs_own_words_for_no_memory_are_known():
    import torch

    with pytest.raises(RuntimeError) as raised:
        torch.empty(1 << 58, dtype=torch.uint8)
    assert "ran out of memory" in problem_of(raised.value).cause
