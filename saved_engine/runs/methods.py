"""Every `--method`, declared once. No other file tests a method's name."""

from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

METHODS: dict[str, "Method"] = {}


@dataclass(frozen=True)
class Method:
    name: str
    title: str
    # From a `MaskSearch` to a `MethodResult`. It needs torch, so it is named as "module:function".
    find: Callable[..., Any] | str
    learns: bool = False  # by gradient steps, so that `steps` counts
    cuts_units: bool = True  # and not single weights
    uses_generated_inputs: bool = True
    refits: bool = False  # it changes the kept weights, with or without `compensate`

    def __post_init__(self) -> None:
        METHODS[self.name] = self

    @property
    def finder(self) -> Callable[..., Any]:
        return resolve_name(self.find) if isinstance(self.find, str) else self.find


def searching_methods() -> list[str]:
    """Those that can be asked for by name."""
    return [name for name, method in METHODS.items() if method is not GIVEN]


def method_title(name: str) -> str:
    return METHODS[name].title


_IN = "saved_engine.pipeline.finding:"
LBMASK = Method("lbmask", "LBMask", f"{_IN}lbmask", learns=True)
OBS = Method("obs", "Optimal Brain Surgeon", f"{_IN}obs", refits=True)
Method(
    "lbmask-no-boundary",
    "LBMask without boundary inputs",
    f"{_IN}lbmask",
    learns=True,
    uses_generated_inputs=False,
)
Method("lbmask-no-overlap", "LBMask without the overlap term", f"{_IN}free_overlap", learns=True)
COMMON = Method("common", "One common mask", f"{_IN}common_mask", learns=True)
WANDA = Method("wanda", "Wanda, unstructured", f"{_IN}wanda", cuts_units=False)
STRUCTURED_WANDA = Method("structured-wanda", "Structured Wanda", f"{_IN}structured_wanda")
MAGNITUDE = Method("magnitude", "Magnitude pruning", f"{_IN}magnitude")
GIVEN = Method("given", "Given masks", f"{_IN}given")
RANDOM = Method("random", "Random masks", f"{_IN}random")
