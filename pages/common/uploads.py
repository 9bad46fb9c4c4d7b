"""Uploads, kept in the store's folder so that the worker can read them."""

import hashlib
from pathlib import Path, PureWindowsPath

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from pages.common.services import store
from saved_engine.data.reading import DATA_SUFFIXES
from saved_engine.limits import check_upload
from saved_engine.storage.files import write_whole


def uploaded_data(label: str, key: str) -> str | None:
    """The path of an uploaded table, `.npz` or zip of images."""
    upload = st.file_uploader(label, type=list(DATA_SUFFIXES), key=key)
    return str(keep(upload)) if upload else None


def keep(upload: UploadedFile) -> Path:
    check_upload(upload.size, upload.name)
    content = upload.getvalue()
    folder = store().home / "uploads" / hashlib.sha256(content).hexdigest()[:16]
    path = folder / PureWindowsPath(upload.name).name  # it splits at either kind of slash
    if not path.is_file():
        write_whole(path, content)
    return path
