"""The runs in the store, the space that it takes, and the jobs in the queue."""

from collections.abc import Sequence

import pandas as pd
import streamlit as st

from pages.common import guard, is_visitor, plain, store, view
from saved_engine.limits import check_upload
from saved_engine.runs import catalogue, housekeeping
from saved_engine.runs.exchange import import_zip
from saved_engine.runs.housekeeping import in_words
from saved_engine.runs.run import StoredRun
from saved_engine.storage.folders import digest

COLUMNS = ("name", "status", "disagreement", "warnings", "gamma", "eta", "created", "run")
IMPORTED, IMPORTS = "imported", "imports"


def runs() -> list[StoredRun]:
    """Returns those that are ticked."""
    st.subheader("Runs", anchor=False)
    listed = view.runs()[::-1]
    table = pd.DataFrame([catalogue.listing(run) for run in listed])
    picked = st.dataframe(
        table.assign(
            name=catalogue.distinct_names(listed),
            created=pd.to_datetime(table["created"]),
            disagreement=100 * table["disagreement"],
            warnings=table["warnings"].map(len, na_action="ignore"),
        ),
        column_order=COLUMNS,
        column_config={
            "disagreement": st.column_config.NumberColumn(format="%.1f%%"),
            "created": st.column_config.DatetimeColumn(format="distance"),
            "gamma": "overlap (γ)",
            "eta": "sparsity (η)",
        },
        hide_index=True,
        placeholder="not known yet",
        key=f"stored-{digest(table['run'].tolist())}",  # ticks are kept by position
        on_select="rerun",
        selection_mode="single-row" if is_visitor() else "multi-row",
    ).selection.rows
    ticked = [listed[at] for at in picked]
    if len(ticked) == 1:
        _actions(ticked[0])
    elif not ticked:
        st.caption(
            "Tick a run to open it"
            + ("." if is_visitor() else " or rename it, or several to delete them.")
        )
    return ticked


def _actions(run: StoredRun) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"), guard():
        view.link(run)
        if is_visitor():
            return
        name = st.text_input("Name", catalogue.name_of(run), key=f"name-{run.id}", width=360)
        if st.button("Rename"):
            catalogue.rename(run, name)
            st.rerun()


def deletion(ticked: Sequence[StoredRun]) -> None:
    with st.popover(f"Delete the {len(ticked)} ticked…" if ticked[1:] else "Delete…"), guard():
        st.markdown("Refinements go with the run that they started from, and jobs are cancelled.")
        items = housekeeping.named(store(), [run.id for run in ticked])
        if _confirmed(items, "delete-runs"):
            housekeeping.delete(store(), items)
            st.rerun()


def importing() -> None:
    """Each zip gets an uploader of its own, which then goes: it would bring a deleted run back."""
    key = f"zip-{st.session_state.setdefault(IMPORTS, 0)}"
    with st.expander("Open a zipped run from another installation"), guard():
        if upload := st.file_uploader("The run's zip", "zip", key=key):
            check_upload(upload.size, upload.name)
            st.session_state[IMPORTED] = import_zip(upload.getvalue(), store())
            st.session_state[IMPORTS] += 1
            st.rerun()
        if (run := st.session_state.get(IMPORTED)) and store().find("runs", run.id):
            view.link(run, label=f"Open {plain(catalogue.name_of(run))}")


def storage() -> None:
    panel = st.expander("Storage", key="storage", on_change="rerun")
    if not panel.open:
        return
    with panel, guard():
        usage, (left, right) = housekeeping.usage(store()), st.columns([1, 2], gap="large")
        if not usage:
            left.markdown("The store is empty. The examples are shipped apart from it.")
            return
        left.markdown(f"**The store holds {in_words(sum(usage.values()))}.**")
        sizes = [{"what": _title(kind), "size": in_words(size)} for kind, size in usage.items()]
        left.dataframe(sizes, hide_index=True)
        with right:
            _recomputable()
            _unused()


def _recomputable() -> None:
    if not (items := housekeeping.recomputable(store())):
        st.markdown(
            "No cache can be freed" + (" while work runs." if store().in_use() is not None else ".")
        )
        return
    st.markdown("**These can be computed again.**")
    if _confirmed(items, "clean"):
        housekeeping.clean(store())
        st.rerun()


def _unused() -> None:
    if not (items := {item.path.name: item for item in housekeeping.unused(store())}):
        return
    chosen = st.multiselect(
        "**No run uses these.** Each may be the only copy, so choose those to delete.",
        items,
        format_func=lambda name: (
            f"{items[name].name} ({items[name].kind}, {in_words(items[name].bytes)})"
        ),
    )
    if chosen and _confirmed(named := [items[name] for name in chosen], "unused"):
        housekeeping.delete(store(), named)
        st.rerun()


def _confirmed(items: Sequence[housekeeping.Item], key: str) -> bool:
    """The button is one of its own for each list, so it never deletes more than was shown."""
    rows = [
        {"what": _title(one.kind), "name": one.name, "size": in_words(one.bytes)} for one in items
    ]
    st.dataframe(rows, hide_index=True, height=min(250, 38 + 35 * len(rows)))
    label = f"Delete for good, and free {in_words(sum(one.bytes for one in items))}"
    return st.button(label, key=f"{key}-{digest([str(one.path) for one in items])}", type="primary")


def _title(kind: str) -> str:
    return housekeeping.ABOUT.get(kind, kind.capitalize())
