"""Partitions as label vectors: the user's own, and the three nulls."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np
from numpy.typing import NDArray

from saved_engine.errors import InputError

Labels = NDArray[np.int64]  # [..., component] group numbers from 0
Floats = NDArray[np.float64]

NULLS = ("uniform", "size-matched", "residual-matched")
MASS_BLOCK = 4


def group_weights(labels: Labels, convention: str) -> Floats:
    """[partition · group, component] the factor of each component in a group's logits."""
    groups = int(labels.max()) + 1
    members = labels[..., None, :] == np.arange(groups)[:, None]
    factor = float(groups) if convention == "normalised" else 1.0
    return members.reshape(-1, labels.shape[-1]) * factor


def parse_grouping(text: str, names: Sequence[str]) -> Labels:
    """Read repeating labels (`0,1,2`) or groups of name patterns (`embed bias; *.H*; *`)."""
    if re.search(r"[^\d\s,+.-]", text):
        labels = _match_patterns(text, names)
    else:
        labels = _repeat_labels(text, len(names))
    if labels.max() < 1:
        raise InputError("The grouping has one group; a partition needs at least 2, as in 0,1.")
    return labels


def _repeat_labels(text: str, count: int) -> Labels:
    words = text.replace(",", " ").split()
    if not words or not all(word.isdecimal() for word in words):
        raise InputError(f"Cannot read the labels {text!r}. Use whole numbers from 0, as in 0,1,2.")
    if len(words) > count:
        raise InputError(f"Got {len(words)} labels for {count} components; give at most {count}.")
    numbers = [int(word) for word in words]
    if unused := set(range(len(set(numbers)))) - set(numbers):
        raise InputError(
            f"Group {min(unused)} would be empty. Number the groups from 0 without gaps."
        )
    return np.resize(np.array(numbers, dtype=np.int64), count)


def _match_patterns(text: str, names: Sequence[str]) -> Labels:
    """A component joins the first group that matches it, so a last `*` means "the rest"."""
    labels = np.full(len(names), -1, dtype=np.int64)
    groups = [line.replace(",", " ").split() for line in re.split(r"[;\n]", text)]
    for group, patterns in enumerate(filter(None, groups)):
        for pattern in patterns:
            matched = np.array([fnmatchcase(name.lower(), pattern.lower()) for name in names])
            if not matched.any():
                raise InputError(
                    f"{pattern!r} matches no component. They are named {names[0]}, {names[1]} … "
                    f"{names[-2]}, {names[-1]}; * stands for anything. Or give labels: 0,1,2."
                )
            labels[matched & (labels < 0)] = group
        if group not in labels:
            raise InputError(
                f"Group {group} would be empty: earlier groups took all it matches. Move it up."
            )
    if (labels < 0).any():
        raise InputError(
            f"{names[int(labels.argmin())]} is in no group. Add a last group * for the rest."
        )
    return labels


def uniform(rng: np.random.Generator, components: int, groups: int, draws: int) -> Labels:
    """Independent labels, drawn again whenever a group comes out empty."""
    if groups > components:
        raise InputError(f"{components} components cannot fill {groups} groups; use fewer.")
    found: list[Labels] = []
    while len(found) < draws:
        labels = rng.integers(groups, size=components)
        if len(np.unique(labels)) == groups:
            found.append(labels)
    return np.stack(found)


def size_matched(rng: np.random.Generator, reference: Labels, draws: int) -> Labels:
    """The reference's labels, shuffled over all components."""
    return rng.permuted(np.tile(reference, (draws, 1)), axis=1)


def residual_matched(
    rng: np.random.Generator, reference: Labels, masses: Floats, draws: int
) -> Labels:
    """The reference's labels, shuffled only among components of neighbouring mass."""
    labels = np.tile(reference, (draws, 1))
    heaviest_first = np.argsort(-masses, kind="stable")
    for start in range(0, len(reference), MASS_BLOCK):
        block = heaviest_first[start : start + MASS_BLOCK]
        labels[:, block] = rng.permuted(labels[:, block], axis=1)
    return labels


def mass_shares(labels: Labels, masses: Floats) -> Floats:
    """[..., group] each group's share of the summed masses."""
    shares = group_weights(labels, "unit") @ masses / masses.sum()
    return shares.reshape(*labels.shape[:-1], -1)


def mass_mismatch(draws: Labels, reference: Labels, masses: Floats) -> Floats:
    """[draw] half the L1 distance to the reference's mass shares: 0 is a perfect match."""
    distance = np.abs(mass_shares(draws, masses) - mass_shares(reference, masses)).sum(-1)
    return np.asarray(distance / 2)
