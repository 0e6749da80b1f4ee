"""A stream that loses batches, for any client."""

import numpy as np


def assert_times_include_the_gaps(client, steps):
    """Each sample is its own time. Batches are dropped while none is pulled."""
    times, found = np.arange(96_000, dtype=np.float32), []
    with client.pipeline(steps, depth=4, overrun="drop-oldest", rate=1) as pipeline:
        for number, batch in enumerate(np.split(times, 96)):
            pipeline.push(batch)
            if number == 40 or number >= 80:
                found += [each.data for each in iter(pipeline.pull, None)]
        pipeline.finish()
        found.append(pipeline.pull().data)
        assert len(pipeline.gaps) >= 2
    whole = client.submit(steps, times, rate=1).result()
    assert len(whole) > 1000
    assert np.array_equal(np.concatenate(found), whole)
