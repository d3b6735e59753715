"""The report, read as a referee would."""

import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

import napari_skinseg as skinseg
from napari_skinseg.evaluation.case_scores import LesionResult
from napari_skinseg.evaluation.specs import ReportSpec
from napari_skinseg.reporting.annotators import annotators_table
from napari_skinseg.reporting.sources import Sources
from napari_skinseg.reporting.table import Table
from napari_skinseg.study.annotations import load_annotation, save_annotation
from tests.making import dice, drawn, labels_of

pytestmark = pytest.mark.usefixtures("svg_only")

SPEC = skinseg.EvaluationSpec(
    methods=("svm", "sgn1"),
    folds=2,
    steps=2,
    options={"pretrained": False, "spectra": 400},
    learning_curve=True,
)
FREE, READ_TWICE = ["sample_009", "sample_010"], ["sample_001", "sample_003"]


@pytest.fixture(scope="module")
def evaluated(sample_folder, tmp_path_factory):
    """Ten approved cases. Two have no lesion, one has no background, and no one has any ink."""
    study = skinseg.Study(shutil.copytree(sample_folder, tmp_path_factory.mktemp("r") / "study"))
    study.add_class("ink")
    for number, case in enumerate(study.cases):
        columns = {"site": ["=arm", "leg"][number < 5], "name": f"secret{number}"}
        diagnosis = ["Melanoma", "<b>$nevus$</b> 5%"][number % 2]
        columns["Age"] = str(40 + number)
        study.update_case(case.id, diagnosis=diagnosis, columns=columns, pixel_mm=0.5)
    study.update_case("sample_002", patient=None)
    skinseg.edit_cases(study, ["sample_012"], excluded="secret withdrew")
    for case, value in ((FREE[0], 3), (FREE[1], 3), ("sample_005", 1)):
        labels = labels_of(study, case)
        save_annotation(study, case, "sample", drawn(np.where(labels == value, 2, labels)))
    for case in READ_TWICE:
        labels = labels_of(study, case)
        save_annotation(study, case, "sample", drawn(labels, kind="model", model="0a1b2c3d"))
        wider = np.where(ndimage.binary_dilation(labels == 3), 3, labels)
        save_annotation(study, case, "secret reader", drawn(wider))
    skinseg.tune(study, skinseg.TuningSpec(method="svm", trials=1, steps=1))
    return study, skinseg.evaluate(study, SPEC)


@pytest.fixture(scope="module")
def out(evaluated):
    study = evaluated[0]
    return skinseg.report(study, study.folder.parent / "out", by=["site", "age"]).parent


def table(out, name):
    return pd.read_csv(out / f"{name}.csv", encoding="utf-8-sig")


def test_the_cohort_gives_the_quality_of_the_scored_cases(evaluated, out):
    focus = skinseg.quality_table(evaluated[0]).focus[:10].median()
    cohort = table(out, "tables/cohort").set_index("Characteristic").iloc[:, 0]
    assert cohort["Quality: focus, median (IQR)"].startswith(f"{focus:.2f} (")
    assert cohort["Quality: empty (%), median (IQR)"] == "0.00 (0.00 to 0.00)"


def test_a_class_is_scored_only_where_the_truth_has_it(evaluated, out):
    summary = evaluated[1].summary()
    assert summary["cases_with_class"] == {"background": 9, "skin": 10, "lesion": 8, "ink": 0}
    assert summary["methods"]["svm"]["ink"]["dice"] is None
    assert summary["lesion_free"] == FREE
    classes = table(out, "tables/classes")
    assert "ink" not in classes
    assert classes.iloc[0][["lesion", "skin", "background"]].tolist() == [8, 10, 9]
    assert set(table(out, "tables/false-lesions")["Cases"]) == {2, 8}
    assert set(table(out, "tables/methods")["Cases"]) == {8}


def test_a_lesion_that_was_missed_has_no_type(evaluated):
    evaluation = evaluated[1]
    row, case = evaluation.rows[0], evaluation.cases_with_class()[0]
    typed = [LesionResult(number=at, dice=at - 1, lesion_type="nevus") for at in (1, 2)]
    changed = row.cases[case].model_copy(update={"lesions": typed})
    folds = [*row.folds, row.folds[0].model_copy(update={"cases": [changed]})]
    lesions = evaluation.lesions(row.model_copy(update={"folds": folds}))
    assert [each.lesion_type for each in lesions if each.case == case] == ["none", "nevus"]


def test_one_quantity_has_one_value(evaluated, out):
    means = evaluated[1].summary()["methods"]["svm"]["lesion"]
    cases = table(out, "tables/cases").query("Method == 'svm'")
    classes = table(out, "tables/classes").query("Method == 'svm'").set_index("Metric")["lesion"]
    shares = table(out, "figures/confusion").set_index(["method", "true", "predicted"])["share"]
    headline = table(out, "tables/methods").iloc[0]
    results = table(out, "tables/results").query("method == 'svm' and `class` == 'lesion'")
    by_patient = cases.dropna(subset="Dice").groupby("Patient").mean(numeric_only=True)
    assert len(by_patient) < cases["Dice"].count()
    mean = by_patient.mean()
    assert [classes["Sensitivity"], shares["svm", "lesion", "lesion"]] == pytest.approx(
        [mean["Sensitivity"]] * 2, abs=1e-5
    )
    from_results = results.query("metric == 'dice'").groupby("patient")["value"].mean().mean()
    assert [headline["Dice"], classes["Dice"], means["dice"], from_results] == pytest.approx(
        [mean["Dice"]] * 4, abs=1e-5
    )
    in_pixels = mean["Hausdorff 95 % (px)"]
    assert headline["Hausdorff 95 % (mm)"] == pytest.approx(in_pixels / 2, rel=1e-4)


def test_models_and_annotators_are_compared_on_the_same_cases(evaluated, out):
    study, evaluation = evaluated
    rows = table(out, "tables/annotators").set_index("Pair")
    people = [
        dice(labels_of(study, case) == 3, labels_of(study, case, "secret reader") == 3)
        for case in READ_TWICE
    ]
    scores = evaluation.table().query("method == 'svm' and `class` == 'lesion'").set_index("case")
    assert set(rows["Cases"]) == {2}
    assert rows["Dice"][["Annotators, one assisted", "svm against the reference"]].tolist() == (
        pytest.approx([np.mean(people), scores["dice"][READ_TWICE].mean()], abs=1e-5)
    )


def test_agreement_keeps_a_case_whose_truth_changed_after_the_evaluation(evaluated, out, tmp_path):
    study = skinseg.Study(shutil.copytree(evaluated[0].folder, tmp_path / "s"))
    save_annotation(study, READ_TWICE[0], "consensus", load_annotation(study, "sample_002"))
    save_annotation(study, READ_TWICE[1], "sample", drawn(labels_of(study, "sample_002"), False))
    after = annotators_table(Sources(study, ReportSpec(out=""), lambda progress: None))
    before = table(out, "tables/annotators")
    assert after.frame()["Cases"].tolist() == [2] * len(before)
    assert after.frame()["Dice"].tolist() == pytest.approx(before["Dice"].tolist(), abs=1e-5)
    assert "reference of 2 cases has changed" in after.note


def test_the_headline_says_which_references_began_as_predictions(out):
    headline = re.search("<li>.*reached a lesion Dice.*", (out / "report.html").read_text("utf-8"))
    assert "began as a prediction or as the assistant’s outline in 2 of 8 cases" in headline[0]


def test_every_case_is_accounted_for_and_the_methods_are_told(evaluated, out):
    assert table(out, "tables/flow").set_index("Step")["Cases"].to_dict() == {
        "Added to the study": 12,
        "Excluded: reason withheld": 1,
        "No approved mask": 1,
        "Cross-validation": 10,
    }
    assert table(out, "tables/truth").set_index("Mask")["Cases"].to_dict() == {
        "Began as a model’s prediction": 2,
        "Drawn by hand": 3,
        "Made by the simulator": 5,
    }
    claim = table(out, "tables/claim")
    assert claim["Item"].tolist() == list(range(1, 45))
    assert claim[["In this report", "For the author"]].notna().any(axis=1).all()
    page = (out / "report.html").read_text("utf-8")
    expected = [
        "svm (RGB only)",
        "The annotation was assisted",
        "1 of 10 cases lack",
        "Learning curve",
        "by site",
        "44 (42 to 47)",
        "16 bands, 450 to 850 nm",
        "Settings of svm (spectra) were chosen on the same patients",
        "Balanced accuracy",
        "Missed melanomas",
        "Synthetic data",
        evaluated[1].data_hash,
    ]
    assert [words for words in expected if words not in page] == []
    assert "not recorded" not in page
    assert "Settings of sgn1 (" not in page


def test_the_report_is_self_contained_and_names_nobody(evaluated, out):
    page = (out / "report.html").read_text("utf-8")
    assert {source[:15] for source in re.findall('src="(.*?)"', page)} == {"data:image/png;"}
    assert "<b>" not in page
    texts = [path.read_text("utf-8") for path in out.rglob("*.*") if path.suffix != ".pdf"]
    everything = re.sub('base64,[^"]*', "", "".join(texts))
    assert not re.search(f"sample_0|synthetic-0|secret|{re.escape(str(out.parent))}", everything)
    assert r"\$nevus\$\ensuremath{<}/b\ensuremath{>} 5\%" in everything
    assert "\n'=arm," in everything


def test_every_figure_is_also_a_drawing_and_a_table(out):
    names = re.findall("<code>figures/(.*?)</code>", (out / "report.html").read_text("utf-8"))
    assert names == ["flow", "dice", "examples", "learning", "spectra", "confusion"]
    for name in names:
        assert ElementTree.parse(out / "figures" / f"{name}.svg").find(".//{*}text") is not None
        assert (out / "figures" / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert len(table(out, f"figures/{name}"))


def test_a_new_report_replaces_the_last_ones_files_and_nobody_elses(evaluated, tmp_path):
    study, out = skinseg.Study(shutil.copytree(evaluated[0].folder, tmp_path / "s")), tmp_path / "o"
    page = skinseg.report(study, out, by=["Name"], identified=True).read_text("utf-8")
    assert "secret3" in page
    assert "secret withdrew" in page
    own = shutil.copy(out / "figures" / "flow.svg", out / "figures" / "flow-edited.svg")
    save_annotation(study, "sample_001", "sample", load_annotation(study, "sample_002"))
    shutil.rmtree(study.folder / "cubes")
    assert "have changed since this evaluation: 1" in skinseg.report(study, out).read_text("utf-8")
    assert not any("secret" in path.read_text("utf-8") for path in out.rglob("*.csv"))
    assert own.exists()
    for name in ("report.html", "tables/methods.tex", "tables/methods.csv"):
        written = (out / name).read_bytes()
        (out / name).write_bytes(written + b"% my own words")
        with pytest.raises(skinseg.SkinsegError, match="was edited"):
            skinseg.report(study, out)
        assert (out / name).read_bytes().endswith(b"my own words")
        (out / name).write_bytes(written)


def test_later_changes_are_named_and_unsure_is_no_false_positive(evaluated, tmp_path):
    study = skinseg.Study(shutil.copytree(evaluated[0].folder, tmp_path / "s"))
    path = study.folder / "evaluations" / "1.json"
    stored = evaluated[1].model_copy(deep=True)
    stored.rows = stored.rows[:1]
    # The odd ones are melanomas. Sample 8, the fourth nevus, is then excluded.
    nevus = "<b>$nevus$</b> 5%"
    calls = ["melanoma", nevus, "melanoma", "unsure", "melanoma", "melanoma", "unsure", nevus]
    for number, call in enumerate(calls, 1):
        result = stored.rows[0].cases[f"sample_00{number}"]
        result.lesion_type = call
        result.scores["lesion"]["dice"] = 0.9
        result.lesions = []
    path.write_text(stored.model_dump_json(), "utf-8")
    skinseg.edit_cases(study, ["sample_008"], excluded="blurred")
    skinseg.remove_cases(study, ["sample_007"])
    page = skinseg.report(study, tmp_path / "o").read_text("utf-8")
    assert "since been excluded: 1" in page
    assert "since been removed from the study: 1" in page
    assert "Masks that have changed" not in page
    scores = table(tmp_path / "o", "tables/types").set_index(["Method", "Diagnosis"])
    columns = ["Lesions", "Unsure", "Sensitivity", "Specificity"]
    expected = {"svm": [4, 1, 3 / 4, 2 / 3], "svm, answered": [3, 0, 1, 1 / 2]}
    for method, values in expected.items():
        assert scores.loc[(method, "melanoma"), columns].tolist() == pytest.approx(values, abs=1e-5)


@pytest.mark.parametrize("repeats", [1, 9])
def test_latex_tables_take_any_text_and_fit_the_page(tmp_path, repeats):
    cells = [["*5% & #1_a", "≤ 2 β"], ["[{x}] ~^\\ $ | e\u0301 µm²", "-0.5 in T1-2 " * repeats]]
    latex = Table("t", "By\n100%", ["a_b", "<c>"], cells).latex()
    assert r"{*}5\% \& \#1\_a" in latex
    assert r"\ensuremath{\leq} 2 \ensuremath{\beta}" in latex
    assert r"\ensuremath{-}0.5 in T1-2" in latex
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex to compile the table")
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}\noindent"
    (tmp_path / "t.tex").write_text(f"{start}\n{latex}\\end{{document}}", "utf-8")
    done = subprocess.run(["pdflatex", "-halt-on-error", "t"], cwd=tmp_path, capture_output=True)
    assert (done.returncode, b"Overfull" in done.stdout) == (0, False), done.stdout


def test_a_study_that_was_not_evaluated_has_no_report(study, tmp_path):
    with pytest.raises(skinseg.SkinsegError, match="not been evaluated"):
        skinseg.report(study, tmp_path / "out")


def test_folds_that_later_turn_out_to_share_a_patient_give_no_report(study, tmp_path):
    spec = skinseg.EvaluationSpec(
        methods=("svm",), folds=2, steps=1, rgb=False, options={"spectra": 300}
    )
    first, second = (fold[0] for fold in skinseg.evaluate(study, spec).folds)
    skinseg.edit_cases(study, [first, second], patient="same")
    with pytest.raises(skinseg.SkinsegError, match="one patient, but were in different folds"):
        skinseg.report(study, tmp_path / "report")
