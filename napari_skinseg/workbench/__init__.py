"""The open study and case as layers of a napari viewer model. No Qt."""
