"""What passes for elements, and what is refused."""

import base64
import bz2
import gzip
import http.client
import http.server
import io
import json
import lzma
import os
import pickle
import statistics
import threading
import time
import wave
import zlib

import numpy as np
import pytest
from gateways import COPY, RAMP, Gateway


def test_oversized_body_is_refused_before_it_is_sent(gateway):
    with gateway.begin("POST", COPY, 1 << 40) as connection:
        answer = connection.getresponse()
        assert (answer.status, json.load(answer)["error"]) == (413, "too_large")


def saved(save):
    save(file := io.BytesIO())
    return file.getvalue()


def save_wav(file):
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(RAMP.tobytes())


WRAPPERS = {
    "WAV": saved(save_wav),
    ".npy": saved(lambda file: np.save(file, RAMP)),
    ".npz": saved(lambda file: np.savez(file, RAMP)),
    "gzip": gzip.compress(RAMP.tobytes()),
    "xz": lzma.compress(RAMP.tobytes()),
    "bzip2": bz2.compress(RAMP.tobytes()),
    "JSON, short": b"[1.5,20]",
    "JSON, long": json.dumps({"samples": (RAMP / 7).tolist()}).encode(),
    "JSON, lines": b'{"re": 1}\n{"re": 2}\n',
    "multipart": b'--x\r\nContent-Disposition: form-data; name="in"\r\n\r\n\0\1\r\n--x--\r\n',
    "text": b"real,imag\r\n0.25,-1.5\r\n3e-2,4\r\n",
    "text, tiny": b"i,q\n1,2\n3,4\n",
    "text, UTF-16": "1,2,3\n4,5,60\n".encode("utf-16"),
    "text, UTF-16BE": "\ufeff1.5 2.5 3.25\n".encode("utf-16-be"),
    "zlib": zlib.compress(np.float32(np.arange(100)).tobytes()),
    "pickle": pickle.dumps(RAMP),
    "pickle, old": pickle.dumps(RAMP, 2),
    "pickle, of bytes": pickle.dumps(bytes(300)),
    "base64": base64.b64encode(np.float32(np.arange(99) / 7).tobytes()),
    "base64, lines": base64.encodebytes(np.float32(np.arange(990) / 7).tobytes()),
    "hex": np.float32([1, 2]).tobytes().hex().encode(),
    "repr": repr(bytes(64)).encode(),
}


@pytest.mark.parametrize("name", WRAPPERS)
def test_wrappers_are_refused_wherever_elements_go(gateway, name):
    body, words = WRAPPERS[name], name.split(",")[0]
    url = gateway.ask("POST", "/v1/pipelines?type=u8&function=probe.copy")["url"]
    fir, even = "function=signal.fir&input.taps=f32", body + b" " * (-len(body) % 4)
    for method, target, sent in (
        ("POST", COPY, body),
        ("POST", "/v1/tasks?function=signal.power&input.in=f32", even + b" "),
        ("POST", f"/v1/tasks?input.in=f32:1&{fir}", bytes(4) + even),
        ("POST", f"/v1/pipelines?type=f32&{fir}", even),
        ("PUT", url + "/batches/0", body),
    ):
        assert words in gateway.ask(method, target, sent, status=415)["message"]
    raw = {"Content-Type": "application/vnd.manycore.raw"}
    gateway.ask("PUT", url + "/batches/0", body, headers=raw)
    assert gateway.ask("GET", url + "/results/0?wait=60s") == body
    gateway.ask("DELETE", url)


def test_long_wrappers_and_any_text_are_no_wide_samples(gateway):
    noise, xml = np.random.default_rng(2).bytes(1 << 18), b'<Sample n="12">0.5</Sample>\n' * 9
    for body, words in (
        (zlib.compress(noise), "zlib"),
        (pickle.dumps(noise + b"x"), "pickle"),
        (b"<a>" + xml, "is text"),
    ):
        even, target = body + b" " * (len(body) % 2), "/v1/tasks?function=signal.power&input.in=i16"
        assert words in gateway.ask("POST", target, even, status=415)["message"]


def test_what_curl_has_stripped_is_refused(serve, daemon, tool, tmp_path):
    (tmp_path / "x").write_bytes(np.random.default_rng(3).bytes(1 << 16))
    with serve(daemon) as gateway:
        for flag, words in (("-d", "use --data-binary"), ("--data-binary", '"url"')):
            assert words in tool(
                "curl", "-s", "--noproxy", "*", flag, f"@{tmp_path}/x", gateway.url + COPY
            )


def test_signals_that_happen_to_be_printable_are_taken(gateway):
    random = np.random.default_rng(4)
    signals = [
        ("u8", random.integers(low, high, 4096, np.uint8))
        for low, high in ((32, 127), (65, 91), (48, 58), (14, 256))
    ]
    signals += [
        ("i16", random.integers(low, low + span, 512, np.int16))
        for low, span in ((0x4130, 10), (0x6130, 10), (0x4120, 95), (44, 14))
    ]
    signals += [("i16", np.full(512, 0x0178, np.int16)), ("f32", np.full(512, 0.7, np.float32))]
    for kind, samples in signals:
        target = f"/v1/tasks?function=probe.copy&input.in={kind}"
        gateway.ask("DELETE", gateway.ask("POST", target, samples.tobytes())["url"])


def test_headers_that_name_a_wrapper_are_refused(gateway):
    for header in (
        {"Content-Type": "application/json"},
        {"Content-Type": "multipart/form-data; boundary=x"},
        {"Content-Type": "audio/L16"},
        {"Content-Encoding": "deflate"},
    ):
        answer = gateway.ask("POST", COPY, bytes(8), status=415, headers=header)
        assert next(iter(header)) in answer["message"]


def test_samples_that_only_start_like_a_wrapper_are_taken(gateway):
    noise = np.random.default_rng(1).bytes(600)
    starts = (b"", b"\x1f\x8b\x08", b"RIFF", b"PK", b"BZh", b"[1]", b'{"', b"--", b"1,2\n")
    flat = (b"[" * 600, b"{" * 600, b"1 " * 300, b"[]", b"7", b"[]\n[\xa71\xe3\x90")
    headers = {"Content-Type": "application/x-www-form-urlencoded", "Content-Encoding": "identity"}
    for body in (*(start + noise for start in starts), *flat):
        url = gateway.ask("POST", COPY, body, headers=headers)["url"]
        assert gateway.ask("GET", url + "/outputs/out?wait=60s") == body
        gateway.ask("DELETE", url)


@pytest.mark.parametrize("mode", ["multi", "stream"])
def test_command_sends_any_bytes(gateway, manycore_alone, tmp_path, mode):
    np.save(tmp_path / "in.npy", np.frombuffer(WRAPPERS["WAV"], np.uint8))
    (tmp_path / "t").write_text(
        f"[task]\nmode={mode}\nfunction=probe.copy\ninput=in.npy\noutput=out.npy"
    )
    manycore_alone("submit", tmp_path / "t", *gateway.options())
    assert np.load(tmp_path / "out.npy").tobytes() == WRAPPERS["WAV"]


def test_wrong_shapes_and_booleans_are_refused(gateway):
    url = gateway.ask("POST", "/v1/pipelines?type=bool&function=probe.copy")["url"]
    for method, target, words in (
        ("PUT", url + "/batches/0?shape=2x3", "the shape has 6"),
        ("PUT", url + "/batches/0?shape=2x2&width=4", "width"),
        ("PUT", url + "/batches/0?width=3", "rows of 3"),
        ("PUT", url + "/batches/0?shape=2x2&width=2", "element 2 of a bool array is 7"),
        ("POST", "/v1/tasks?function=probe.copy&input.in=bool", "element 2 of a bool array is 7"),
        ("POST", COPY + ":4" + "x1" * 8, "over 8 dimensions"),
        ("POST", COPY + ":4294967296x4294967296", "too many elements"),
        ("POST", COPY + ":4x", "input.in"),
    ):
        assert words in gateway.ask(method, target, b"\0\1\7\0", status=400)["message"]
    gateway.ask("DELETE", url)


class Sink(http.server.BaseHTTPRequestHandler):
    """A bare upload: the body is read into one small buffer, and thrown away."""

    protocol_version = "HTTP/1.1"

    def do_POST(self):
        left, buffer = int(self.headers["Content-Length"]), memoryview(bytearray(1 << 18))
        while left:
            left -= self.rfile.readinto(buffer[:left])
        self.send_response_only(204)
        self.end_headers()


@pytest.mark.skipif(not os.environ.get("MANYCORE_MEASURE"), reason="MANYCORE_MEASURE is not set")
def test_measure_large_payloads_beside_a_bare_upload(serve, daemon, capsys):
    body, rates = bytes([1]) * (256 << 20), {"gateway": [], "bare": []}

    def upload(name, server, target):
        began = time.perf_counter()
        answer = server.ask("POST", target, body)
        rates[name].append(len(body) / (time.perf_counter() - began) / 1e9)
        return answer

    with serve(daemon) as gateway, http.server.HTTPServer(("127.0.0.1", 0), Sink) as sink:
        threading.Thread(target=sink.serve_forever, daemon=True).start()
        for _ in range(9):
            upload("bare", Gateway(None, f"http://127.0.0.1:{sink.server_port}", None), "/")
            task = upload("gateway", gateway, "/v1/tasks?function=probe.spin&input.in=u8")
            assert gateway.ask("GET", task["url"] + "?wait=60s")["status"] == "ok"
            gateway.ask("DELETE", task["url"])
        sink.shutdown()
    ours, bare = (statistics.median(rates[name]) for name in ("gateway", "bare"))
    with capsys.disabled():
        print(f"\n256 MiB: gateway {ours:.2f} GB/s, bare {bare:.2f} GB/s, ratio {ours / bare:.2f}")
