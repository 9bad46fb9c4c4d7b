"""The paper's claims beside our measurements, and what is whose."""

import streamlit as st

from pages.common import plain, store
from pages.logpool_sections.choice import View
from saved_engine.labs.logpool.paper import claims_table
from saved_engine.labs.logpool.stored import KIND, open_study

DEFINITION = r"""
Group $g$ has logits $s_g$ and a distribution of its own, $P_g = \mathrm{softmax}(s_g)$. The model's
output $P$ is their log-pool. The group values a token at $\log P_g$, so its gap, in nats, is

$$
\Delta_g = \mathbb{E}_P[\log P_g] - \mathbb{E}_{P_g}[\log P_g]
= H(P_g) - H(P) - \mathrm{KL}(P \,\|\, P_g)
$$

It gains when pooling removes more entropy $H$ than it adds divergence.

- **Unit convention:** $s_g$ is the sum of the members' logits. It is lenient: two identical groups
  both gain, only because their sum is sharper.
- **Normalised convention:** with $K$ groups, $s_g$ is $K$ times that sum, so the pool's weights add
  up to 1. The framework's theorems hold only here.
"""
CREDIT = """
- **The gap** is from Lee, Kondor and Ngo, [arXiv 2509.06701](https://arxiv.org/abs/2509.06701).
- **The question** is from Ren, Lee and Kondor, *When Do Transformer Components Compose? Validating
  a Log-Pool Decomposition Criterion*, as are the feasibility rule and the names of the nulls and
  controls. The lab was built from a summary of its abstract, not from its text or code.
- **Ours:** the mapping onto transformers, each null's definition, the search and every default.

A feasible partition that scrambling destroys is evidence of learned structure under these
conventions. It does not show that the groups are independent actors or interpretable modules.
"""


def draw(view: View) -> None:
    shipped = [open_study(store(), name) for name in store().examples(KIND).values()]
    st.table(claims_table(shipped).map(plain))
    st.caption(
        "The shipped studies use far smaller models than the paper, short texts and our own "
        "definitions. They are not a replication."
    )
    left, right = st.columns(2, gap="large")
    left.markdown("##### The gap" + DEFINITION)
    right.markdown("##### What is whose" + CREDIT)
