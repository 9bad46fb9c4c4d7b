"""The ten-minute lesson. Its steps are in pages/learn_sections/."""

from pages.common import setup
from pages.learn_sections import frame

step = frame.current_step()
setup(step.title)
frame.draw(step)
