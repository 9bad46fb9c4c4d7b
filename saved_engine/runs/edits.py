"""Changes to a finished run that make a new run without learning masks afresh."""

import msgspec


class RestorationEdit(msgspec.Struct, frozen=True, tag_field="kind", tag="restoration"):
    """Every component gets one whole layer back."""

    title: str
    restored: str  # the layer


class RepairEdit(msgspec.Struct, frozen=True, tag_field="kind", tag="repair"):
    """One component is fine-tuned on corrected examples."""

    title: str
    class_name: str = msgspec.field(name="class")
    examples: str  # their id among the stored data
    keys: tuple[int, ...]  # of every example that this line of runs has learned from
    held_out_left_out: int  # examples that were not used, because the run is judged on them
    steps: int
    seed: int


class RefitEdit(msgspec.Struct, frozen=True, tag_field="kind", tag="refit"):
    """The masks stay, and the kept weights are refitted."""

    title: str = "its masks kept"


Edit = RestorationEdit | RepairEdit | RefitEdit
