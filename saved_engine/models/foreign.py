"""Classifiers that SAVED cannot take as they are: what each is, and how to convert it."""

from typing import Any

import torch
from torch import nn

from saved_engine.errors import InputError

FROM_ITS_CODE = "Build its nn.Module from your code, load its state_dict() into it, and give that"
REBUILD = "Copy its weights into an nn.Module and give that, or train one with `saved train`"
WEIGHTS = "Name the architecture with --model, and give its state_dict() with --weights"
# By a file's ending or a class's package. A pickle is never opened, since that can run code.
KINDS = {
    ".onnx onnx onnxruntime": ("an ONNX graph", "Give the module that it was exported from"),
    ".keras .h5 .pb .tflite keras tensorflow": ("a Keras or TensorFlow model", REBUILD),
    ".pkl .pickle .joblib": ("a pickle, which could run code", REBUILD),
    "sklearn xgboost lightgbm": ("an estimator in scikit-learn's style", REBUILD),
    "transformers": ("a pipeline", "Give its .model, with tokenizer= its .tokenizer"),
    "skorch": ("a skorch wrapper", "Give its .module_"),
    ".pt2 torch": ("an exported program, or no module", FROM_ITS_CODE),
    ".pt .pth .bin .ckpt .safetensors .tar collections": ("a checkpoint", WEIGHTS),
}


def refuse_foreign(source: Any, name: str) -> None:
    if not isinstance(source, nn.Module):
        raise refusal(name, type(source).__module__.partition(".")[0])
    for part in source.modules():
        if isinstance(part, torch.jit.ScriptModule):
            raise InputError(f"{name} is TorchScript, which hides its layers. {FROM_ITS_CODE}.")
        if ".quantized" in type(part).__module__:
            raise InputError(f"{name} is quantised. Give the float model that it was made from.")


def refusal(name: str, mark: str) -> InputError:
    usual = ("no model", "Give a folder, a hub name, timm:NAME, FILE.py:FUNCTION or an nn.Module")
    what, fix = next((told for marks, told in KINDS.items() if mark in marks.split()), usual)
    return InputError(f"{name} is {what}. {fix}.")
