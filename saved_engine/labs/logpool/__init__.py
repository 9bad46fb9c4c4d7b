"""The log-pool lab: does each group of a language model's components gain from the others?

The gap is that of Lee, Kondor and Ngo (arXiv 2509.06701). Ren, Lee and Kondor name the nulls and
the control. Their definitions here, and the mapping onto transformers, are this project's.
"""
