"""Matching the data's labels to a model's classes, by name or as told, never by a guess."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from saved_engine.data.dataset import Dataset
from saved_engine.data.headers import listed
from saved_engine.errors import InputError

IN_ORDER = "in-order"
LabelMap = Mapping[str, str | int] | str


@dataclass(frozen=True, eq=False)
class Matched:
    data: Dataset  # the rows of the chosen classes; its classes follow `outputs`
    kept: np.ndarray  # [row of the given data] bool
    outputs: list[int]  # the model's outputs that take part
    notes: list[str]  # what the user should know about the match


def parse_label_map(text: str) -> LabelMap:
    """`a=x,b=y` as a mapping. Anything else is left for `match_labels` to judge."""
    if "=" not in text:
        return text.strip()
    pairs = [pair.rpartition("=") for pair in text.split(",")]
    return {label.strip(): to.strip() for label, _, to in pairs}


def match_labels(
    data: Dataset,
    model_classes: Sequence[str],
    *,
    aliases: Mapping[str, int] | None = None,
    mapping: LabelMap | None = None,
    chosen: Sequence[str] | None = None,
) -> Matched:
    """`mapping` takes a label to a class's name or number. `chosen` picks some of the classes."""
    finder = _Finder(model_classes, aliases or {})
    unnamed = list(model_classes) == [str(output) for output in range(len(model_classes))]
    notes = []
    if mapping is None and unnamed and data.numbered and len(data.classes) == len(model_classes):
        mapping = IN_ORDER
        notes.append("The model names no classes, so output i is the data's class number i.")
    output_of = _outputs_of_labels(data, finder, mapping)
    if mapping == IN_ORDER and list(output_of) != list(data.classes):
        notes.append(
            f"Folders are in order as text, as ImageFolder has them: {listed([*output_of])}."
        )
    outputs = _chosen_outputs(data, output_of, finder, chosen)

    # A class goes by the data's label, unless that is a bare number and the model has a name.
    names = {output: model_classes[output] for output in outputs}
    for label, output in reversed(output_of.items()):
        if output in names and (unnamed or not label.isdecimal()):
            names[output] = label
    for output, name in list(names.items()):
        if list(names.values()).count(name) > 1:
            names[output] = f"{name} ({output})"
    renamed = {label: names[output] for label, output in output_of.items() if output in names}
    wanted = data.rows["label"].isin(renamed).to_numpy()
    kept = data.subset(wanted)
    if not len(kept):
        raise InputError(f"{data.name} has no rows of the chosen classes. Choose others.")
    skipped = data.skipped | ({"of other classes": len(data) - len(kept)} if chosen else {})
    kept = replace(
        kept,
        rows=kept.rows.assign(label=kept.rows["label"].map(renamed)),
        classes=tuple(names.values()),
        skipped={reason: count for reason, count in skipped.items() if count},
    )
    return Matched(kept, wanted, outputs, notes)


class _Finder:
    def __init__(self, classes: Sequence[str], aliases: Mapping[str, int]) -> None:
        self.classes = classes
        # From the surest reading to the loosest. ImageNet's names list synonyms: "tench, Tinca".
        self.readings = [
            [(name, at) for at, name in enumerate(classes)] + list(aliases.items()),
            [(_loose(name), at) for at, name in enumerate(classes)],
            [(_loose(part), at) for at, name in enumerate(classes) for part in name.split(",")],
        ]

    def by_name(self, wanted: str) -> int | None:
        for reading, text in zip(
            self.readings, (wanted, _loose(wanted), _loose(wanted)), strict=True
        ):
            found = sorted({output for name, output in reading if name == text})
            if len(found) > 1:
                raise InputError(
                    f"'{wanted}' names the model's outputs {', '.join(map(str, found))}. "
                    f"Say which, as in --labels '{wanted}={found[0]}'."
                )
            if found:
                return found[0]
        return None

    def required(self, wanted: str | int) -> int:
        output = self.by_name(wanted) if isinstance(wanted, str) else None
        if output is None and str(wanted).isdecimal() and int(wanted) < len(self.classes):
            output = int(wanted)
        if output is None:
            raise InputError(f"The model has no class '{wanted}'. It has: {listed(self.classes)}.")
        return output


def _outputs_of_labels(data: Dataset, finder: _Finder, mapping: LabelMap | None) -> dict[str, int]:
    if isinstance(mapping, str):
        if mapping != IN_ORDER or len(data.classes) != len(finder.classes):
            raise InputError(
                f"--labels takes LABEL=CLASS pairs, or '{IN_ORDER}' when the data has as many "
                f"classes ({len(data.classes)}) as the model ({len(finder.classes)})."
            )
        in_folders = data.kind.has_pixels and all(
            text.startswith(f"{label}/") for text, label in data.rows[["text", "label"]].values[:20]
        )
        order = sorted(data.classes) if in_folders else data.classes
        return {label: output for output, label in enumerate(order)}
    numbers = {str(at): name for at, name in enumerate(data.classes) if data.numbered}
    known = numbers | {name: name for name in data.classes}
    mapping = {known.get(label, label): to for label, to in (mapping or {}).items()}
    if absent := [label for label in mapping if label not in data.classes]:
        raise InputError(
            f"--labels names {listed(absent)}, but the data has: {listed(data.classes)}."
        )
    found = {
        label: finder.required(mapping[label]) if label in mapping else finder.by_name(label)
        for label in data.classes
    }
    return {label: output for label, output in found.items() if output is not None}


def _chosen_outputs(
    data: Dataset, output_of: dict[str, int], finder: _Finder, chosen: Sequence[str] | None
) -> list[int]:
    present = [label for label, count in data.counts().items() if count]
    unmatched = [label for label in present if label not in output_of]
    if unmatched and (not chosen or not output_of or set(chosen) & set(unmatched)):
        raise InputError(
            f"The labels {listed(unmatched)} match none of the model's classes "
            f"({listed(finder.classes)}). Map them with --labels '{unmatched[0]}=CLASS,...', use "
            f"--labels {IN_ORDER} if the model's outputs are {listed(data.classes)} in that order, "
            "or leave them out with --classes."
        )
    if chosen:
        outputs = {output_of[n] if n in output_of else finder.required(n) for n in chosen}
        if len(outputs) < 2:
            raise InputError("--classes needs at least two classes, for there to be a boundary.")
        return sorted(outputs)
    if 2 * len(present) < len(finder.classes):
        raise InputError(
            f"The model has {len(finder.classes):,} classes and the data only {len(present)}. "
            f"Choose the ones to study: --classes '{','.join(present)}'"
        )
    return list(range(len(finder.classes)))


def _loose(name: str) -> str:
    return " ".join(name.replace("_", " ").casefold().split())
