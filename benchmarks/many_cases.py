"""A study of 25,000 cases in the real window: opening, searching, filtering and editing it.

xvfb-run -s "-screen 0 1366x768x24" python -m benchmarks.many_cases [CASES]
"""

import os
import shutil
import sys
import time

import numpy as np

import napari_skinseg as skinseg
from benchmarks.data import SCRATCH
from benchmarks.large import private_megabytes
from benchmarks.real_window import drawn, new_window, until
from napari_skinseg.operations.tidying import CaseEditSpec
from napari_skinseg.study.records import Lesion, new_token
from napari_skinseg.workbench import requests


def large_study(cases: int) -> None:
    """Copies of one small case, with a table's usual columns. Every other one has a mask."""
    study = skinseg.make_sample(SCRATCH / "study", 1, (64, 64, 8))
    (first,) = study.cases
    mask = study.mask_versions(first.id, "sample")[0].path
    with study.editing() as manifest:
        manifest.cases = [
            first.updated(
                id=f"ISIC_{at:07d}",
                name=f"ISIC_{at:07d}",
                token=new_token(),
                patient=f"p{at * 7919 % (cases // 2)}",
                lesions=[
                    Lesion(name=f"L{at // 2}", diagnosis=("nevus", "melanoma", "bcc")[at % 3])
                ],
                columns={"site": ("arm", "back", "face", "leg")[at % 4], "age": str(20 + at % 60)},
            )
            for at in range(cases)
        ]
    for case in study.cases[::2]:
        study.mask_folder(case.id, "sample").mkdir(parents=True)
        os.link(mask, study.mask_folder(case.id, "sample") / mask.name)


def main(cases: int = 25_000) -> None:
    shutil.rmtree(SCRATCH, ignore_errors=True)
    os.environ["SKINSEG_HOME"] = str(SCRATCH)
    large_study(cases)
    _, panel = new_window()
    bench, tab = panel.bench, panel.cases_tab
    panel.tabs.setCurrentWidget(tab.parent().parent())

    def idle() -> bool:
        return not bench.background.is_busy()

    began = time.perf_counter()
    first = drawn(lambda: bench.open_study(skinseg.Study(SCRATCH / "study")))
    stall = until(lambda: tab.model.ids)
    print(
        f"{cases:,} cases: the first is on screen after {first:.2f} s, and the list after"
        f" {time.perf_counter() - began:.2f} s, with a longest stall of {1000 * stall:.0f} ms"
    )
    until(idle)
    session = bench.session
    for title, query in (
        ("A word", {"search": "melanoma"}),
        ("Two fields", {"search": "site:back -diagnosis:nevus"}),
        ("A filter", {"search": "", "only": "Approved"}),
        ("Sorting by patient", {"only": "All cases", "sort": "Patient"}),
        ("A word, sorted", {"search": "arm"}),
        ("Back to all", {"search": "", "sort": None}),
    ):
        print(f"{title}: {1000 * drawn(lambda query=query: session.cases.choose(**query)):.0f} ms")
        until(idle)
    bar = tab.table.verticalScrollBar()
    print(f"A page of scrolling: {1000 * drawn(lambda: bar.setValue(bar.value() + 10), 20):.0f} ms")
    until(idle)
    for at in range(5):
        began = time.perf_counter()
        held = drawn(
            lambda at=at: requests.run(
                panel.bench, CaseEditSpec(cases=[f"ISIC_{at:07d}"], fields={"diagnosis": "scar"})
            )
        )
        held = max(held, until(idle))
        print(
            f"Editing one case: holds the window {1000 * held:.0f} ms, saved in"
            f" {time.perf_counter() - began:.2f} s"
        )
    memory, steps = [], []
    for _ in range(250):
        steps.append(drawn(lambda: session.step(1)))
        until(idle)
        memory.append(private_megabytes())
    print(f"The next case: {1000 * np.median(steps):.0f} ms")
    print(
        f"Private memory after 50 cases: {memory[49]:.0f} MB; after 200 more: {memory[-1]:.0f} MB"
    )
    bench.close_study()
    shutil.rmtree(SCRATCH)


if __name__ == "__main__":
    main(*[int(sys.argv.pop()) for _ in sys.argv[1:]])
