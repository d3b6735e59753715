"""A method's entry in the registry. It loads without torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from napari_skinseg.errors import SkinsegError
from napari_skinseg.methods.options import Options
from napari_skinseg.methods.weights import weights_file

if TYPE_CHECKING:
    from napari_skinseg.formats.model_cards import ModelCard, ModelSpec
    from napari_skinseg.methods.contract import Segmenter


@dataclass(frozen=True)
class Method:
    """A segmentation method. Another package adds one in the group `napari_skinseg.methods`.

    Parameters
    ----------
    name
        What `--method` calls it.
    title, summary
        Its name in the window, and one line about it.
    factory
        The "package.module:name" of a `Segmenter`.
    options_type
        The pydantic model of its settings.
    recipe
        Values that override those settings' defaults.
    arguments
        Further keywords for the factory.
    weights
        The name of the timm weights that it starts from.
    architecture, input_size, citation
        Phrases for the Methods section of the report.

    Examples
    --------
    >>> method = skinseg.Method("mine", "My method", "An example", "my_package.method:Mine")
    >>> method.options({"colour_only": True}).colour_only
    True
    """

    name: str
    title: str
    summary: str
    factory: str
    options_type: type[Options] = Options
    recipe: Mapping[str, Any] = field(default_factory=dict)
    arguments: Mapping[str, Any] = field(default_factory=dict)
    weights: str | None = None
    architecture: str = ""
    input_size: str = ""
    citation: str = ""

    def options(self, changes: Mapping[str, Any] | None = None) -> Options:
        try:
            return self.options_type(**{**self.recipe, **(changes or {})})
        except SkinsegError as error:
            known = ", ".join(self.options_type.model_fields)
            raise SkinsegError(f"{error} The settings of {self.name} are {known}.") from None

    def segmenter(self, spec: ModelSpec) -> Segmenter:
        return resolve_name(self.factory)(spec, self.options(spec.options), **self.arguments)

    def weights_for(self, options: Options) -> str | None:
        """The name of the weights that a fit with these options has to find or download."""
        return self.weights if options.pretrained else None

    def require_weights(self, options: Options) -> None:
        """Refuse at once a fit whose weights cannot be had."""
        if name := self.weights_for(options):
            weights_file(name)

    def describe(self, card: ModelCard) -> dict[str, str]:
        """A trained model's architecture, input, pretraining and citation."""
        weights = self.weights_for(self.options(card.options))
        is_colour = card.scale == "photograph" or card.options.get("colour_only")
        values = "red, green and blue" if is_colour else f"{card.bands} bands"
        return {
            "architecture": self.architecture or self.summary,
            "input": ", ".join(filter(None, [values, self.input_size])),
            "pretraining": f"timm's pretrained weights {weights}" if weights else "none",
            "citation": self.citation or "none given",
        }
