"""The row that goes through the gateway. inference.py measures it."""

import importlib.util
import re
import subprocess
import sys

from bench import Bench, Row
from processes import RowError, output_of, skip, started

PLUGIN = """import manycore

@manycore.function(inputs={"x": "f32[n]"}, outputs={"y": "f32[n]"})
def double(x):
    return x * 2
"""


def start_gateway(bench: Bench) -> str:
    """Gives its address."""
    program = bench.options.prefix / "bin/manycore-gateway"
    if not program.exists():
        raise skip("the gateway was not built")
    command = [program, "--socket", bench.socket, "--listen", "127.0.0.1:0"]
    gateway = bench.held.enter_context(started(command, stderr=subprocess.PIPE))
    for line in gateway.stderr or ():
        if found := re.search(rb"listening on http://(\S+)", line):
            return found[1].decode()
    raise RowError("manycore-gateway ended")


@Row("kserve", "ms", "PyTriton, if it is installed", "ratio >= 5", limit_s=180)
def kserve(bench: Bench) -> None:
    if not importlib.util.find_spec("tritonclient"):
        raise skip("the python3 on the PATH has no tritonclient[http]")
    bench.use_daemon(f"python = {sys.executable}", on_cpu=True)
    bench.held.callback(bench.stop_daemon)  # it keeps the plugin
    plugin = bench.folder / "numbers4k.py"
    plugin.write_text(PLUGIN)
    output_of([bench.find("bin/manycore"), "plugin", "load", plugin, "--socket", bench.socket])
    bench.settle()
    times = bench.script("inference.py", start_gateway(bench), *bench.size((5, 400), (1, 3)))
    bench.result.ours = times["ours"]
    bench.result.baseline = times.get("baseline", bench.result.baseline)
