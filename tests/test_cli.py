import configparser
import json
import os
import re
import shlex
import subprocess
import sys

import pytest

from napari_skinseg.cli import main
from napari_skinseg.methods.registry import METHODS
from tests.making import ROOT, counts, envi, skinseg_command, unpacked_wheel


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Runs a command line in this process, which saves loading torch for each."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["skinseg", *shlex.split(line, comments=True)])
        with pytest.raises(SystemExit) as ended:
            main()
        return subprocess.CompletedProcess(line, ended.value.code, *capsys.readouterr())

    return run


def test_importing_and_status_load_nothing_heavy(study):
    script = (
        "import sys, napari_skinseg.cli as cli; cli.app(['status', sys.argv[1]],"
        " standalone_mode=False);assert not {'torch', 'napari', 'qtpy', 'scipy', 'cv2'} &"
        " set(sys.modules)"
    )
    assert (
        subprocess.run([sys.executable, "-c", script, study.folder], capture_output=True).returncode
        == 0
    )


def test_the_version_is_the_newest_in_the_changelog(run):
    newest = re.search(r"^## (\d.+)", (ROOT / "CHANGELOG.md").read_text("utf-8"), re.MULTILINE)[1]
    shown = run("--version")
    assert (shown.returncode, shown.stdout) == (0, f"napari-skinseg {newest}\n")


def test_status_and_methods(trained):
    status = json.loads(skinseg_command("status", trained.folder, "--json").stdout)
    expected = {
        "id": "sample_001",
        "patient": "synthetic-0-001",
        "diagnosis": "pigmented",
        "status": "approved",
    }
    assert status["cases"][0].items() >= expected.items()
    assert [(model["version"], model["current"]) for model in status["models"]] == [(1, True)]
    assert [line.split()[0] for line in skinseg_command("methods").stdout.splitlines()] == list(
        METHODS
    )


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("status nowhere", "not a study"),
        ("sample new --shape 3x4", "300x480x120"),
        ("sample study", "already"),
        ("add study cut.hdr", "truncated"),
        ("add study missing.hdr", "not found"),
        ("add study cut.hdr --wavelengths 0:5:3", "wavelengths"),
        ("train study --method nothing", "no method"),
        ("train study --minutes -1", "minutes"),
        ("train study --set colour=red", "no such setting"),
        ("train study --set pretrained", "like NAME=VALUE"),
        ("train study --bands ,", "not a list of numbers"),
        ("map study dip R500 --remove", "only the map's name"),
        ("predict study cut.hdr --out out", "no model yet"),
        ("report study --out out", "not been evaluated"),
        ("export study --out cut.hdr/out", "Cannot write"),
        ("configure study --risk-order melanoma", "No case has"),
    ],
)
def test_a_refusal_is_a_few_lines_and_no_traceback(study, tmp_path, run, command, cause):
    envi(tmp_path / "cut.hdr", counts()).with_suffix(".raw").write_bytes(b"12")
    done = run(command)
    assert done.returncode == 1
    assert cause in done.stderr
    assert len(done.stderr.splitlines()) < 7


def test_json_keeps_a_title_that_spells_nan(tmp_path, run):
    rows = [f"{'ab'[at % 2]},x,{at % 2 + at / 100},{at % 2 - at / 99}" for at in range(12)]
    (tmp_path / "t.csv").write_text("\n".join(["label,NaN check,500,600", *rows]))
    done = run("spectra t.csv --method svm --steps 1 --json")
    assert json.loads(done.stdout)["unused_columns"] == ["NaN check"]


def test_missing_weights_say_how_to_go_on(study, run):
    """The tests are offline."""
    command = "train study --method resnet-unet --steps 1 --set batch_size=2"
    refused = run(command)
    assert refused.returncode == 1
    assert "SKINSEG_WEIGHTS" in refused.stderr and "--set pretrained=false" in refused.stderr
    assert "Model v1" in run(f"{command} --set pretrained=false").stdout


def blocks(page, language):
    return re.findall(
        rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL
    )


@pytest.mark.usefixtures("brief_spectra")
def test_the_manuals_commands_run(tmp_path, run):
    lines = [line for block in blocks("command-line.md", "console") for line in block.splitlines()]
    outputs = {}
    for line in lines:
        done = run(line.removeprefix("skinseg"))
        assert done.returncode == 0, f"{line}\n{done.stderr}"
        outputs[line.split()[1]] = done.stdout
    assert 0 <= json.loads(outputs["evaluate"])["methods"]["svm"]["lesion"]["dice"] <= 1
    assert (tmp_path / "paper" / "report.html").exists()


@pytest.mark.usefixtures("brief_spectra", "svg_only")
def test_the_manuals_python_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks("python.md", "python")), {})
    assert (tmp_path / "paper" / "report.html").exists()


def test_a_wheel_holds_what_the_sample_needs_outside_the_checkout(tmp_path):
    unpacked_wheel(ROOT, tmp_path)
    script = (
        "import napari_skinseg as skinseg; from napari_skinseg.study.sample import"
        " users_sample;skinseg.Assistant(skinseg.open_cube(users_sample().folder /"
        " 'cubes/sample_001.hdr')).outline(); print(skinseg.__file__)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path / "site", capture_output=True, text=True
    )
    assert done.stdout.startswith(str(tmp_path / "site")), done.stderr
    assert all(
        (tmp_path / "site" / "napari_skinseg" / name).exists()
        for name in (
            "napari.yaml",
            "py.typed",
            "__init__.pyi",
            "reporting/report.html",
            "reporting/methods.html",
        )
    )


def test_the_launcher_runs_our_command_from_any_folder(tmp_path):
    skinseg_command("shortcut", "--out", tmp_path)
    (launcher,) = tmp_path.iterdir()
    text = launcher.read_text("utf-8")
    if sys.platform == "linux":
        entry = configparser.ConfigParser(interpolation=None)
        entry.read_string(text)
        line = entry["Desktop Entry"]["Exec"]
    else:
        line = text.splitlines()[-1].removeprefix('@start "" ')
    shown = subprocess.run(
        f"{line} --help", shell=True, cwd=tmp_path, capture_output=True, text=True
    )
    assert "--welcome" in shown.stdout, shown.stderr
    assert os.access(launcher, os.X_OK)
