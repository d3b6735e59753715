"""Devices, threads and downloads, as far as they can be tested on a processor with no network."""

import socket
from importlib import import_module

import pytest
import torch
from huggingface_hub import constants

import napari_skinseg as skinseg
from napari_skinseg.imaging.classes import NAMES
from napari_skinseg.methods import devices, trainer
from napari_skinseg.methods.contract import Budget, Effort, Fit
from napari_skinseg.methods.planning import model_spec
from napari_skinseg.methods.registry import METHODS
from tests.methods.training import examples_of, fitted, photographed, spectral


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("auto", {}),
        ("auto", {"encoder": "resnet18", "pretrained": False, "border_weight": 5}),
        ("sgn1", {"augmentation": "twente-noise", "class_weights": False}),
    ],
)
def test_a_step_stays_on_the_device_and_reads_nothing_back(method, options, monkeypatch):
    """Tensors on the "meta" device hold no values, and cannot be mixed with the processor's."""
    losses = []

    def one_step(network, next_loss, *_):
        losses.append(next_loss())
        losses[-1].backward()
        return Effort()

    monkeypatch.setenv("SKINSEG_DEVICE", "meta")
    monkeypatch.setattr(trainer, "optimise", one_step)
    fit = Fit(examples_of(map(photographed, range(2))), Budget(steps=1))
    segmenter = METHODS[method].segmenter(model_spec(method, options, fit, NAMES))
    # Only the bands' statistics are taken from the stored pictures, once.
    monkeypatch.setattr(torch.Tensor, "cpu", lambda tensor: torch.ones(tensor.shape))
    segmenter.fit(fit)
    assert [loss.device.type for loss in losses] == ["meta"]


@pytest.mark.parametrize(("name", "at_first"), [("cuda:99", "cpu"), ("meta:1", "meta")])
def test_a_device_that_fails_gives_way_to_the_processor(study, monkeypatch, name, at_first):
    """One fails at once. The other holds no values, so it fails when the fit reads one back."""
    spec = skinseg.TrainingSpec(method="sgn1", steps=2, all=True, options={"lesion_types": False})
    monkeypatch.setenv("SKINSEG_DEVICE", name)
    assert devices.device().type == at_first
    assert f"'{name}' failed, so the processor took over" in skinseg.train(study, spec).message
    monkeypatch.setenv("SKINSEG_DEVICE", "cpu")
    assert "failed" not in skinseg.train(study, spec).message
    after_failure, plain = study.folder.glob("models/*/weights.safetensors")
    assert after_failure.read_bytes() == plain.read_bytes()


def test_a_device_is_not_given_up_for_a_fault_that_the_processor_has_too(monkeypatch):
    monkeypatch.setenv("SKINSEG_DEVICE", "meta:2")
    with pytest.raises(ImportError):
        devices.with_fallback(lambda: import_module("no_such_library"))
    assert (devices.device().type, devices.device_notice()) == ("meta", "")


@pytest.mark.parametrize(
    ("device", "version", "is_channels_last"),
    [
        ("mps", "2.13.1", False),
        ("mps", "2.9.0", False),
        ("mps", "2.14.0", True),
        ("cpu", "2.6.0", True),
    ],
)
def test_apples_gpu_gets_channels_last_only_where_it_is_right(device, version, is_channels_last):
    assert (devices.memory_format(device, version) == torch.channels_last) == is_channels_last


def test_omp_num_threads_is_obeyed(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    threads, before = set(), torch.get_num_threads()
    fitted(
        [spectral(0)],
        "sgn1",
        1,
        on_progress=lambda each: each.loss and threads.add(torch.get_num_threads()),
    )
    torch.set_num_threads(before)
    assert threads == {3}


def test_a_server_that_never_answers_is_a_refusal_and_was_asked_for_one_revision(
    study, tmp_path, monkeypatch
):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"http://127.0.0.1:{silent.getsockname()[1]}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        with pytest.raises(skinseg.SkinsegError, match=r"resnet34\.a1_in1k .* offline"):
            skinseg.train(study, skinseg.TrainingSpec(method="resnet-unet"))
        silent.settimeout(1)
        with silent.accept()[0] as connection:
            assert b"/resolve/0e8757122c4c09b15fb9300c0fd09b3fe89e28bf/" in connection.recv(999)
