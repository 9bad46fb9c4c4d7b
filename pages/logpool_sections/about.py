"""The method, the paper's claims, and the sources."""

import streamlit as st

DEFINITION = r"""
##### The gap

Group $g$ has logits $s_g$ and a distribution of its own, $P_g = \mathrm{softmax}(s_g)$. The model's
output $P$ is their log-pool. The group values a token at $\log P_g$, so its gap, in nats, is

$$
\Delta_g = \mathbb{E}_P[\log P_g] - \mathbb{E}_{P_g}[\log P_g]
$$

- **Unit convention:** $s_g$ is the sum of the members' logits. It is lenient: two identical groups
  both gain, only because their sum is sharper.
- **Normalised convention:** with $K$ groups, $s_g$ is $K$ times that sum, so the pool's weights add
  up to 1. The framework's theorems hold only here.

Gaps measure direct effects. They do not show that groups are independent or interpretable.
"""
PAPER = """
##### The paper

The gap is from Lee, Kondor and Ngo, [arXiv 2509.06701](https://arxiv.org/abs/2509.06701). The
question, the feasibility rule and the names of the nulls and controls are from the abstract of Ren,
Lee and Kondor, *When Do Transformer Components Compose? Validating a Log-Pool Decomposition
Criterion*. It reports that random partitions are often feasible on Llama 3.1 8B, rarely on Pythia
1.4B and never on Gemma 2 2B; that search nearly always succeeds; and that scrambling ends both.

The mapping onto transformers, each null's definition, the search and every default are ours. The
shipped studies use far smaller models and short texts, so they are not a replication.
"""


def draw() -> None:
    left, right = st.columns(2, gap="large")
    left.markdown(DEFINITION)
    right.markdown(PAPER)
