"""An output's legend reaches the next task, whichever way the package takes it there."""

import numpy as np
import pytest

# Taken for dB, its linear power would be full of detections.
NOISE = 10 * np.random.default_rng(1).standard_normal((3, 8192), np.float32).view("c8")


@pytest.fixture(scope="module")
def powers(client):
    return client.submit("signal.power", NOISE, unit="linear", rate=50).result()


def detections(client, cells):
    return int(client.submit("signal.cfar", cells).result().sum())


def test_a_copy_has_no_unit(mc, client, powers):
    assert mc.legend(powers.copy()) == mc.legend(powers[[0, 1]]) == (None,) * 4
    assert detections(client, powers) == 0 < detections(client, powers.copy())


@pytest.mark.parametrize("depth", [1, 2, 64])
def test_map_gives_legends_at_any_depth(mc, client, depth):
    steps = ["signal.fft", mc.Step("signal.power", unit="linear")]
    options = {"outputs": ["@1", "@2"], "rate": 8000}
    single = client.submit(steps, NOISE[0], **options).result()
    for outputs in client.map(steps, NOISE, depth=depth, **options):
        assert [*map(mc.legend, outputs)] == [*map(mc.legend, single)]
    levels = client.map("signal.power", NOISE, unit="linear", depth=depth)
    assert [detections(client, each) for each in levels] == [0, 0, 0]


@pytest.mark.parametrize(
    "part", [np.s_[1], np.s_[1:], np.s_[:, 100:900], np.s_[::-1], np.s_[:, ::-1], np.s_[0, ::2]]
)
def test_a_part_keeps_the_unit_alone(mc, client, powers, part):
    assert mc.legend(powers[part]) == (None, "power", None, None)
    assert detections(client, powers[part]) == 0


def test_rows_of_an_output_keep_its_unit(client, powers):
    for rows in (powers, powers[:, ::2], list(powers)):
        assert not any(each.any() for each in client.map("signal.cfar", rows))
    assert not any(each.any() for each in client.pipeline("signal.cfar").stream(list(powers)))


def test_a_converted_input_keeps_its_legend(mc, client):
    doubles = client.submit("array.copy", NOISE[0].astype("c16"), rate=50).result()
    assert mc.legend(client.submit("signal.power", doubles).result()).rate == 50


def test_an_ended_future_gives_its_legend_whatever_its_out(mc, client):
    future = client.submit("signal.power", NOISE, unit="linear", out=np.empty(NOISE.shape, "f4"))
    assert mc.legend(future.result()).unit is None
    assert detections(client, future) == 0


def test_a_written_part_keeps_the_unit(mc, powers, tmp_path):
    mc.write_samples(tmp_path / "part.sigmf-meta", powers[:, ::2], rate=1)
    assert mc.legend(mc.read_samples(tmp_path / "part.sigmf-meta").samples).unit == "power"
