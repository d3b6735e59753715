"""The table of operations, and the remedies that problems name in it."""

import ast
import inspect
import re
import shlex

import pytest
from typer.testing import CliRunner

import napari_skinseg as skinseg
from napari_skinseg.cli import app
from napari_skinseg.errors import Problem, Remedy, summarise_problems
from napari_skinseg.formats.spec import options_of
from napari_skinseg.operations import OPERATIONS
from tests.making import ROOT

SOURCES = [path for path in (ROOT / "napari_skinseg").rglob("*.py") if path.parent.name != "cli"]


def calls_of(*names):
    for path in SOURCES:
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") in names:
                yield f"{path.name}:{node.lineno}", node


def test_each_remedy_names_an_option_that_exists():
    anywhere = {name for each in OPERATIONS.values() for name in options_of(each.spec)}
    anywhere |= set(inspect.signature(skinseg.read_labels).parameters)
    remedies = list(calls_of("Remedy"))
    assert len(remedies) > 10
    for where, call in remedies:
        given = dict(zip(["action", "option"], call.args, strict=False))
        given |= {each.arg: each.value for each in call.keywords}
        known = {name: each.value for name, each in given.items() if isinstance(each, ast.Constant)}
        if "option" in known:
            operation = OPERATIONS.get(known.get("operation"))
            assert known["option"] in (options_of(operation.spec) if operation else anywhere), where


def test_no_cause_names_a_flag_or_a_command():
    for where, call in calls_of("SkinsegError", "Problem"):
        parts = (each for cause in call.args[:1] for each in ast.walk(cause))
        words = "".join(str(each.value) for each in parts if isinstance(each, ast.Constant))
        assert not re.search(" --|'skinseg (?!gui)", words), where


@pytest.mark.parametrize(
    ("remedy", "typed", "keyword"),
    [
        (Remedy("Say which", "band_axis", "first|last"), "--band-axis first|last", "band_axis="),
        (Remedy("Say which", "all", value=True), "--all", "all=True"),
        (
            Remedy("Say which", "options", value={"pretrained": False}, flag="set"),
            "--set pretrained=false",
            "options={'pretrained': False}",
        ),
    ],
)
def test_a_remedy_is_a_flag_in_a_terminal_and_a_keyword_in_python(remedy, typed, keyword):
    refusal = skinseg.SkinsegError("It is unclear.", remedy)
    assert refusal.problem.with_flags() == f"It is unclear. Say which with {typed}."
    assert str(refusal) == f"It is unclear. Say which with {keyword}."


def test_the_command_that_a_remedy_prints_does_it(study):
    skinseg.edit_cases(study, ["sample_001"], name="left arm")
    remedy = Remedy("Go", "exclude", value="too dark", operation="case", cases=("left arm",))
    _, *words = shlex.split(remedy.as_flag().split("'")[1])
    done = CliRunner().invoke(app, [str(study.folder) if w == "STUDY" else w for w in words])
    assert done.exit_code == 0
    assert skinseg.Study(study.folder).find_case("left arm").excluded == "too dark"


def test_many_problems_of_one_kind_are_summed_up_whatever_their_words():
    lost = [Problem(f"{at} is {at} short.", code="short", subject=f"a/{at}.hdr") for at in range(9)]
    others = [Problem("One thing."), Problem("Another.")]
    assert [each.cause for each in summarise_problems([*lost, *others], most=2)] == [
        "0 is 0 short. Likewise 8 more, such as 1.hdr, 2.hdr.",
        "One thing.",
        "Another.",
    ]
