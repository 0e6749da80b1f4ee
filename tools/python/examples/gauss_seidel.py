"""Multicolour Gauss-Seidel on a SciPy matrix.

Unknowns of one colour do not depend on each other, so each colour is updated in one vector step,
and the sweep converges as the ordinary, serial one does: about twice as fast as Jacobi.
"""

import numpy as np
import scipy.sparse as sp

import manycore

SIDE = 32
TOLERANCE = 1e-6

line = sp.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(SIDE, SIDE))
matrix = sp.csr_array(sp.kronsum(line, line))  # Poisson's equation on a square grid
rhs = np.ones(matrix.shape[0])


def solve(groups):
    """Update each group of unknowns at once, in turn. Gives the solution and the sweeps."""
    blocks = [(rows, matrix[rows], matrix.diagonal()[rows]) for rows in groups]
    x = np.zeros_like(rhs)
    sweeps = 0
    while np.linalg.norm(rhs - matrix @ x) > TOLERANCE * np.linalg.norm(rhs):
        for rows, block, diagonal in blocks:
            x[rows] += (rhs[rows] - block @ x) / diagonal
        sweeps += 1
    return x, sweeps


colors = manycore.color(matrix, algorithm="fewest")
x, sweeps = solve([np.flatnonzero(colors == color) for color in range(colors.max() + 1)])
_, jacobi_sweeps = solve([np.arange(rhs.size)])
print(f"{colors.max() + 1} colours; {sweeps} sweeps, where Jacobi takes {jacobi_sweeps}")
