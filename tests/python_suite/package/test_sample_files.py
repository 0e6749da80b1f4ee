"""read_samples, read_batches and write_samples, against NumPy, SciPy and the standard library."""

import csv
import ctypes.util
import io
import json
import os
import struct
import tarfile
import threading
import wave

import numpy as np
import pytest
from scipy.io import wavfile

RNG = np.random.default_rng(0)
SOUND = (np.sin(np.arange(40_000) / 9)[:, None] * [20000, -9000]).astype(np.int16)
NUMBERS = ["f32", "f64", "i32", "i16", "u32", "u16"]
DATATYPES = [
    kind + number
    for kind in "rc"
    for number in ["i8", "u8"] + [name + order for name in NUMBERS for order in ("_le", "_be")]
]


@pytest.fixture
def sndfile(needs):
    needs("SNDFILE")
    if not ctypes.util.find_library("sndfile"):
        pytest.skip("there is no libsndfile")


@pytest.fixture
def piped():
    """piped(data) gives the path of a pipe that holds it."""
    held = []

    def offer(data):
        ends = os.pipe()

        def fill():
            with open(ends[1], "wb") as pipe:
                pipe.write(data)

        held.append((ends[0], threading.Thread(target=fill, daemon=True)))
        held[-1][1].start()
        return f"/dev/fd/{ends[0]}"

    yield offer
    for end, thread in held:
        thread.join()
        os.close(end)


def metadata(datatype, captures=(), **fields):
    known = {f"core:{key}": value for key, value in {"datatype": datatype, **fields}.items()}
    parts = [{f"core:{key}": value for key, value in each.items()} for each in captures]
    return json.dumps({"global": known, "captures": parts, "annotations": []}).encode()


def archive(files, style=tarfile.PAX_FORMAT):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=style) as tar:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return out.getvalue()


@pytest.mark.parametrize("datatype", DATATYPES)
def test_every_sigmf_datatype(mc, tmp_path, datatype):
    number = datatype[1:].split("_")[0]
    dtype = np.dtype((">" if "_be" in datatype else "<") + number[0] + str(int(number[1:]) // 8))
    if dtype.kind == "f":
        stored = RNG.normal(size=(50, 3, 2)).astype(dtype)
    else:
        limits = np.iinfo(dtype)
        stored = RNG.integers(limits.min, limits.max, (50, 3, 2), endpoint=True).astype(dtype)
    values = stored.astype(float) - (np.iinfo(dtype).max / 2 if dtype.kind == "u" else 0)
    values = values[..., 0] + 1j * values[..., 1] if datatype[0] == "c" else values.reshape(-1, 3)
    stored.tofile(tmp_path / "r.sigmf-data")
    (tmp_path / "r.sigmf-meta").write_bytes(metadata(datatype, num_channels=3, sample_rate=2.5e6))
    samples, rate = mc.read_samples(tmp_path / "r.sigmf-meta", format=datatype)
    assert (rate, mc.legend(samples).columns) == (2.5e6, "channels")
    assert np.array_equal(samples, values)
    scaled = mc.read_samples(tmp_path / "r.sigmf-data", full_scale=True, skip="2us").samples
    full = 1 if dtype.kind == "f" else 2 ** (8 * dtype.itemsize - 1)
    np.testing.assert_allclose(scaled, values[5:] / full, rtol=2e-7)


def test_a_dataset_with_headers_and_a_trailer(mc, tmp_path):
    (tmp_path / "x.dat").write_bytes(b"HEAD\1\2\3\4hd\5\6end")
    captures = [{"sample_start": 7, "header_bytes": 4}, {"sample_start": 9, "header_bytes": 2}]
    text = metadata("ci8", captures, dataset="x.dat", trailing_bytes=3, offset=7).decode()
    (tmp_path / "r.sigmf-meta").write_text(text, "utf-16")
    assert mc.read_samples(tmp_path / "r.sigmf-meta").samples.tolist() == [1 + 2j, 3 + 4j, 5 + 6j]
    assert mc.read_samples(tmp_path / "r.sigmf-meta", skip=2).samples.tolist() == [5 + 6j]


@pytest.mark.parametrize("style", [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT])
def test_a_sigmf_archive(mc, tmp_path, piped, style):
    stem = "long/" * 30 + "r"
    files = {f"{stem}.sigmf-data": SOUND.tobytes(), "._r.sigmf-meta": b"\0"}
    data = archive({**files, f"{stem}.sigmf-meta": metadata("ri16_le", num_channels=2)}, style)
    (tmp_path / "r.sigmf").write_bytes(data)
    for path in tmp_path / "r.sigmf", piped(data):
        assert np.array_equal(mc.read_samples(path).samples, SOUND)


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"r.sigmf-meta": metadata("cf32_le")}, "r.sigmf-data, are missing"),
        ({"r.sigmf-data": bytes(8)}, "sigmf-meta is missing"),
        ({"r.sigmf-meta": b'{\n"global": {,', "r.sigmf-data": b""}, "meta:2: it is not JSON"),
        ({"r.sigmf-meta": metadata("complex64"), "r.sigmf-data": b""}, "'complex64'"),
        ({"r.sigmf-meta": metadata("cf32_le"), "r.sigmf-data": bytes(12)}, "cut off"),
        ({"r.sigmf-meta": metadata("ri8", num_channels=2), "r.sigmf-data": bytes(3)}, "cut off"),
        ({"r.sigmf-meta": metadata("ri8", num_channels=0), "r.sigmf-data": b""}, "num_channels"),
        ({"r.sigmf-meta": metadata("ri8", dataset="../x")}, "in the same folder"),
        ({"r.sigmf": archive({"a.sigmf-meta": b"", "b.sigmf-meta": b""})}, "both a.sigmf-meta"),
        ({"r.sigmf": archive({"a.sigmf-data": bytes(9000)})[:5000]}, "archive is cut off"),
        ({"t.txt": b"1 2\n3\n4 5\n"}, "t.txt:2: this row"),
        ({"t.txt": b"0.5\n0.2x\n"}, "t.txt:2: '0.2x' is not a number"),
        ({"t.txt": b"0.5\nNA\n"}, "'NA' is not a number"),
        ({"t.txt": b"[0.1 0.2 ... 0.2 0.1]"}, "'...' is not a number"),
        ({"t.txt": b"[0.1, 0.2,"}, "cut off"),
        ({"t.csv": b"0.1,,0.2"}, "a cell is empty"),
        ({"t.csv": b"1,5\n2,5\n"}, "a decimal point or part two columns"),
        ({"t.csv": b"0\n0.25\n0.5\n"}, "t.csv:1: this may be pandas' heading"),
        ({"t.csv": b"0,1\n410,-43\n-77,512\n"}, "t.csv:1: this may be pandas' heading"),
        ({"t.csv": b"0,1,2\n410,-43,0.5\n-77,512,1.5\n"}, "t.csv:1: this may be pandas' heading"),
        ({"t.csv": b",0,1\n7,0.5,1.5\n8,2.5,3.5\n"}, "t.csv:1: this may be a heading or a row"),
        ({"t.coe": b"radix=16;\ncoefdata=\n0010,\n0020;\n"}, "'0010' may be hexadecimal"),
        ({"t.csv": b"taps\n"}, "no numbers"),
        ({"t.csv": b'0.5\n""\n0.25\n'}, "t.csv:2: a cell is empty"),
        ({"t.csv": b"a,b\n,5\n7,2.5\n3,4\n"}, "t.csv:2: this may be a heading or a row"),
        ({"t.csv": b"tap\nabout 0.5\n0.25\n"}, "t.csv:2: this may be a heading or a row"),
        ({"t.csv": b"tap\n#DIV/0!\n0.25\n"}, "t.csv:2: '#DIV/0!' is not a number"),
        ({"t.csv": "\uff10.\uff15\n0.25\n".encode()}, "is not a number"),
        ({"t.csv": b"0.5\n(0.25)\n"}, "t.csv:2: (0.25) may be a negative number"),
        ({"t.csv": b'v\n"1,234.5"\n"7,300.25"\n'}, "t.csv:2: a comma here may mark"),
        ({"t.csv": b"Pressure, hPa\n1,013.25\n1,012.75\n"}, "t.csv:2: a comma here may mark"),
        ({"t.csv": b"31,473;-4,399\n961;24,065\n"}, "t.csv:1: a comma here may be"),
        ({"t.csv": b'"1,5","2,5"\n"3,5","4,5"\n'}, "t.csv:1: a comma here may be"),
        ({"t.csv": b'v\n12\n"1,234"\n"-2,500"\n'}, "t.csv:3: a comma here may be"),
        ({"t.tsv": b"1,034\t7\n-830\t12,500\n"}, "t.tsv:1: a comma here may be"),
        ({"t.csv": b'v\n"1 234,5"\n"7 300,25"\n'}, "t.csv:2: a blank or an apostrophe"),
        ({"t.csv": b"1 234,5;7 300,25\n"}, "t.csv:1: a blank or an apostrophe"),
        ({"t.csv": b"v\n1'234.5\n7'300.25\n"}, "t.csv:2: a blank or an apostrophe"),
        ({"t.csv": b"a,b\n1.5,2.5\n,\n,\n3.5,4.5\n"}, "t.csv:3: a row is empty"),
        ({"t.csv": b"a,b\n,\n,\n3.5,4.5\n"}, "t.csv:2: a row is empty"),
        ({"t.csv": b'1.5,2.5\n"",""\n3.5,4.5\n'}, "t.csv:2: a row is empty"),
        ({"t.tsv": b"1.5\t2.5\r\n\t\r\n3.5\t4.5\r\n"}, "t.tsv:2: a row is empty"),
        ({"t.csv": b"0,5\n#NV\n1\n"}, "t.csv:2: '#NV' is not a number"),
        ({"t.csv": "0.5\n#¡VALOR!\n1\n".encode()}, "VALOR!' is not a number"),
        ({"t.tsv": b"0,5\t1\n1.234,5\t7\n"}, "t.tsv:1: a comma here may be"),
    ],
)
def test_broken_files_get_their_cause(mc, tmp_path, files, words):
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    with pytest.raises(mc.Error) as caught:
        mc.read_samples(tmp_path / next(iter(files)))
    assert words in str(caught.value)


@pytest.mark.parametrize(
    "text",
    [
        "-0.25\n0.5\n1\n",
        "# fir\r\n-2.5e-01,5.0e-01,1.0e+00,\r\n",
        "Low-pass, 3 taps\n\nh\n-.25\n+.5\n1.\n\n",
        "\ufeff\u22120.25\t0.5\t1",
        "-0,25\n0,5\n1\n",
        "-0,25;0,5;1\n",
        '"-0,25"\n"0,5"\n"1"\n',
        ",0\n0,-0.25\n1,0.5\n2,1.0\n",
        '"","x"\n"1",-0.25\n"2",0.5\n"3",1\n',
        ",accel\n100,-0.25\n102,0.5\n104,1.0\n",
        ",,accel x\n7,0.5,-0.25\n7,1.0,0.5\n8,0.5,1.0\n",
        '"";"x"\n"4";-0,25\n"9";0,5\n"2";1\n',
        '"x"\n"101" -0.25\n"102" 0.5\n"103" 1\n',
        '"x"\n"-0.25"\n"0.5"\n"1"\n',
        "Low-pass, 3 taps\n,\nh,\n-0.25,\n0.5,\n1,\n,\n,\n",
        "#TAPS\n#NUMBERS\n-0.25\n#\n0.5\n1\n",
        "beta 8.6\n\n-0.25\n0.5\n1\n",
        'Taps\n""\nLow-pass 2.5 kHz\n-0.25\n0.5\n1\n',
        "cutoff = 0.2\n-0.25\n0.5\n1\n",
        "[-0.25  0.5\n  1.  ]",
        "array([-0.25,  0.5 ,\n  1.  ], dtype=float32)",
        "static const float h[3] = {\n -0.25f, 0.5f, // two\n 1.0f\n};\n",
        "-0.25, 0.5,\n1\n",
        "[np.float64(-0.25), np.float64(0.5), np.float64(1.0)]",
        "np.array([-0.25, 0.5, 1])",
        "0,1,2\n-0.25,0.5,1.0\n",
        "b = [-0.25; 0.5; 1];\n",
        "restype,fir\nfs,32000.0\ntaps,-0.25,0.5,1.0\n",
        "% Generated\n\nNumerator:\n-0.25\n 0.5\n 1D0\n",
    ],
)
def test_taps_as_text(mc, tmp_path, text):
    for encoding in "utf-8", "utf-16":
        (tmp_path / "taps.txt").write_bytes(text.encode(encoding))
        assert mc.read_samples(tmp_path / "taps.txt").samples.tolist() == [-0.25, 0.5, 1]


def test_tables_and_complex_numbers_as_text(mc, tmp_path):
    table = RNG.normal(size=(3, 6))
    for array in table, table.view(complex), table.view(complex)[0]:
        np.savetxt(tmp_path / "t.csv", array, delimiter=",")
        assert np.array_equal(mc.read_samples(tmp_path / "t.csv").samples, array)
        (tmp_path / "t.txt").write_text(repr(array))
        np.testing.assert_allclose(mc.read_samples(tmp_path / "t.txt").samples, array, atol=1e-7)
        mc.write_samples(tmp_path / "o.csv", array)
        assert np.array_equal(np.loadtxt(tmp_path / "o.csv", array.dtype, delimiter=","), array)
    for text in "1 + 2i\n3 - 4i\n", "re,im\n1.0,2\n3,-4\n":
        (tmp_path / "t.txt").write_text(text)
        assert mc.read_samples(tmp_path / "t.txt").samples.tolist() == [1 + 2j, 3 - 4j]


@pytest.mark.parametrize("labels", [(0, 1, 2), (7, 3, 10)])
def test_an_index_is_no_column(mc, tmp_path, labels):
    pandas, path = pytest.importorskip("pandas"), tmp_path / "w.txt"
    weights = [[0.5, 0.25], [0.5, -0.25], [-0.5, 0.75]]
    frame = pandas.DataFrame(weights, labels, ["left", "right"])
    texts = [frame.to_csv(sep=each) for each in ",;\t "] + [frame.to_string()]
    twice = pandas.read_csv(io.StringIO(texts[0]))
    thrice = pandas.read_csv(io.StringIO(twice.to_csv()))
    texts += [each.to_csv(index=index) for each in (twice, thrice) for index in (False, True)]
    texts += [frame.to_csv(sep=each, quoting=csv.QUOTE_ALL) for each in ",;\t "]
    texts += [frame.to_csv(sep=each, index=False) for each in ",;\t "]
    texts += ["".join(f'"{at}" {a} {b}\n' for at, (a, b) in zip(labels, weights, strict=True))]
    texts += ["V1 V2\n" + "".join(f"{at} {a} {b}\n" for at, (a, b) in enumerate(weights, 1))]
    for text in texts:
        path.write_text(text)
        assert mc.read_samples(path).samples.tolist() == weights, text


def test_a_column_of_whole_numbers_is_no_index(mc, tmp_path):
    for text in "Swap\n0 1\n1 0\n", "\ta\tb\n\t0\t1\n\t1\t0\n", '"0" "1"\n"1" "0"\n':
        (tmp_path / "w.txt").write_text(text)
        assert mc.read_samples(tmp_path / "w.txt").samples.tolist() == [[0, 1], [1, 0]], text


@pytest.mark.parametrize(
    ("title", "separator"),
    [
        (",,", ","),
        (";;", ";"),
        ('"","",""', ","),
        (",Weights,", ","),
        ("\tWeights\t", "\t"),
        ("  My weights", " "),
    ],
)
@pytest.mark.parametrize("firsts", [(7, 4), (1, 2)])
def test_an_empty_row_or_a_title_costs_no_column(mc, tmp_path, title, separator, firsts):
    rows = [[firsts[0], 2.5, 3.5], [firsts[1], 5.5, 6.5]]
    lines = [title, *(separator.join(map(str, row)) for row in rows)]
    (tmp_path / "w.csv").write_text("\n".join(lines))
    assert mc.read_samples(tmp_path / "w.csv").samples.tolist() == rows


def test_a_decimal_comma_before_three_digits(mc, tmp_path):
    for text in "1,250;-2,5;7", "1,250\t-2,5\t7", '"1,250"\n"-2,500"\n"7,0"':
        (tmp_path / "t.csv").write_text(text)
        assert mc.read_samples(tmp_path / "t.csv").samples.tolist() == [1.25, -2.5, 7], text


def test_commas_that_cannot_all_mark_thousands_part_columns(mc, tmp_path):
    for text in "n,hz\n3,440.0\n5,880.0", "3,440.0\n5,880", "3, 440.0\n5, 880.0":
        (tmp_path / "t.csv").write_text(text)
        assert mc.read_samples(tmp_path / "t.csv").samples.tolist() == [[3, 440], [5, 880]], text


def test_octaves_complex_matrix(mc, tmp_path):
    head = "# name: W\n# type: complex matrix\n# rows: 2\n# columns: 2\n"
    (tmp_path / "w.txt").write_text(head + " (0.5,0.25) (1,-2)\n (3,0) (0,4)\n")
    assert mc.read_samples(tmp_path / "w.txt").samples.tolist() == [[0.5 + 0.25j, 1 - 2j], [3, 4j]]


def test_a_first_zero_is_no_heading(mc, tmp_path):
    for samples in [0, 0.25, 0.5], [[0, 1, 2], [0.5, 0.25, 0.125]]:
        mc.write_samples(tmp_path / "o.csv", samples)
        assert mc.read_samples(tmp_path / "o.csv").samples.tolist() == samples
    for text, samples in ("0\n0.5\n0\n", [0, 0.5, 0]), ("0.0\n0.5\n1\n", [0, 0.5, 1]):
        (tmp_path / "t.txt").write_text(text)
        assert mc.read_samples(tmp_path / "t.txt").samples.tolist() == samples


@pytest.mark.parametrize(("rate", "tag"), [(250_000, b"JUNK"), (48_000, b"auxi")])
def test_a_radios_wav_is_not_taken_for_stereo(mc, tmp_path, rate, tag):
    path = tmp_path / "iq.wav"
    mc.write_samples(path, SOUND, rate=rate)
    path.write_bytes(path.read_bytes().replace(b"JUNK", tag, 1))
    with pytest.raises(mc.InvalidError, match="set format = ci16, and if not, channels = 2"):
        mc.read_samples(path)
    assert np.array_equal(mc.read_samples(path, format="ci16").samples, SOUND @ [1, 1j])
    assert np.array_equal(mc.read_samples(path, channels=2).samples, SOUND)


@pytest.mark.parametrize("dtype", [*"?bBhHiIqQefdgFDG", ">i8", ">f2", ">c16"])
def test_npy_of_any_type_and_order(mc, tmp_path, piped, dtype):
    cube = np.asfortranarray(RNG.integers(0, 100, (70, 3, 5)).astype(dtype))
    np.save(tmp_path / "a.npy", cube)
    for path in tmp_path / "a.npy", piped((tmp_path / "a.npy").read_bytes()):
        assert np.array_equal(mc.read_samples(path, skip=2).samples, cube[2:])


def test_numbers_that_belie_the_format_are_refused(mc, tmp_path):
    noise = RNG.normal(size=1000)
    stored = {
        "cu8": (noise * 5 + 128).astype("u1"),
        "ci8": (noise * 5).astype("i1"),
        "ci16": (noise * 300).astype("i2"),
        "cf32": noise.astype("f4"),
    }
    for right, wrong in ("cu8", "ci8"), ("ci8", "cu8"), ("ci16", "cf32"), ("cf32", "ci16"):
        stored[right].tofile(tmp_path / "capture.bin")
        assert len(mc.read_samples(tmp_path / "capture.bin", format=right).samples) == 500
        with pytest.raises(mc.InvalidError, match=f"no sense as {wrong}, and may be {right}"):
            mc.read_samples(tmp_path / "capture.bin", format=wrong)


def test_a_raw_header_is_skipped_and_batches_are_whole_samples(mc, tmp_path, piped):
    data = b"RIFF of a vendor" + SOUND.tobytes()
    (tmp_path / "x.bin").write_bytes(data)
    for path in tmp_path / "x.bin", piped(data):
        batches = list(mc.read_batches(path, 999, format="i16", channels=2, skip="16B", rate="8k"))
        assert np.array_equal(np.concatenate(batches), SOUND)
        assert (max(map(len, batches)), mc.legend(batches[-1]).rate) == (499, 8000)


@pytest.mark.parametrize("bits", [None, 16, 24, 32])
def test_wav_is_written_as_others_read_it(mc, tmp_path, bits):
    sound = SOUND[:1001, 0] / np.float32(32768)
    mc.write_samples(tmp_path / "o.wav", sound, rate=44100, bits=bits)
    rate, found = wavfile.read(tmp_path / "o.wav")
    assert rate == 44100
    assert np.array_equal(found / {16: 2**15, 24: 2**31}.get(bits, 1), sound)
    if bits in (16, 24):
        with wave.open(str(tmp_path / "o.wav")) as file:
            assert file.getparams()[:4] == (1, bits // 8, 44100, 1001)
    assert np.array_equal(mc.read_samples(tmp_path / "o.wav", full_scale=True).samples, sound)


def test_loud_sound_is_clipped_and_not_wrapped(mc, tmp_path):
    with pytest.warns(UserWarning, match="reaches 3"):
        mc.write_samples(tmp_path / "o.wav", [3, -3, 1, np.nan], rate=8000, bits=16)
    assert wavfile.read(tmp_path / "o.wav")[1].tolist() == [32767, -32768, 32767, 0]


def test_floats_that_were_never_scaled_are_no_sound(mc, tmp_path):
    with pytest.raises(mc.InvalidError, match="full_scale=True"):
        mc.write_samples(tmp_path / "o.wav", SOUND.astype(np.float32), rate=8000)
    assert not list(tmp_path.glob("*.wav*"))


def test_a_sigmf_archive_is_written_as_tar(mc, tmp_path):
    samples = RNG.normal(size=(33, 4)).astype("f4").view("c8")
    mc.write_samples(tmp_path / "o.sigmf", samples, rate=0.5)
    with tarfile.open(tmp_path / "o.sigmf") as tar:
        assert tar.extractfile("o/o.sigmf-data").read() == samples.tobytes()
        found = json.load(tar.extractfile("o/o.sigmf-meta"))["global"]
    assert [found[f"core:{key}"] for key in ("datatype", "num_channels", "sample_rate")] == [
        "cf32_le",
        2,
        0.5,
    ]


@pytest.mark.parametrize("ending", ["flac", "aiff", "ogg"])
def test_other_audio(mc, sndfile, tmp_path, piped, ending):
    path = tmp_path / f"o.{ending}"
    mc.write_samples(path, SOUND, rate=22050)
    samples, rate = mc.read_samples(path, full_scale=True, skip=7)
    assert (rate, samples.shape) == (22050, SOUND[7:].shape)
    assert abs(samples - SOUND[7:] / 32768).mean() <= (0.01 if ending == "ogg" else 0)
    data = path.read_bytes()
    with pytest.raises(mc.InvalidError, match="not read from a pipe"):
        mc.read_samples(piped(data[:1000]))
    if ending == "ogg":
        path.write_bytes(data * 2)
        with pytest.raises(mc.InvalidError, match="a chain"):
            mc.read_samples(path)
    path.write_bytes(data[: len(data) * 9 // 10])
    with pytest.raises(mc.InvalidError, match="cut off"):
        mc.read_samples(path)


def test_telephone_audio_in_wav_and_au(mc, sndfile, tmp_path):
    codes = b"\x00\x80\xff\xef"
    layout = struct.pack("<4sIHHIIHH4sI", b"fmt ", 16, 7, 1, 8000, 8000, 1, 8, b"data", 4)
    (tmp_path / "a.wav").write_bytes(b"RIFF\x28\0\0\0WAVE" + layout + codes)
    (tmp_path / "a.au").write_bytes(struct.pack(">4s5I", b".snd", 24, 4, 1, 8000, 1) + codes)
    for name in "a.wav", "a.au":
        samples, rate = mc.read_samples(tmp_path / name)
        assert (samples.tolist(), rate) == ([-32124, 32124, 0, 132], 8000)


def test_a_recording_takes_its_rate_into_a_task_and_out_again(mc, client, tmp_path):
    wavfile.write(tmp_path / "a.wav", 8000, SOUND[:, 0])
    step = mc.Step("signal.fir", taps=[1.0], decimate=2)
    whole = client.submit([step], mc.read_samples(tmp_path / "a.wav", full_scale=True).samples)
    mc.write_samples(tmp_path / "o.wav", whole.result(), bits=16)
    rate, found = wavfile.read(tmp_path / "o.wav")
    assert (rate, found.tolist()) == (4000, SOUND[::2, 0].tolist())
    parts = list(client.pipeline(step).stream(mc.read_batches(tmp_path / "a.wav", 4097)))
    assert np.array_equal(np.concatenate(parts), found)


def test_a_recordings_frequency_follows_it_into_the_next_file(mc, client, tmp_path):
    mc.write_samples(path := tmp_path / "a.sigmf-meta", np.ones(8, np.complex64), rate=1e6)
    meta = json.loads(path.read_text())
    meta["captures"][0]["core:frequency"] = 1e8
    path.write_text(json.dumps(meta))
    tuned = client.submit("signal.shift", mc.read_samples(path)[0], by=1000).result()
    mc.write_samples(path, tuned)
    assert json.loads(path.read_text())["captures"][0]["core:frequency"] == 1e8 - 1000


@pytest.mark.parametrize("format", ["cf32", "cf64"])
def test_two_columns_of_text_are_i_and_q_with_a_complex_format(mc, tmp_path, format):
    np.savetxt(tmp_path / "taps.txt", pairs := RNG.standard_normal((16, 2)))
    assert np.array_equal(mc.read_samples(tmp_path / "taps.txt", format=format)[0], pairs @ [1, 1j])
