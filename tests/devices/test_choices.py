"""Choosing a device, a precision and a batch. None of this needs a GPU."""

import ctypes
import re
import sys
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from packaging.requirements import Requirement
from packaging.version import Version

import saved_engine as saved
from saved_engine import InputError, allocator, cli, devices
from saved_engine.data import read_data
from saved_engine.devices import ABILITIES, halving, pick_device
from saved_engine.errors import InputWarning
from saved_engine.estimates import costs
from saved_engine.masks import pool
from saved_engine.models.inputs import Inputs
from saved_engine.pipeline.loaded_subject import LoadedSubject
from saved_engine.precision import learning_precision
from tests import tiny
from tests.devices.conftest import BRIEF, subject_of

ROOT, CPU = Path(__file__).parents[2], torch.device("cpu")


@pytest.fixture
def unusable_card(monkeypatch):
    """As with a driver that is too old: torch counts the card, and cannot start it."""
    if not torch.backends.cuda.is_built() or torch.accelerator.is_available():
        pytest.skip("needs a torch for CUDA, and no GPU")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    devices._first_working.cache_clear()


def test_a_card_that_torch_cannot_use_gives_way_to_the_cpu_with_the_reason(unusable_card, store):
    model = saved.train("mlp", tiny.blobs(200), epochs=1, device="cpu")
    with pytest.warns(InputWarning, match="cannot use cuda:0: .*driver.* Going on with cpu"):
        assert saved.decompose(model, tiny.blobs(200), **BRIEF).record.device == "cpu"
    with pytest.raises(InputError, match=r"cannot use cuda:0.*--device cpu"):
        pick_device("cuda")
    with pytest.raises(InputError, match=r"no device 'cuda:1' here. Use one of: cuda:0, cpu"):
        pick_device("cuda:1")


@pytest.mark.parametrize(("capability", "has_it"), [((7, 5), False), ((8, 0), True)])
def test_a_t4_has_no_bfloat16(monkeypatch, capability, has_it):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    assert ABILITIES["cuda"].has_bfloat16(torch.device("cuda:0")) == has_it


@pytest.fixture
def cpu_with_bfloat16(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True})
    monkeypatch.delenv("SAVED_CPU_PRECISION")


def is_lowered(trial):
    with learning_precision(CPU, trial, may_gain=True)():
        return torch.is_autocast_enabled("cpu")


def test_bfloat16_is_kept_only_if_a_trial_gives_float32s_logits(cpu_with_bfloat16):
    layer = tiny.shaken(lambda: torch.nn.Linear(3, 4))
    centred = torch.randn(16, 3)
    assert is_lowered(lambda: layer(centred))
    assert not is_lowered(lambda: layer(centred + torch.tensor([48, -122, 2005])))
    assert not is_lowered(lambda: layer(centred).lerp(torch.ones(4), 0.5))  # which raises


def test_the_trial_of_a_run_sees_no_held_out_row(blob_run):
    inputs = LoadedSubject.open(blob_run.store, blob_run.plan.subject, "cpu").inputs
    assert not set(inputs.fit_rows) & set(blob_run.evidence.rows)


@pytest.mark.parametrize("name", ["SAVED_PRECISION", "SAVED_CPU_PRECISION"])
def test_a_chosen_precision_needs_no_trial(cpu_with_bfloat16, monkeypatch, name):
    for wanted in ("float32", "bfloat16"):
        monkeypatch.setenv(name, wanted)
        assert is_lowered(None) == (wanted == "bfloat16")
    monkeypatch.setenv(name, "half")
    with pytest.raises(InputError, match="no precision 'half'"):
        is_lowered(None)


def test_one_input_that_does_not_fit_is_explained():
    with pytest.raises(InputError, match="does not fit"):
        halving(Mock(side_effect=torch.OutOfMemoryError), 4)


@pytest.mark.parametrize(("like", "capped"), [("cpu", 8), ("mps", 8), ("cuda", 32)])
def test_in_the_hosts_memory_the_batch_is_capped_beforehand(monkeypatch, like, capped):
    inputs, rows = Inputs(*subject_of("resnet")), np.arange(20)
    whole = pool.fitting_batch(inputs, rows, 32)[1]
    monkeypatch.setattr(pool, "HOST_ACTIVATION_BYTES", whole // 4)
    monkeypatch.setitem(ABILITIES, "cpu", ABILITIES[like])
    assert pool.fitting_batch(inputs, rows, 32) == (capped, whole * capped // 32)


def test_a_search_chunk_of_bert_base_fits_a_mac(monkeypatch):
    """Measured on two of its twelve layers, of which the last runs on one token only."""
    from transformers import BertConfig, BertForSequenceClassification

    from saved_engine.models.transformer_import import from_text_model

    module = BertForSequenceClassification(BertConfig(vocab_size=40, num_hidden_layers=2))
    model = replace(subject_of("bert")[0], network=from_text_model(module))
    monkeypatch.setitem(ABILITIES, "cpu", ABILITIES["mps"])
    inputs, rows = Inputs(model, read_data(tiny.sentences(20))), np.arange(20).repeat(500)
    chunk = rows[next(inputs.chunks(rows))]
    kept = 11 * len(chunk) * inputs.learning_bytes(chunk, 1)
    assert pool.HOST_ACTIVATION_BYTES / 8 < kept < pool.HOST_ACTIVATION_BYTES


def test_a_budget_does_not_price_the_warm_up_of_a_single_batch(monkeypatch):
    model, data = subject_of("mlp")
    forward, passes = type(model.network).forward, []

    def noted(network, batch):
        passes.append(1 if network is model.network and passes else 1_000)
        return forward(network, batch)

    trial = costs.trial_pool(model, data, np.arange(len(data)))
    monkeypatch.setattr(type(model.network), "forward", noted)
    monkeypatch.setattr(costs.time, "perf_counter", lambda: sum(passes))
    assert costs.Rates.measure(trial, 0.5, 8).reference == pytest.approx(1 / len(data))


def test_only_a_process_of_our_own_has_its_allocator_changed(store, blob_model, monkeypatch):
    libc = Mock()
    monkeypatch.setattr(allocator.platform, "libc_ver", lambda: ("glibc", "2"))
    real = ctypes.CDLL
    monkeypatch.setattr(
        ctypes, "CDLL", lambda name, *more, **k: real(name, *more, **k) if name else libc
    )
    saved.decompose(blob_model, tiny.blobs(200), device="cpu", **BRIEF)
    assert cli.main(["runs"]) == 0 and not libc.mallopt.called
    monkeypatch.setattr(sys, "argv", ["saved", "runs"])
    assert cli.main() == 0 and libc.mallopt.called


def test_streamlit_is_bounded_for_as_long_as_a_page_reads_its_private_state():
    private = any(
        "streamlit.runtime.scriptrunner" in file.read_text() for file in ROOT.glob("pages/**/*.py")
    )
    line = re.search(r"^streamlit[^#\n]*", (ROOT / "requirements.txt").read_text(), re.MULTILINE)
    tested = Version(version("streamlit"))
    assert private == (f"{tested.major}.{tested.minor + 1}" not in Requirement(line[0]).specifier)
