"""Text, images, signals and tables from the user's files, as one `Dataset`. It needs no torch."""

from saved_engine.data.dataset import Dataset, concat
from saved_engine.data.images import ImageSpec
from saved_engine.data.reading import read_data
from saved_engine.data.tables import table_columns

__all__ = ["Dataset", "ImageSpec", "concat", "read_data", "table_columns"]
