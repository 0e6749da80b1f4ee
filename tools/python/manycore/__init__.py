"""Colour graphs, process signals and run your own plugins on a GPU that manycored shares out."""

import sys

# Its objects are laid out otherwise, so loading the native module would crash it.
if "t" in sys.abiflags:
    raise ImportError("manycore does not run on free-threaded Python; use a build with the GIL")

from ._arrays import Legend, bf16, ci8, ci16, legend
from ._client import Client, default_client
from ._color import color, color_elements
from ._derivatives import Derivative, hessian, jacobian
from ._device import DeviceArray
from ._errors import DisconnectedError, Error, ForkedError, InvalidError, NotFoundError
from ._flow import Step
from ._function import function
from ._future import Future, Info
from ._graphs import Graph, read_graph
from ._native import version as __version__
from ._pipeline import Batch, Gap, Pipeline
from ._samples import Recording, read_batches, read_samples, write_samples

__all__ = [
    "Batch",
    "Client",
    "Derivative",
    "DeviceArray",
    "DisconnectedError",
    "Error",
    "ForkedError",
    "Future",
    "Gap",
    "Graph",
    "Info",
    "InvalidError",
    "Legend",
    "NotFoundError",
    "Pipeline",
    "Recording",
    "Step",
    "__version__",
    "bf16",
    "ci8",
    "ci16",
    "color",
    "color_elements",
    "default_client",
    "function",
    "hessian",
    "jacobian",
    "legend",
    "read_batches",
    "read_graph",
    "read_samples",
    "write_samples",
]
