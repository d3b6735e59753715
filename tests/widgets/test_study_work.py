import csv

import pytest
from qtpy.QtCore import QPoint, Qt
from qtpy.QtWidgets import (
    QCheckBox,
    QDialog,
    QLabel,
    QLineEdit,
    QListWidget,
)
from superqt import QCollapsible

import napari_skinseg as skinseg
from napari_skinseg.editing.commands import AddClick
from napari_skinseg.study import versions
from tests.widgets.driver import LEFT
from tests.widgets.sample import CASE


@pytest.mark.pyqt5
def test_tidying_in_the_cases_tab(driver, study):
    driver.menu("Open study…", study.folder)
    tab = driver.panel.cases_tab
    driver.panel.tabs.setCurrentIndex(1)
    driver.qtbot.mouseClick(tab.search, LEFT)
    driver.qtbot.keyClicks(tab.search, "synthetic-0-003")
    driver.qtbot.keyClick(tab.search, Qt.Key.Key_Return)
    assert (tab.model.ids, driver.bench.session.case.id) == (["sample_003", "sample_004"], CASE)
    assert not [each for each in driver.panel.findChildren(QDialog) if each.isVisible()]
    driver.qtbot.mouseClick(tab.table.viewport(), LEFT, pos=QPoint(60, 10))
    driver.press("Select all")
    driver.menu("Edit…")
    driver.field("Lesion id").setText("mole")
    driver.field("Date").setText("03/04/2026")
    driver.press("Save", driver.dialog())
    assert any("year-month-day" in each.text() for each in driver.dialog().findChildren(QLabel))
    driver.field("Date").setText("2026-04-03")
    driver.press("Save", driver.dialog())
    driver.menu("Exclude…")
    driver.press("Exclude", driver.dialog())
    assert driver.panel.title.text() == "study: 8/10\u00a0done"
    driver.menu("Rename or merge…")
    driver.dialog().findChild(QLineEdit).setText("Dr A")
    driver.press("Rename", driver.dialog())
    assert (driver.panel.identity.text(), driver.panel.case.text()) == (
        "Dr A",
        "sample_003 · approved",
    )


def test_a_job_outlives_the_panel_and_can_be_cancelled(driver, study):
    study.update_recipe(method="svm", options={"trials": 1000})  # It starts soonest.
    driver.menu("Open study…", study.folder)
    driver.panel.train_tab.limits.minutes.value = 60
    bar = driver.panel.job_bar
    buttons = (driver.panel.approve, bar.retrain, bar.automatic)
    places = [(each.mapTo(driver.panel, QPoint()), each.size()) for each in buttons]
    driver.key("R")
    assert bar.cancel.isVisible()
    assert driver.panel.train_tab.about.text() == "The first model is being trained."
    assert [(each.mapTo(driver.panel, QPoint()), each.size()) for each in buttons] == places
    driver.bench.close_study()
    driver.menu("Open study…", study.folder)
    driver.close_panel()
    driver.bench.case.apply(AddClick((5, 5), True))
    driver.until(lambda: study.status(CASE) == "draft")
    driver.open_panel()
    driver.until(lambda: "left" in driver.panel.job_bar.bar.format())
    driver.press("✕")
    driver.until(lambda: "Cancelled" in driver.message)
    assert versions.model_versions(study) == []


def test_evaluating_reporting_tuning_packing_and_merging(driver, study, tmp_path):
    driver.menu("Open study…", study.folder)
    driver.panel.tabs.setCurrentIndex(2)
    driver.press("Cross-validate…")
    methods = driver.dialog().findChild(QListWidget)
    methods.clearSelection()
    methods.findItems("Plain U-Net, depth 1 (sgn1)", Qt.MatchFlag.MatchExactly)[0].setSelected(True)
    for name in ("folds", "steps"):
        driver.field(name).setValue(2)
    driver.press("Start", driver.dialog())
    driver.until(lambda: "Lesion Dice" in driver.message)
    driver.answers.append(tmp_path / "report")
    skinseg.evaluate(study, skinseg.EvaluationSpec(model="starter"))
    driver.press("Report…")
    assert driver.field("evaluation").currentText().startswith("1: ")
    driver.field("pictures").setChecked(True)
    driver.press("Choose a folder…", driver.dialog())
    driver.until(lambda: "The result is" in driver.message)
    assert "<image" in (tmp_path / "report" / "figures" / "examples.svg").read_text("utf-8")
    with (tmp_path / "report" / "tables" / "methods.csv").open() as table:
        assert [row["Method"] for row in csv.DictReader(table)] == [
            "sgn1",
            "sgn1 (RGB only)",
            "starter",
        ]

    driver.panel.tabs.setCurrentIndex(3)
    driver.panel.train_tab.method.setCurrentIndex(driver.panel.train_tab.method.findData("svm"))
    driver.panel.train_tab.method.activated.emit(0)
    driver.panel.train_tab.findChild(QCollapsible).expand()
    driver.settle()
    driver.press("Tune…")
    for name in ("trials", "steps"):
        driver.field(name).setValue(2)
    driver.press("Start", driver.dialog())
    driver.until(lambda: "Best of 2" in driver.message)
    assert f"spectra={driver.panel.train_tab.options.spectra.value}" in driver.message
    assert (
        f"window={skinseg.Study(study.folder).manifest.recipe.options['window']}" in driver.message
    )

    driver.menu("Pack…", tmp_path / "pack")
    driver.field("annotator").setText("visitor")
    driver.press("Choose a folder…", driver.dialog())
    driver.menu("Open study…", tmp_path / "pack")
    assert "approximate" in driver.panel.facts.text()
    driver.key("D")
    driver.drag((9, 9), (9, 19))
    driver.menu("Open study…", study.folder)
    driver.panel.tabs.setCurrentIndex(2)
    driver.until(lambda: "Lesion Dice" in driver.panel.review_tab.evaluation.text())
    driver.menu("Merge a pack…", tmp_path / "pack")
    assert "took the mask of visitor" in driver.message


def test_a_pack_can_be_made_blind(driver, study, tmp_path):
    driver.menu("Open study…", study.folder)
    driver.menu("Pack…", tmp_path / "pack")
    driver.dialog().findChild(QCheckBox).setChecked(True)
    driver.press("Choose a folder…", driver.dialog())
    driver.dialog().findChild(QLineEdit).setText("Eva")
    driver.press("Choose a folder…", driver.dialog())
    driver.menu("Open study…", tmp_path / "pack")
    assert (driver.panel.identity.text(), driver.legend) == ("Eva, blind", ["True colour"])


def test_an_imported_models_score_is_not_taken_for_this_studys(driver, study, trained, tmp_path):
    driver.menu("Open study…", study.folder)
    driver.answers += [tmp_path, versions.model_folder(trained, 1)]
    driver.panel.train_tab.bring_in.click()  # Showing the tab would load torch.
    driver.settle()
    assert "is not a model's folder" in driver.message
    driver.panel.train_tab.bring_in.click()
    driver.settle()
    assert "Imported, and not scored in this study" in driver.panel.train_tab.about.text()
    driver.menu("Open study…", trained.folder)
    assert "Imported" not in driver.panel.train_tab.about.text()


def test_a_refusals_button_mends_it_and_moves_no_other_button(driver, study, tmp_path):
    driver.menu("Open study…", study.folder)
    place = driver.panel.approve.pos()
    (study.folder / "cubes").rename(tmp_path / "away")
    for _ in range(2):  # The next case may be open already.
        driver.key("Period")
    assert (driver.bench.case, driver.panel.approve.pos()) == (None, place)
    driver.answers.append(tmp_path / "away")
    driver.press("Find where it has moved")
    assert driver.bench.case is not None


def test_the_settings_form_shows_what_is_set_and_can_clear_it(driver, study):
    study.configure(risk_order=["vascular", "pigmented"])
    driver.menu("Open study…", study.folder)
    driver.menu("Settings…")
    assert driver.field("risk_order").text() == "vascular, pigmented"
    driver.field("risk_order").clear()
    driver.field("add_class").setText("ink")
    driver.press("Save", driver.dialog())
    study.reload()
    assert (study.manifest.risk_order, study.classes[4]) == ([], "ink")


def test_a_blind_annotator_corrects_only_their_own_name_and_lets_no_mask_out(driver, study):
    session = driver.bench.open_study(study)
    session.work_as("Eva", blind=True)
    driver.menu("Rename or merge…")
    for name in ("sample", "Eva Lind"):
        driver.field("new").setText(name)
        driver.press("Save", driver.dialog())
    assert [each.name for each in study.people] == ["sample", "Eva Lind"]
    assert driver.panel.identity.text() == "Eva Lind, blind"
    for entry, refused in (("Export…", "an export"), ("Pack…", "a pack")):
        driver.menu(entry)
        assert driver.message.startswith("Blind hides")
        assert refused in driver.message
    driver.bench.say("")
    driver.menu("Merge a pack…")
    assert driver.message.startswith("Blind hides")
