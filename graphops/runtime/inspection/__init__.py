"""Looking into plans: what they consist of, where their time goes, and which kernels they need.

Nothing here is on the path of an ordinary run.
"""
