"""Every graph rewrite: from the part of a graph that a run needs to the scheduled computation that is executed.

`pruning` copies that part out, `pipeline` lists the passes that follow in order, and `verifier` checks each of them.
"""
