import pytest

from napari_skinseg.workbench.messages import for_the_window


@pytest.mark.parametrize(
    ("shared", "shown"),
    [
        (
            "Chosen bands: 540.5 nm.\nTo train on them alone, add --bands 540.5 --band-width 9",
            "Chosen bands: 540.5 nm.\nTo use them alone, press “Train on the chosen bands” on the"
            " Camera page.",
        ),
        ("No model yet. Press Retrain, or run 'skinseg train'.", "No model yet. Press Retrain."),
        ("Best of 2 trials: --method svm --set spectra=9", "Best of 2 trials: svm spectra=9"),
        ("Untick 'pretrained', or pass --set pretrained=false.", "Untick 'pretrained'."),
        ("It has no case 'a'. See 'skinseg status'.", "It has no case 'a'."),
        (
            "Saved. It is in /scans--all/a --allergy.png",
            "Saved. It is in /scans--all/a --allergy.png",
        ),
    ],
)
def test_advice_for_the_command_line_is_put_in_the_windows_terms(shared, shown):
    assert for_the_window(shared) == shown
