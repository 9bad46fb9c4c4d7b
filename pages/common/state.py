"""What a visitor is looking at. The URL holds all of it, so a link or a reload brings it back."""

import time
from dataclasses import asdict, dataclass, field

import streamlit as st

from pages.common.display import guard
from pages.common.services import store
from saved_engine.contract import THRESHOLDS, Contract
from saved_engine.errors import InputError
from saved_engine.runs.catalogue import FIRST_EXAMPLE, stored_run
from saved_engine.runs.stored_run import StoredRun

CONTRACT_KEYS = tuple(asdict(Contract()))
URL_KEYS = ("run", *CONTRACT_KEYS, "refine", "sample", "pair", "unit")
ECHO_SECONDS = 8  # a browser may send a URL for this long after we replaced it; that is no link


@dataclass
class State:
    run_id: str
    contract: Contract  # where the sliders stand, which may be ahead of the run
    refine_kappa: bool = False  # the visitor asked for masks learned for this κ
    sample: int | None = None
    pair: tuple[int, int] | None = None
    unit: int | None = None
    asked: str | None = None  # the refinement job that this tab waits for
    written: dict[str, str] = field(default_factory=dict)  # the URL as we last left it


def state() -> State:
    return st.session_state["view"]


def load(name: str) -> StoredRun:
    """A run never changes, so every visitor shares one copy of its arrays."""
    found = stored_run(name, store())
    return _cached(found.entry_key, str(store().home), found)


def show(run: StoredRun, contract: Contract | None = None) -> None:
    """Make `run` the current one. The sliders move to the γ and η that it was made for."""
    before: State | None = st.session_state.get("view")
    contract = (contract or run.contract).changed(gamma=run.plan.gamma, eta=run.plan.eta)
    after = State(run.id, contract)
    if before:
        after.written, after.asked = before.written, before.asked
        previous = store().find("runs", before.run_id)
        if previous and StoredRun.of(previous, store()).plan.subject == run.plan.subject:
            after.sample, after.pair, after.unit = before.sample, before.pair, before.unit
    st.session_state["view"] = after
    st.session_state.setdefault("visited", set()).add(run.id)


def read_url(page: str) -> None:
    """Follow the URL when it has changed under us: on a first visit, or after a link."""
    url = {key: value for key, value in st.query_params.items() if key in URL_KEYS}
    known = "view" in st.session_state and store().find("runs", state().run_id)
    if not known:
        show(load(f"example:{FIRST_EXAMPLE}"))
    replaced = st.session_state.get("replaced_urls", {}).get((page, *sorted(url.items())), 0)
    if url and url != state().written and time.time() - replaced > ECHO_SECONDS:
        with guard():
            _adopt(url)


def write_url(page: str) -> None:
    now = state()
    before = now.written
    url = {"run": now.run_id} | {
        key: f"{value:g}" for key, value in now.contract.thresholds().items()
    }
    extras = {
        "bound": now.contract.bound != Contract.bound and now.contract.bound,
        "judged_on": now.contract.judged_on != Contract.judged_on and now.contract.judged_on,
        "refine": now.refine_kappa and "1",
        "sample": now.sample is not None and str(now.sample),
        "unit": now.unit is not None and str(now.unit),
        "pair": now.pair and ",".join(map(str, now.pair)),
    }
    now.written = url | {key: value for key, value in extras.items() if isinstance(value, str)}
    if now.written != before:
        st.session_state.setdefault("replaced_urls", {})[page, *sorted(before.items())] = (
            time.time()
        )
    for key in set(URL_KEYS) & set(st.query_params) - set(now.written):
        del st.query_params[key]
    if now.written != before or any(st.query_params.get(k) != v for k, v in before.items()):
        st.query_params.update(now.written)


def contract_in_url(default: Contract) -> Contract:
    url = {key: st.query_params[key] for key in CONTRACT_KEYS if key in st.query_params}
    try:
        return default.changed(**{k: float(v) if k in THRESHOLDS else v for k, v in url.items()})
    except ValueError as error:
        raise InputError(f"This link is mistyped ({error}). Copy it again.") from error


def _adopt(url: dict[str, str]) -> None:
    run = load(url.get("run", state().run_id))
    try:
        sample, unit = (int(url[key]) if key in url else None for key in ("sample", "unit"))
        first, second = map(int, url.get("pair", "0,0").split(","))
    except ValueError as error:
        raise InputError(f"This link is mistyped ({error}). Copy it again.") from error
    contract = contract_in_url(run.contract)
    show(run)
    now = state()
    now.contract, now.sample, now.refine_kappa = contract, sample, "refine" in url
    now.unit = unit if unit in range(run.layout.units) else None
    valid = first != second and {first, second} <= set(range(len(run.classes)))
    now.pair = (first, second) if valid else None


@st.cache_resource(max_entries=64, show_spinner=False)
def _cached(entry_key: str, home: str, _run: StoredRun) -> StoredRun:
    _run.entry.verified()
    return _run
