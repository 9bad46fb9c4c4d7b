"""The dashboard's entry point: `streamlit run app.py`."""

import streamlit as st
from starlette.middleware import Middleware

from pages.common import frame, serving
from saved_engine.serving.access import Gate


def draw() -> None:
    frame.draw()


if __name__ == "__main__":  # as a test runs it, with no server
    draw()
else:
    app = st.App(draw, lifespan=serving.lifespan, middleware=[Middleware(Gate)])
