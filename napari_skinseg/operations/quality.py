"""The quality of a study's recordings."""

from napari_skinseg.errors import Problem, SkinsegError
from napari_skinseg.formats.spec import Spec, option
from napari_skinseg.imaging.progress import ProgressCallback
from napari_skinseg.operations.operation import Outcome, Runner, operation
from napari_skinseg.study.folder import Study


class QualitySpec(Spec):
    cases: tuple[str, ...] = option((), "With none, all are listed.", "[ID]...", is_argument=True)


@operation(QualitySpec, "Quality", runner=Runner.TASK, has_json=True)
def quality(study: Study, spec: QualitySpec, on_progress: ProgressCallback) -> Outcome:
    """Show each case's invalid pixels, noise, focus, movement and calibration."""
    from napari_skinseg.study.quality import FIGURES, qualities

    cases = [study.find_case(name) for name in spec.cases] or study.cases
    listing = [["case", *(title.lower() for title, _ in FIGURES.values()), "calibration"]]
    cards = []
    doubts = []
    unread: list[Problem] = []
    for case, card in qualities(study, cases, on_progress):
        if isinstance(card, SkinsegError):
            unread.append(card.problem)
            continue
        listing.append([case.name, *card.cells(), card.calibration])
        cards.append({"id": case.name} | card.model_dump())
        doubts += [f"{case.name}: {doubt}." for doubt in card.calibration_doubts]
    summary = {"cases": cards}
    return Outcome("\n".join(doubts), left_out=tuple(unread), listing=listing, summary=summary)
