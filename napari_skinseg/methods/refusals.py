"""The refusal that names the cases to leave out. It loads quickly, for any job to catch."""

from collections.abc import Sequence

from napari_skinseg.errors import SkinsegError


class UnusableCasesError(SkinsegError):
    """Some cases keep the others from training a model. `names` are theirs."""

    def __init__(self, message: str, names: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.names = list(names)
