"""The lesson's shipped toys."""

from saved_engine.feature import Feature

FEATURE = Feature(examples={"lesson": "saved_engine.lesson.catalogue"})
