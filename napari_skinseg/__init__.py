"""Label, segment and evaluate skin lesions in hyperspectral cubes and dermoscopy.

A research tool, not a medical device. Names load on first use, so that importing the package
costs nothing and brings in neither Qt, napari nor torch.
"""

import lazy_loader

__version__ = "0.3.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
