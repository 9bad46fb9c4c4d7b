"""The commands that compare runs with each other, and with the paper."""

from saved_engine.comparison import commands
from saved_engine.feature import Feature

FEATURE = Feature(add_commands=[commands.register])
