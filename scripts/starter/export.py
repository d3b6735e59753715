"""Write a checkpoint into the package as ONNX, with the hashes of the images that it saw.

pip install onnx imagehash
python -m scripts.starter.export FOLDER/last.pt
"""

import io
import sys
from pathlib import Path

import imagehash
import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from PIL import Image
from torch import Tensor, nn

from benchmarks.data import isic_images
from napari_skinseg.assist import starter
from napari_skinseg.assist.prompts import GRID, PLANES, SIDE
from scripts.starter.train import make_networks


def _write(network: nn.Module, inputs: dict[str, Tensor], path: Path) -> None:
    stream = io.BytesIO()
    torch.onnx.export(
        network,
        tuple(inputs.values()),
        stream,
        input_names=list(inputs),
        opset_version=20,
        dynamo=False,
    )
    model = onnx.load_from_string(stream.getvalue())
    _store_as_float16(model.graph)
    onnx.save(model, path)


def _store_as_float16(graph: onnx.GraphProto) -> None:
    """Halve the file. The weights are cast back when it is loaded, and run as float32."""
    for tensor in graph.initializer:
        values = numpy_helper.to_array(tensor)
        if values.dtype == np.float32 and values.size > 1000:
            name = tensor.name
            tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            cast = helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            graph.node.insert(0, cast)


def export(checkpoint: Path) -> None:
    networks = make_networks(pretrained=False)
    average = torch.optim.swa_utils.AveragedModel(networks)
    average.load_state_dict(torch.load(checkpoint)["average"])
    networks = average.module.eval()
    picture = torch.zeros(1, 3, SIDE, SIDE)
    _, fine, context = networks["picture"](picture)
    prompts = torch.zeros(1, PLANES, GRID, GRID)
    _write(networks["picture"], {"picture": picture}, starter.FOLDER / "picture.onnx")
    _write(
        networks["click"],
        {"fine": fine, "context": context, "prompts": prompts},
        starter.FOLDER / "click.onnx",
    )
    lines = [f"{imagehash.phash(Image.open(path))} {path.stem}\n" for path in isic_images("train")]
    (starter.FOLDER / "training-images.txt").write_text("".join(lines))


if __name__ == "__main__":
    export(Path(sys.argv[1]))
