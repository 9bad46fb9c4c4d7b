"""When does a readout on a compositional representation generalise to unseen combinations?

After Lippl and Stachenfeld, "When does compositional structure yield compositional
generalization? A kernel theory" (ICLR 2025).
"""

KIND = "kernel"  # of the lab's entries in the store
