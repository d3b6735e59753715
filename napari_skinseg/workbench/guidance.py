"""What the panel tells the user: where they are, and the one thing to do next."""

from collections.abc import Set

from napari_skinseg.imaging.classes import LESION
from napari_skinseg.imaging.prediction import NO_LESION
from napari_skinseg.study.records import CONSENSUS, Recording
from napari_skinseg.workbench.bench import Workbench
from napari_skinseg.workbench.case_rows import tallied
from napari_skinseg.workbench.case_session import CaseSession
from napari_skinseg.workbench.identity import shown_name
from napari_skinseg.workbench.modelling import ModelPrediction
from napari_skinseg.workbench.study_session import StudySession
from napari_skinseg.workbench.tools import CLICK, PAINTING, SPECTRUM, Tools

_ASSISTED = {0: "", 1: " (one assisted)", 2: " (both assisted)"}


def next_step(bench: Workbench) -> str:
    session = bench.session
    case = bench.case
    if session is None:
        return "Start a study to label this picture." if bench.cube else "Start or open a study."
    if not session.study.cases:
        return "Add your cubes or photographs."
    if case is None:
        return "Say who is labelling." if session.identity is None else "Choose a case under Cases."
    mask = case.state.annotation
    suggestion = case.state.suggestion
    shown = case.state.shown
    if suggestion and suggestion.kind == "preview":
        return "Press A to keep this change, or Esc to drop it."
    if mask.has_ties:
        return "Paint the purple ties, or settle them all under Review. Then press Y."
    if case.must_wait_for_model or case.is_interim:
        return _while_model_works(case, LESION in shown.labels.values)
    if not shown.is_complete:
        return _how_to_outline(bench.tools.tool, case.assisted)
    if advice := _about_added_classes(session, case, bench.tools):
        return advice
    if shown.approved and suggestion is None:
        return _after_approval(session, case)
    return _how_to_correct(shown.labels.values, bench.tools, case.assisted)


def _while_model_works(case: CaseSession, has_lesion: bool) -> str:
    working = f"Model v{case.awaited_model} is still outlining this case."
    if has_lesion and case.state.suggestion is not None and not case.state.parts:
        return f"{working} If this outline is right already, press Y."
    if has_lesion or case.must_wait_for_model:
        return f"{working} Wait for it, or outline the lesion yourself."
    return f"Model v{case.awaited_model} has not answered yet. Press Y only if there is no lesion."


def _how_to_outline(tool: str, assisted: bool) -> str:
    if not assisted:
        return "Draw all round the lesion with the Lasso (L)."
    if tool == CLICK:
        return "Click inside the lesion to outline it."
    if tool in PAINTING:
        return "Draw a stroke in the lesion (D), on skin (S) and on any background (G)."
    return "Press C and click inside the lesion to outline it."


def _how_to_correct(values: Set[int], tools: Tools, assisted: bool) -> str:
    """It asks for a click only where a click would change the outline."""
    fix = "right-click the skin" if values == {LESION} else "click the lesion"
    if not assisted:
        fix = "draw round the lesion with the Lasso (L)"
    elif tools.tool != CLICK:
        fix = f"press C and {fix}"
    if LESION not in values:
        return f"No lesion is outlined. If there is none, press Y. Otherwise {fix}."
    if values == {LESION}:
        return f"The whole picture is outlined as lesion. If that is wrong, {fix}."
    if not assisted:
        return "If the outline is right, press Y. If not, drag the border (B) or redraw it (L)."
    if tools.tool == SPECTRUM:
        return "Clicks take spectra now. Press Y if the outline is right, or C to correct it."
    return "If the outline is right, press Y. If not, click the error (C) or drag the border (B)."


def _about_added_classes(session: StudySession, case: CaseSession, tools: Tools) -> str:
    shown = case.state.shown
    parts = session.study.parts
    unchecked = {at: parts[at] for at in parts if at not in shown.checked_parts}
    if shown.approved and unchecked:
        names = " or ".join(unchecked.values())
        return f"This mask says nothing yet of any {names}. Draw it, or press Y if there is none."
    name = session.study.classes.get(tools.outlined)
    if tools.outlined != LESION and name and not shown.approved:
        return f"The tools now work on {name}. Press Y when all is right, or D for the lesion."
    # Approving says that there is none, and the outline may be from a model that knows no parts.
    absent = [name for at, name in unchecked.items() if at not in shown.parts.values]
    if absent and LESION in shown.labels.values:
        return f"Correct the outline, and draw any {' or '.join(absent)}. Then press Y."
    return ""


def _after_approval(session: StudySession, case: CaseSession) -> str:
    if case.comparisons.agreements and session.study.truth_annotator(case.case_id) != CONSENSUS:
        return "Several people have read this case. Compare them under Review."
    if session.cases.tally["approved"] < session.cases.tally["cases"]:
        return "This case is approved. Press Y for the next one that is not."
    return "Every case is approved. Press Retrain, or cross-validate under Review."


def progress(session: StudySession | None) -> str:
    if session is None:
        return "No study is open"
    tally = session.cases.tally
    identity = session.identity
    done = tally["mine approved" if tally["mine"] else "approved"]
    total = tally["mine"] or tally["cases"]
    leads = identity is None or identity.annotator == session.study.manifest.lead_annotator
    count = f": {done}/{total}\u00a0{'done' if leads else 'read'}" if total else ""
    return session.study.folder.name + count


def case_title(session: StudySession | None) -> str:
    """The case's name and status. It says "approved" only over the approved outline."""
    if session is None or session.case is None:
        return ""
    status: str = session.status(session.case.id)
    case = session.open
    if case is not None and case.comparisons.earlier_version is not None:
        status = "earlier version"
    elif case is not None and case.state.suggestion is not None and status == "approved":
        status = "preview" if case.state.suggestion.kind == "preview" else "suggestion"
    return f"{session.case.name} · {status}"


def annotator_title(session: StudySession | None) -> str:
    if session is None or session.identity is None:
        return "Who?"
    name = shown_name(session.study, session.identity.annotator)
    return f"{name}, blind" if session.blind else name


def case_facts(bench: Workbench) -> str:
    session = bench.session
    if session is None or session.case is None:
        cube = bench.cube.cube if bench.cube else None
        if cube is None:
            return ""
        calibration = f" ({cube.calibration.description})" if cube.calibration else ""
        return f"{cube.path.name}: {cube.scale}{calibration}"
    if session.autosave.problem:
        return f"⚠ NOT SAVED. {session.autosave.problem}"
    case = session.visible(session.case)
    facts = [
        f"Patient {case.patient}" if case.patient else "No patient id",
        case.excluded and f"EXCLUDED: {case.excluded}",
        case.date,
        tallied(each.diagnosis for each in case.lesions),
        case.test and "test set",
        not session.blind
        and session.modelling.is_held_out_and_unfinished(case.id)
        and "held out, so the study's model does not outline it",
        case.recording.scale != "photograph" and _values(case.recording),
        case.recording.digest_only and "approximate spectra",
        case.synthetic and "synthetic" not in (case.patient or "") and "synthetic",
        _whose(session),
        case.flag and f"⚑ {case.flag}",
    ]
    return " · ".join(str(fact) for fact in facts if fact)


def about_prediction(shown: ModelPrediction | None) -> str:
    if shown is None:
        return ""
    found = shown.prediction
    line = f"Model v{shown.version} {'trained on' if shown.seen else 'has not seen'} this patient."
    if found.lesion_type == NO_LESION:
        return f"{line} It finds no lesion."
    likeliest = sorted(found.types.items(), key=lambda pair: -pair[1])[:3]
    types = ", ".join(f"{name} {probability:.0%}" for name, probability in likeliest)
    if found.lesions:
        each = tallied(lesion.lesion_type for lesion in found.lesions)
        return f"{line} Types, largest lesion first and for research only: {each}."
    return f"{line} Type, for research only: {found.lesion_type} ({types})." if types else line


def about_annotators(bench: Workbench) -> str:
    """Each pair's agreement, and who has yet to read the open case."""
    if bench.session is None or bench.case is None or bench.session.blind:
        return ""
    lines = []
    for each in bench.case.comparisons.agreements:
        first, second = each.annotators
        lines.append(
            f"{first} and {second}: Dice {each.scores['dice']:.2f}{_ASSISTED[each.assisted]}"
        )
    row = bench.session.cases.rows.get(bench.case.case_id)
    if row and (waiting := [name for name in row.assigned if row.readings.get(name) != "approved"]):
        lines.append(f"Yet to read it: {', '.join(waiting)}")
    return ". ".join(lines)


def _values(recording: Recording) -> str:
    """The scale, and what is unusual in its calibration. The Calibrate dialog names the files."""
    unusual = ("white from the region", "no dark")
    remarks = [each for each in unusual if each in (recording.calibration or "")]
    return f"{recording.scale} ({', '.join(remarks)})" if remarks else recording.scale


def _whose(session: StudySession) -> str:
    """Whose mask is on screen, unless it is the lead's and the one that counts."""
    if session.open is None:
        return ""
    truth = session.study.truth_annotator(session.open.case_id)
    own = session.open.annotator
    if own == CONSENSUS:
        return "the consensus" if own == truth else "a draft consensus: the lead's mask counts"
    if own == truth:
        return ""
    if own != session.study.manifest.lead_annotator:
        return "your second reading"
    return "the consensus counts here: see it under Review"
