"""Linear algebra: matrix products, solvers and decompositions."""
