"""Names that tell stored things apart by what differs between them."""

from collections import defaultdict
from collections.abc import Sequence


def told_apart(names: Sequence[str], facts: Sequence[Sequence[str]]) -> list[str]:
    """Things of one name get those of their `facts` that it takes, the earlier ones first."""
    namesakes = defaultdict(list)
    for at, name in enumerate(names):
        namesakes[name].append(at)
    added: list[tuple[str, ...]] = [()] * len(names)
    for group in namesakes.values():
        for column in zip(*(facts[at] for at in group), strict=True):
            longer = [(*added[at], fact) for at, fact in zip(group, column, strict=True)]
            if len(set(longer)) > len({added[at] for at in group}):
                tied = [added[at] for at in group]
                for at, before, after in zip(group, tied, longer, strict=True):
                    added[at] = after if tied.count(before) > 1 else before
    return [
        f"{name} ({', '.join(own)})" if own else name
        for name, own in zip(names, added, strict=True)
    ]
