import numpy as np
import pytest
from PIL import ImageColor

import napari_skinseg as skinseg
from napari_skinseg.operations.tidying import CaseEditSpec
from napari_skinseg.study.annotations import save_annotation
from napari_skinseg.study.records import Lesion
from napari_skinseg.workbench import requests
from napari_skinseg.workbench.guidance import case_facts
from napari_skinseg.workbench.overlays import OWN
from napari_skinseg.workbench.thumbnails import Thumbnail
from tests.making import blob, drawn


def numbers(user):
    return [int(case_id[-2:]) for case_id in user.session.cases.shown]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"search": "VASC"}, [2, 5, 8, 11]),
        ({"search": "diagnosis:vascular -status:approved"}, [11]),
        ({"search": 'bodysite:"left arm"'}, [7]),
        ({"search": "patient:0-003", "sort": "Case", "descending": True}, [4, 3]),
        ({"only": "Unlabelled"}, [11, 12]),
        ({"only": "Readers disagree"}, [6]),
        ({"search": "reader:eva", "sort": "Agreement"}, [6, 1]),
    ],
)
def test_searching_filtering_and_sorting_and_the_keys_follow(study, new_user, query, expected):
    skinseg.edit_cases(study, ["sample_007"], **{"Body site": "left arm"})
    for case, radius in (("sample_001", 0.3), ("sample_006", 0.1)):
        save_annotation(study, case, "sample", drawn(2 + blob((48, 64))))
        save_annotation(study, case, "Eva", drawn(2 + blob((48, 64), radius=radius)))
    user = new_user(study, "sample")
    user.session.cases.choose(**query)
    assert numbers(user) == expected
    stepped = []
    for _ in expected:
        user.session.step(1)
        stepped.append(int(user.session.case.id[-2:]))
    assert sorted(stepped) == sorted(expected)


def test_a_blind_reader_gets_their_own_cases_and_no_suggestion_or_diagnosis(study, new_user):
    skinseg.edit_cases(study, ["sample_002", "sample_009"], assigned="Eva")
    user = new_user(study, "sample")
    user.session.work_as("Eva", blind=True)
    user.session.open_first()
    user.look()
    user.session.cases.choose(search="vascular")
    assert numbers(user) == []
    user.session.cases.choose(search="")
    with pytest.raises(skinseg.SkinsegError, match="blind"):
        user.bench.tools.use("Click")
    assert (user.session.case.id, user.bench.tools.tool) == ("sample_002", "Lasso")
    user.drag((10, 10), (10, 40), (40, 40), (40, 10), (11, 10))
    user.look()
    user.approve()
    user.paint(3, (20, 20))
    user.look()
    assert (user.session.case.id, user.legend) == ("sample_009", [])


def test_removing_or_excluding_moves_on_and_thumbnails_follow_the_mask(study, new_user):
    user = new_user(study)
    requests.run(user.bench, CaseEditSpec(cases=["sample_011"], remove=True))
    user.look()
    assert (user.session.case.id, 11 in numbers(user)) == ("sample_012", False)
    pictures = []
    for _ in range(2):
        user.session.thumbnails.of(Thumbnail("sample_012", "sample", (68, 88)))
        user.look()
        pictures.append(user.session.thumbnails.of(Thumbnail("sample_012", "sample", (68, 88))))
        user.bench.tools.use("Lasso")
        user.drag((10, 10), (10, 40), (40, 40), (40, 10), (11, 10))
        user.look()
    assert [np.any(np.all(each == ImageColor.getrgb(OWN), -1)) for each in pictures] == [
        False,
        True,
    ]
    requests.run(user.bench, CaseEditSpec(cases=["sample_012"], exclude="blurred"))
    user.look()
    assert user.session.cases.tally["approved"] == user.session.cases.tally["cases"] == 10


def test_a_cube_changed_in_one_value_is_taken_off_the_screen(study, new_user):
    with (study.folder / "cubes" / "sample_011.img").open("r+b") as stream:
        stream.write(b"\x01\x02")
    user = new_user(study)
    assert (user.bench.case, "values have changed" in user.bench.message.text) == (None, True)


def test_the_facts_line_is_short_for_many_lesions_and_long_file_names(study, new_user):
    calibrated = {"calibration": "white WHITEREF_2027_703.hdr, dark DARKREF_2027_703.hdr"}
    study.update_case(
        "sample_011",
        patient="P1",
        lesions=[Lesion(diagnosis=each) for each in ["nevus"] * 12 + ["melanoma"]],
        recording=study.case("sample_011").recording.model_copy(update=calibrated),
    )
    facts = case_facts(new_user(study).bench)
    assert facts == "Patient P1 · nevus (12), melanoma · reflectance · synthetic"


def test_quality_is_worked_out_only_when_the_list_is_sorted_by_it(study, new_user):
    cards = study.folder / "cache" / "quality"
    (study.folder / "cubes" / "sample_005.hdr").unlink()
    user = new_user(study, "sample")
    assert not cards.exists()
    user.session.cases.choose(sort="Focus")
    user.settle()
    focus = skinseg.quality_table(study).sort_values("focus")
    assert user.session.cases.shown == focus["id"].tolist()
    assert numbers(user)[-1] == 5
