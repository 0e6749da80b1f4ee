"""A soap film over a bent frame, by scipy.optimize with a sparse Hessian from a few gradients.

Each height acts only on those of its triangles, so the Hessian is sparse. manycore.hessian() groups
the heights, and one difference of gradients for each group gives all of the matrix.
"""

import numpy as np
import scipy.optimize
import scipy.sparse as sp

import manycore

SIDE = 24  # free points each way, inside the frame
STEP = 1e-6

x, y = np.meshgrid(*[np.linspace(-1, 1, SIDE + 2)] * 2)
frame = x**2 - y**2
points = np.arange(frame.size).reshape(frame.shape)
free = points[1:-1, 1:-1].ravel()
# Each row is a corner with a right angle, and the ends of its two legs.
triangles = np.concatenate(
    [
        np.stack([points[:-1, :-1], points[:-1, 1:], points[1:, :-1]], -1).reshape(-1, 3),
        np.stack([points[1:, 1:], points[1:, :-1], points[:-1, 1:]], -1).reshape(-1, 3),
    ]
)


def area_and_gradient(heights):
    surface, leg = frame.flatten(), 2 / (SIDE + 1)
    surface[free] = heights
    rises = surface[triangles[:, 1:]] - surface[triangles[:, :1]]
    lengths = np.sqrt(leg**2 + (rises**2).sum(axis=1, keepdims=True))
    pulls = np.hstack([-rises.sum(axis=1, keepdims=True), rises]) / lengths * leg / 2
    return lengths.sum() * leg / 2, np.bincount(triangles.ravel(), pulls.ravel())[free]


pairs = np.repeat(triangles, 3, axis=1).ravel(), np.tile(triangles, 3).ravel()
pattern = sp.csr_array((np.ones(len(pairs[0])), pairs))[free][:, free]
plan = manycore.hessian(pattern)


def hessian(heights):
    gradient = area_and_gradient(heights)[1]
    moved = [area_and_gradient(heights + STEP * seed)[1] for seed in plan.seeds.T]
    return plan.recover((np.column_stack(moved) - gradient[:, None]) / STEP)


found = scipy.optimize.minimize(
    area_and_gradient, np.zeros(free.size), jac=True, hess=hessian, method="trust-constr"
)
print(f"{plan.count} gradients for each Hessian of {free.size} heights")
print(f"area {found.fun:.4f} after {found.nit} steps; gradient {np.abs(found.grad).max():.1e}")
