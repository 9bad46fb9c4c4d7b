"""Builders of what ships in `assets/`. Run `python -m saved_engine.examples`."""
