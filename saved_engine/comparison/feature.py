"""The command of the comparison with the paper."""

from saved_engine.comparison import commands
from saved_engine.feature import Feature

FEATURE = Feature(add_commands=[commands.register])
