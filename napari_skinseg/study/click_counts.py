"""How many clicks each case took."""

from contextlib import suppress

from napari_skinseg.errors import SkinsegError, reading
from napari_skinseg.formats.masks.files import read_notes
from napari_skinseg.study.folder import Study


def click_counts(study: Study, annotator: str) -> list[int]:
    """The clicks in each mask that the annotator approved in the panel, the earliest first."""
    counts = []
    for case in study.cases:
        approved = [each for each in study.mask_versions(case.id, annotator) if each.approved]
        for version in approved[:1]:
            with suppress(SkinsegError), reading(version.path):
                notes = read_notes(version.path)
                is_drawn = not any(origin["kind"] == "generator" for origin in notes["origins"])
                if is_drawn and not notes["arrived"]:
                    counts.append((notes["saved_at"], len(notes["clicks"])))
    return [count for _, count in sorted(counts, key=lambda each: each[0])]
