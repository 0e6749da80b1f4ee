"""A master-control program, which knows nothing of where its client's daemon is."""

import numpy as np

TASKS, BATCHES = 24, 20


def run(mc, client, midway=lambda: None):
    """Tasks, a flow and a pipeline, none of which may run twice. Gives all of their outputs."""
    random = np.random.default_rng(1)
    signals = [random.standard_normal((64 << i % 8, 2), np.float32) for i in range(TASKS - 2)]
    taps = client.resident(np.hanning(9).astype(np.float32))
    once = {"restart": False, "rate": 8000}
    futures = [client.submit("signal.fir", it, taps=taps, decimate=2, **once) for it in signals]
    futures.append(client.submit("signal.power", futures[-1], unit="linear", restart=False))
    steps = [
        mc.Step("signal.fft", name="bins", size=64),
        "signal.power",
        mc.Step("signal.cfar", input="@bins"),
    ]
    flow = client.submit(steps, signals[3][:, 0], outputs=["@2", "@3"], **once)
    midway()

    def source():
        for number in range(BATCHES):
            if number == BATCHES // 2:
                midway()
            yield random.integers(1000, size=500, dtype=np.uint32)

    pipeline = client.pipeline("probe.sum", "probe.copy", outputs=["@1", "@2"], restart=False)
    batches = [output for outputs in pipeline.stream(source()) for output in outputs]
    outputs = [*(future.result() for future in futures), *flow.result(), *batches]
    return [(it.dtype.str, it.shape, repr(mc.legend(it)), it.tobytes()) for it in outputs]
