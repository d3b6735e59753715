"""Which network `auto` is, by its `encoder` setting."""

from napari_skinseg.formats.model_cards import ModelSpec
from napari_skinseg.methods.auto.imagenet import ImagenetSegmenter
from napari_skinseg.methods.auto.recipe import STARTER, AutoOptions
from napari_skinseg.methods.auto.segmenter import StarterSegmenter
from napari_skinseg.methods.contract import Segmenter


def auto_segmenter(spec: ModelSpec, options: AutoOptions) -> Segmenter:
    segmenter_class = StarterSegmenter if options.encoder == STARTER else ImagenetSegmenter
    return segmenter_class(spec, options)
