"""The general family: any classifier, run as the graph that `torch.export` gives for it.

capture    the module as nodes and tensors          nodes     their format, and running them
rewrites   making the graph cheaper to run          channels  following channels through it
grouping   units, from channels that go together    cutting   the graph without some units
network    the `Network`
"""
