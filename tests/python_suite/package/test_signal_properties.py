"""Each signal step against SciPy, over seeded choices of parameters, types, channels and batches.
MANYCORE_SIGNAL_SEEDS sets how many there are for each step."""

import os
import signal

import numpy as np
import pytest
from signal_trials import RATE, TRIALS, pick

SEEDS = int(os.environ.get("MANYCORE_SIGNAL_SEEDS", "24"))


def step_of(mc, make, trial):
    return mc.Step(f"signal.{make.__name__.split('_')[0]}", **trial.keys)


def stored(mc, rng, x):
    """In any of the types that hold it."""
    kind = pick(rng, "f4", "f4", "i2", "i1") if (x == x.round()).all() else "f4"
    if not np.iscomplexobj(x):
        return x.astype(kind)
    pairs = np.stack([x.real, x.imag], -1).astype(kind, order="C")
    return pairs.view({"f4": np.complex64, "i2": mc.ci16, "i1": mc.ci8}[kind])[..., 0]


def cut(rng, x, count):
    """Some of the batches are tiny or empty."""
    ends = rng.integers(1, len(x) + 1, count)
    return np.split(x, np.sort([*ends, *np.minimum(ends[:2] + rng.integers(0, 3), len(x))]))


def assert_matches(outputs, trial, what):
    found, expected = np.concatenate(outputs), trial.expected
    assert found.shape == expected.shape, what
    assert np.iscomplexobj(found) == np.iscomplexobj(expected), what
    errors = np.where(trial.unsure, 0, np.abs(found - expected))
    assert errors.max(initial=0) <= trial.tolerance * np.abs(expected).max(initial=0), what


@pytest.mark.parametrize("make", TRIALS)
def test_a_step_matches_scipy_whole_and_in_any_batches(mc, client, make):
    for seed in range(SEEDS):
        rng = np.random.default_rng(seed)
        trial = make(rng)
        step, x = step_of(mc, make, trial), stored(mc, rng, trial.x)
        what = f"seed {seed}: {x.dtype} {x.shape}, {trial.keys}"
        whole = client.submit([step], x, rate=RATE).result()
        assert_matches([whole], trial, what)
        assert (mc.legend(whole).rate or 0) == pytest.approx(trial.rate), what
        batches = cut(rng, x, pick(rng, 1, 4, 12))
        pipeline = client.pipeline(step, rate=RATE, batch=max(each.size for each in batches))
        assert_matches([whole[:0], *pipeline.stream(batches)], trial, f"in batches, {what}")


def long_trial(make):
    trials = (make(np.random.default_rng(seed)) for seed in range(100))
    return next(trial for trial in trials if len(trial.x) > 7 and len(trial.expected))


@pytest.mark.parametrize("third", range(3))
def test_each_steps_state_survives_a_pause_and_a_kill(mc, start_daemon, wait_for, third):
    """A kill takes a context's start, so the steps share one: each is a pipeline of its own."""
    daemon, rng, runs = start_daemon(), np.random.default_rng(third), []

    def advance(index):
        for pipeline, batches, outputs, _ in runs:
            pipeline.push(batches[index])
            outputs.append(np.array(pipeline.pull().data))

    with mc.Client(daemon.socket) as client:
        for make in TRIALS[third::3]:
            trial = long_trial(make)
            batches = np.array_split(stored(mc, rng, trial.x), 4)
            runs.append((client.pipeline(step_of(mc, make, trial), rate=RATE), batches, [], trial))
        advance(0)
        client.submit("probe.empty", mode="single", priority="urgent").result()
        advance(1)
        before = client.status()
        assert before["switches"] >= 2
        (live,) = (each for each in before["executors"] if each["state"] == "live")
        os.kill(live["pid"], signal.SIGKILL)
        wait_for(lambda: client.status()["handovers"] > before["handovers"], "a handover")
        advance(2)
        advance(3)
        for pipeline, _, outputs, trial in runs:
            pipeline.finish()
            assert_matches([*outputs, pipeline.pull().data], trial, str(trial.keys))
            pipeline.close()
