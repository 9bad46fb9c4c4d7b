"""The ten-minute lesson. Its steps are in pages/lesson/."""

from pages.common import setup
from pages.lesson import frame

step = frame.current_step()
setup(step.title)
frame.draw(step)
