"""One class for each kind of input. No other file tests a kind's name."""

from saved_engine.data.kinds.images import Images
from saved_engine.data.kinds.kind import Kind
from saved_engine.data.kinds.signals import Signals
from saved_engine.data.kinds.text import Text
from saved_engine.data.kinds.vectors import Vectors

__all__ = ["IMAGES", "KINDS", "SIGNALS", "TEXT", "VECTORS", "Kind"]

TEXT, IMAGES, VECTORS, SIGNALS = Text("text"), Images("image"), Vectors("vector"), Signals("signal")
KINDS: dict[str, Kind] = {str(kind): kind for kind in (TEXT, IMAGES, VECTORS, SIGNALS)}
