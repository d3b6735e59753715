"""Each command and its Python call, on a small study and a large one; and how they scale.

python -m benchmarks.commands
python -m benchmarks.commands scale
"""

import shutil
import subprocess
import sys
from functools import partial

import numpy as np

import napari_skinseg as skinseg
from benchmarks.data import FULL_SIZE, SCRATCH, synthetic_study, timed
from benchmarks.large import forget_digests, full_cube, peak_memory
from napari_skinseg.study.summary import summarise
from napari_skinseg.study.versions import current_version, model_folder


def command(*arguments: object) -> None:
    subprocess.run(
        [sys.executable, "-m", "napari_skinseg.cli", *map(str, arguments)],
        check=True,
        capture_output=True,
    )


def each_feature(title: str, source: skinseg.Study) -> None:
    cubes, first, times = source.folder / "cubes", source.folder / "cubes" / "sample_001.hdr", {}
    skinseg.export(source, truth := SCRATCH / f"truth-{title}")
    for way in ("command", "Python"):
        shutil.rmtree(out := SCRATCH / way, ignore_errors=True)
        forget_digests()
        folder = out / "study"
        study = partial(skinseg.Study, folder)
        features = {
            "add": (
                ["add", folder, cubes, "--masks", truth / "masks", "--table", truth / "cases.csv"],
                partial(skinseg.add, folder, [cubes], truth / "masks", table=truth / "cases.csv"),
            ),
            "status": (["status", folder], lambda study=study: summarise(study())),
            "train, 10 steps": (
                ["train", folder, "--steps", 10],
                lambda study=study: skinseg.train(study(), skinseg.TrainingSpec(steps=10)),
            ),
            "predict one cube": (
                ["predict", folder, first, "--out", out / "found"],
                partial(skinseg.predict, folder, [first], out / "found"),
            ),
            "export": (
                ["export", folder, "--out", out / "export"],
                lambda study=study, out=out: skinseg.export(study(), out / "export"),
            ),
            "evaluate, 2 folds of 2 steps": (
                ["evaluate", folder, "--folds", 2, "--steps", 2, "--no-rgb"],
                lambda study=study: skinseg.evaluate(
                    study(), skinseg.EvaluationSpec(folds=2, steps=2, rgb=False)
                ),
            ),
            "report": (
                ["report", folder, "--out", out / "report"],
                lambda study=study, out=out: skinseg.report(study(), out / "report"),
            ),
            "tune, 2 trials of 2 steps": (
                ["tune", folder, "--trials", 2, "--steps", 2],
                lambda study=study: skinseg.tune(study(), skinseg.TuningSpec(trials=2, steps=2)),
            ),
            "relink": (
                ["relink", folder, cubes],
                lambda study=study: skinseg.relink(study(), cubes),
            ),
            "pack": (
                ["pack", folder, "--out", out / "pack"],
                lambda study=study, out=out: skinseg.pack(study(), out / "pack"),
            ),
            "merge": (
                ["merge", folder, out / "pack"],
                lambda study=study, out=out: skinseg.merge(study(), skinseg.Study(out / "pack")),
            ),
        }
        for name, (arguments, call) in features.items():
            times.setdefault(name, []).append(
                timed(call if way == "Python" else partial(command, *arguments))
            )
    for name, (typed, called) in times.items():
        print(f"{title}, {name}: command {typed:.2f} s, Python {called:.2f} s", flush=True)
    packed = sum(file.stat().st_size for file in (out / "pack" / "digests").iterdir())
    print(f"{title}: the pack takes {packed / len(source.cases) / 1e6:.1f} MB a cube")


def predicting() -> None:
    """With the model that `each_feature` trained, beside a stock U-Net on all bands."""
    import segmentation_models_pytorch as smp
    import torch

    study, path = skinseg.Study(SCRATCH / "Python" / "study"), full_cube()
    model = skinseg.Model.load(model_folder(study, current_version(study)))
    whole = torch.from_numpy(np.asarray(skinseg.open_cube(path).data))[None]
    forget_digests()
    first, again = (
        timed(lambda: model.predict(skinseg.open_cube(path)), repeats) for repeats in (1, 5)
    )
    stock = smp.Unet("resnet34", encoder_weights=None, in_channels=120, classes=3).eval()
    with torch.no_grad():
        theirs = timed(lambda: stock(whole[:, :, :1184]).argmax(1))
    print(
        f"Predicting a full-size cube: {first:.2f} s, then {again:.2f} s; a 120-channel ResNet34"
        f" U-Net: {theirs:.1f} s"
    )


def scaling() -> None:
    for cases in (60, 600):
        study = synthetic_study(cases, 51, (96, 128, 24))
        with peak_memory() as peak:
            seconds = timed(
                partial(
                    command,
                    "train",
                    study.folder,
                    "--steps",
                    10,
                    "--all",
                    "--set",
                    "lesion_types=false",
                )
            )
        print(
            f"{cases} small cubes: train, 10 steps, {seconds:.1f} s, peak {peak[0]:.0f} MB; status"
            f" {timed(partial(command, 'status', study.folder), 3):.2f} s",
            flush=True,
        )
    single = full_cube("bil")
    tall = SCRATCH / "tall" / "scan.hdr"
    tall.parent.mkdir(parents=True, exist_ok=True)
    tall.write_text(single.read_text().replace("lines = 1200", "lines = 12000"))
    with tall.with_suffix(".raw").open("wb") as stream:
        for _ in range(10):
            stream.write(single.with_suffix(".raw").read_bytes())
    for path in (single, tall):
        forget_digests()
        with peak_memory() as peak:
            seconds = timed(
                partial(command, "predict", study.folder, path, "--out", SCRATCH / "found")
            )
        print(
            f"Predicting {path.with_suffix('.raw').stat().st_size / 1e9:.1f} GB: {seconds:.1f} s,"
            f" peak {peak[0]:.0f} MB"
        )


if __name__ == "__main__":
    if "scale" in sys.argv:
        scaling()
    else:
        print(f"skinseg --help: {timed(partial(command, '--help'), 5):.2f} s")
        each_feature("small", synthetic_study(6, 0, (96, 128, 24)))
        each_feature("large", synthetic_study(6, 41, FULL_SIZE))
        predicting()
    shutil.rmtree(SCRATCH)
