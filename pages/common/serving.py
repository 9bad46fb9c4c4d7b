"""What the server does as it starts and as it ends."""

import threading
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import quote

import streamlit as st

from pages.common import services
from saved_engine.serving import access


@asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    services.room()  # so that what is shared is as it was at the start
    host = st.get_option("server.address")
    if host in (None, "0.0.0.0", "::"):
        host = st.get_option("browser.serverAddress")
    scheme = "https" if st.get_option("server.sslCertFile") else "http"
    base = st.get_option("server.baseUrlPath").strip("/")
    address = (
        f"{scheme}://{f'[{host}]' if ':' in host else host}:{st.get_option('server.port')}/{base}"
    )
    printed = opened = address
    if not access.is_read_only():
        printed, opened = (
            f"{address}?token={quote(one, safe='')}"
            for one in (access.token(), access.single_use_token())
        )
    print(f"\n  SAVED is at {printed}", flush=True)
    if printed != address:
        print(
            "  Keep the token to yourself. Without it, one sees only what is shared.\n", flush=True
        )
    if not st.get_option("server.headless"):
        threading.Thread(target=webbrowser.open, args=(opened,), daemon=True).start()
    try:
        yield
    finally:
        services.close_room()
