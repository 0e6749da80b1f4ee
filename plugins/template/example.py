"""A plugin to start from."""

import manycore

__version__ = "1"


@manycore.function(inputs={"x": "f32[n]"}, outputs={"y": "f32[n]"})
def scale(x, factor: float = 2.0):
    """Multiply each element by a factor."""
    return x * factor
