"""The examples of docs/python-plugins.md. Those for PyTorch and CuPy need a GPU.

MANYCORE_RESNET18 may name the weights, where the model hub cannot be reached.
"""

import itertools
import os
import re
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

SETTINGS = f"[daemon]\npython = {sys.executable}\n"


@pytest.fixture
def guide(root):
    return (root / "docs/python-plugins.md").read_text()


@pytest.fixture
def example(guide, tmp_path):
    """example(NAME) writes the file of that name."""

    def write(name):
        (tmp_path / name).write_text(re.search(rf"```python\n(# {name}\n.*?)```", guide, re.S)[1])
        return tmp_path / name

    return write


@pytest.fixture
def own(mc, start_daemon):
    with mc.Client(start_daemon(SETTINGS).socket) as client:
        yield client


@pytest.fixture
def on_gpu(start_daemon):
    daemon = start_daemon(SETTINGS)
    if daemon.status()["backend"] != "cuda" or os.environ.get("MANYCORE_TEST_BACKEND") == "async":
        pytest.skip("there is no GPU")
    return daemon


def test_the_first_steps(guide, example, start_daemon, python_env, build, tool):
    path = os.pathsep.join([str(build / "bin"), str(Path(sys.executable).parent), os.defpath])
    daemon = start_daemon(env={"PATH": path})
    env = {**python_env, "PATH": path, "MANYCORE_SOCKET": str(daemon.socket)}
    script = "".join(re.findall(r"```sh\n(.*?)```", guide, re.S))
    printed = tool("sh", "-ec", script, cwd=example("gain.py").parent, env=env)
    assert re.findall(r"(?m)^\[.*\]$", printed) == re.findall(r"That prints `(.*?)`", guide)
    assert "[11. 21.]" in printed


def test_the_onnx_model(own, example, tmp_path):
    pytest.importorskip("onnxruntime")
    onnx = pytest.importorskip("onnx")
    rng = np.random.default_rng(1)
    weights, rows = rng.random((4, 3), "f4"), rng.random((200, 4), "f4")
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        scorer (float[n,4] features) => (float[n,3] scores) {
            sums = MatMul(features, weights)
            scores = Softmax(sums)
        }""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "weights"))
    onnx.save(model, tmp_path / "scorer.onnx")
    own.load_plugin(example("scorer.py"))
    powers = np.exp(rows @ weights)
    assert np.allclose([*own.map("scorer.score", rows)], powers / powers.sum(1, keepdims=True))


def test_the_meter(own, example):
    own.load_plugin(example("meter.py"))
    with own.pipeline("meter.hold_peak") as line:
        out = [*line.stream(np.array([[1, -3], [2, 1], [-4, 0]], "f4"))]
    assert np.concatenate(out).tolist() == [1, 3, 3, 3, 4, 4]


def test_the_cupy_kernel(mc, on_gpu, example):
    pytest.importorskip("cupy")
    x = np.linspace(-9, 9, 1 << 20, dtype="f4")
    with mc.Client(on_gpu.socket) as own:
        own.load_plugin(example("kernels.py"))
        y = own.submit("kernels.clip", x, limit=3).result()
    assert np.allclose(y, 3 * np.tanh(x / 3), atol=1e-5)


def classify_in_process(weights, images):
    torch, vision = pytest.importorskip("torch"), pytest.importorskip("torchvision")
    net = vision.models.resnet18().eval()
    net.load_state_dict(pytest.importorskip("safetensors.torch").load_file(weights))
    with torch.no_grad():
        return net(torch.from_numpy(images).float()).numpy()


def test_resnet_gives_each_tenant_its_own_rows_through_ten_swaps(mc, on_gpu, example, tmp_path):
    weights = os.environ.get("MANYCORE_RESNET18") or pytest.importorskip(
        "huggingface_hub"
    ).hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    shutil.copy(weights, tmp_path / "model.safetensors")
    file, done = example("vision.py"), threading.Event()
    # Coarse patterns, whose logits lie far apart.
    rng = np.random.default_rng(1)
    images = np.stack(
        [np.kron(rng.normal(size=(3, n, n)), np.ones((224 // n,) * 2)) for n in [4, 7, 14, 28] * 6]
    ).astype("f2")

    def ask(tenant):
        seen = set()
        with mc.Client(on_gpu.socket, tenant=f"t{tenant}") as own:
            for depth in itertools.cycle([1, 6, 3]):
                asked = range(tenant, len(images), 4)[:depth]
                futures = [own.submit("vision.classify", images[i]) for i in asked]
                for index, future in zip(asked, futures, strict=True):
                    assert np.abs(future.result() - expected[index]).max() < 0.15
                    info = future.info()
                    assert (info.attempts, info.report["replayed"]) == (1, True)
                    seen.add((info.version, info.report["batch"]))
                if done.is_set():
                    return seen

    with mc.Client(on_gpu.socket) as admin, ThreadPoolExecutor(4) as pool:
        loaded = pool.submit(admin.load_plugin, file)
        expected = classify_in_process(weights, images)
        gaps = np.abs(expected[:, None] - expected).max(axis=2) + np.eye(len(images))
        assert gaps.min() > 0.3, "another's row would pass"
        loaded.result()
        askers = [pool.submit(ask, tenant) for tenant in range(4)]
        try:
            for version in range(1, 11):
                file.write_text(f"{file.read_text()}__version__ = {version}\n")
                admin.load_plugin(file)
                assert not any(asker.done() and asker.result() for asker in askers)
                print("swap", version, admin.status()["tasks"], flush=True)
            assert admin.submit("vision.classify", images[0]).info().version.startswith("10+")
        finally:
            done.set()
        seen = set().union(*(asker.result() for asker in askers))
    assert {version.split("+")[0] for version, _ in seen} >= set("0123456789")
    assert max(rows for _, rows in seen) > 6, "no stack held several tenants' tasks"
