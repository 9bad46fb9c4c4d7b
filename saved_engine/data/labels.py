"""Matching the data's labels to a model's classes, by name or as told, never by a guess."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from saved_engine.data.class_names import folded, spelled_as
from saved_engine.data.dataset import Dataset
from saved_engine.data.headers import listed
from saved_engine.errors import InputError

IN_ORDER = "in-order"
LabelMap = Mapping[str, str | int] | str


@dataclass(frozen=True, eq=False)
class Matched:
    names: dict[int, str]  # of the model's outputs that take part
    output_of: dict[str, int]  # by label
    by_position: bool  # only their order ties the labels to the outputs
    notes: list[str]  # what the user should know about the match

    def applied_to(self, data: Dataset) -> Dataset:
        """The rows of the chosen classes, under those classes' names."""
        labels = data.rows["label"].map(self.output_of).map(self.names)
        data = replace(data, rows=data.rows.assign(label=labels), classes=(*self.names.values(),))
        return data.only(labels.notna().to_numpy(), "of other classes").with_rows()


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
    if mapping == IN_ORDER and (order := tuple(output_of)) != data.classes:
        notes.append(f"Folders are in order as text, as ImageFolder has them: {listed(order)}.")
    outputs = _chosen_outputs(data, output_of, finder, chosen)

    # A class goes by the data's label, unless the model has a name for that number or synset.
    short = [name.partition(",")[0] if aliases else name for name in model_classes]
    names = {output: short[output] for output in outputs}
    for label, output in reversed(output_of.items()):
        if output in names and (unnamed or not (label.isdecimal() or label in (aliases or ()))):
            names[output] = label
    for output, name in list(names.items()):
        if list(names.values()).count(name) > 1:
            names[output] = f"{name} ({output})"
    return Matched(names, output_of, mapping == IN_ORDER or (unnamed and not mapping), notes)


def with_class_names(data: Dataset, classes: Sequence[str], aliases: Mapping[str, int]) -> Dataset:
    """New rows for a run. A label that is none of its classes stays as it is."""
    names = spelled_as(classes, (classes[aliases[x]] if x in aliases else x for x in data.classes))
    rows = data.rows.replace({"label": dict(zip(data.classes, names, strict=True))})
    return replace(data, rows=rows, classes=tuple(dict.fromkeys(names)))


class _Finder:
    def __init__(self, classes: Sequence[str], aliases: Mapping[str, int]) -> None:
        self.classes = classes
        # From the surest reading to the loosest. ImageNet's names list synonyms: "tench, Tinca".
        self.readings = [
            [(name, at) for at, name in enumerate(classes)] + list(aliases.items()),
            [(folded(name), at) for at, name in enumerate(classes)],
            [(folded(part), at) for at, name in enumerate(classes) for part in name.split(",")],
        ]

    def by_name(self, wanted: str) -> int | None:
        for reading in self.readings:
            text = wanted if reading is self.readings[0] else folded(wanted)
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
        raise InputError(f"--labels names {listed(absent)}; the data has {listed(data.classes)}.")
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
