"""Uploads, kept in the store's folder so that the worker can read them."""

import hashlib
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from pages.common.display import guard, plain
from pages.common.services import is_visitor, store
from pages.common.url_controls import remember, remembered, showing
from saved_engine.data.reading import DATA_SUFFIXES
from saved_engine.limits import check_upload
from saved_engine.runs.housekeeping import UPLOADS
from saved_engine.storage.files import write_atomically
from saved_engine.storage.folders import digest
from saved_engine.storage.store import ENTRY_ID

UNSEEN = "The model was not trained on these rows `--unseen`"
VISITORS_CHARACTERS = 2_000


def uploaded_data(label: str, key: str) -> str | None:
    """The path of an uploaded table, `.npz` or zip of images."""
    path = kept_upload(label, key, DATA_SUFFIXES)
    return str(path) if path else None


def kept_upload(label: str, key: str, suffixes: Sequence[str] | None = None) -> Path | None:
    """The file that was last uploaded here. It stays through other tabs, pages and a reload."""
    name, widget = f"{key}-file", f"{key}-upload"

    def changed() -> None:
        remember(name, None)  # first, so that a refused file does not leave the last one in place
        if upload := st.session_state[widget]:
            with guard():
                remember(name, "/".join(keep(upload).parts[-2:]))

    with st.container(gap="xsmall"):
        upload = st.file_uploader(label, suffixes, key=widget, on_change=changed)
        folder, _, file = (remembered(name) or "").partition("/")
        path = store().home / UPLOADS / folder / PureWindowsPath(file).name
        if not (ENTRY_ID.fullmatch(folder) and path.is_file()):
            return None
        if not upload:
            with st.container(horizontal=True, vertical_alignment="center"):
                st.caption(f"Using **{plain(path.name)}**, which you uploaded earlier.")
                st.button("Remove", key=f"{key}-remove", on_click=remember, args=(name, None))
    return path


def kept_text(label: str, key: str, **look: Any) -> str:
    """Typed text, kept like an upload because it may be long or private: the URL holds a digest.

    Visitors may store no files, so theirs is short, and stands in the URL itself.
    """
    if is_visitor():
        text, look["max_chars"] = (remembered(key) or "")[:VISITORS_CHARACTERS], VISITORS_CHARACTERS
        st.text_area(label, **look | showing(key, text, lambda new: remember(key, new)))
        return text

    def file(name: str) -> Path:
        return store().home / UPLOADS / digest(name) / "pasted.txt"

    def changed(text: str) -> None:
        write_atomically(file(digest(text)), text.encode())
        remember(key, digest(text))

    path = file(remembered(key) or "")
    text = path.read_text("utf-8") if path.is_file() else ""
    st.text_area(label, **look | showing(key, text, changed))
    return text


def keep(upload: UploadedFile) -> Path:
    check_upload(upload.size, upload.name)
    content = upload.getvalue()
    folder = store().home / UPLOADS / hashlib.sha256(content).hexdigest()[:16]
    path = folder / PureWindowsPath(upload.name).name  # it splits at either kind of slash
    if not path.is_file():
        write_atomically(path, content)
    return path
