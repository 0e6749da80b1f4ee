"""The rows whose arrays stay on the device."""

from bench import Bench, Row
from coloring import LIMIT_S, compare, measured, of
from graphs import field_of
from processes import skip


@Row("flow-device", "ms", "CuPy, on the device", "ratio >= 1.5", limit_s=180)
def flow_device(bench: Bench) -> None:
    if not bench.on_gpu:
        raise skip("CuPy needs a GPU")
    bench.use_daemon()
    samples, turns = bench.size((1 << 24, 30), (1 << 14, 1))
    figures = bench.script("chain.py", bench.options.prefix, bench.socket, "flow", samples, turns)
    bench.result.ours, bench.result.baseline = figures.pop("ours"), figures.pop("baseline")
    bench.result.extra |= {f"{name}_ms": ms for name, ms in figures.items()}


@Row("color-device", "ms", "the trip from the host, in C", "ratio >= 4", LIMIT_S)
def color_device(bench: Bench) -> None:
    if not bench.on_gpu:
        raise skip("CuPy needs a GPU")
    field = field_of(bench)
    field.measure(field.generated, "fast")
    paths = [field.save(graph) for graph in field.generated]
    figures = bench.script("chain.py", bench.options.prefix, bench.socket, "color", *paths)
    for graph, path in zip(field.generated, paths, strict=True):
        graph.scores["device"] = figures[str(path)]
        path.unlink()
    compare(bench, measured(bench, "fast", "device"), of("device"), of("fast", "trip_ms"))
