"""Write the fuzzers' first inputs: `seeds.py FOLDER` fills FOLDER/NAME for each target."""

import bz2
import gzip
import io
import lzma
import re
import struct
import sys
import tarfile
from pathlib import Path

TASKS = Path(__file__).resolve().parents[2] / "config" / "tasks"
MATRIX = b"%%MatrixMarket matrix coordinate real general\n% c\n3 3 3\n1 2 1.5\n2 3 -1e3\n3 3 inf\n"
GRAPHS = [
    MATRIX,
    b"%%MatrixMarket matrix array complex skew-symmetric\n3 3\n0 0\n1 0\n0 2\n",
    b"%%MatrixMarket matrix coordinate pattern symmetric\n%3 3 2\n2 1\n3 2\n",
    b"4 4 3\n1 2\n2 3\n3 4\n",
    b"c note\np edge 3 4\nn 1 2\ne 1 2\ne 2 3\n",
    b"p sp 3 2\na 1 2 5\na 2 3 5\n",
    b"11\np edge 3 2\n\x00\x80\x40",
    b"% note\n4 2 011 1\n1 2 7\n1 1 7 3 9\n1 2 9\n1\n",
    b"3 3\n2 3\n1 3\n1 2\n",
    b"# Nodes: 3 Edges: 2\n-1\t9000000000000\n2.0\t3\n",
    b"% bip unweighted\n% 2 2 2\n1 1 {}\n1 2 {}\n",
    b'Title\r\n\r\nfrom;to;note\r\n"a ""b""";c;"x\ny"\r\nc;d;1,5\r\n',
    b"sep=,\n,person,friend\n0,ann,bob\n1,bob,cy\n",
    "ann bob\nbob \u5317\n".encode("utf-16"),
    gzip.compress(MATRIX),
    bz2.compress(MATRIX),
    lzma.compress(MATRIX, preset=0),
    b"\x28\xb5\x2f\xfd\x20\x04\x21\x00\x001 2\n",
]


def archive(style, folder):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=style) as tar:
        for name in ("m/m_b.mtx", "m/m.mtx"):
            member = tarfile.TarInfo(folder + name)
            member.size = len(MATRIX)
            tar.addfile(member, io.BytesIO(MATRIX))
    return out.getvalue().rstrip(b"\0") + bytes(1024)


def wav(mark, tag, channels, bits):
    order = ">" if mark == b"RIFX" else "<"
    frame = channels * bits // 8
    layout = struct.pack(order + "HHIIHH8xI12x", tag, channels, 8000, 0, frame, bits, 1)
    chunks = {b"ds64": struct.pack("<QQ", 0, 24), b"fmt ": layout, b"data": bytes(range(24))}
    body = b"".join(name + struct.pack(order + "I", len(v)) + v for name, v in chunks.items())
    return mark + struct.pack(order + "I", len(body) + 4) + b"WAVE" + body


def npy(descr, shape, order=False):
    header = repr({"descr": descr, "fortran_order": order, "shape": shape}).encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + bytes(range(24))


SAMPLES = [
    wav(b"RIFF", 1, 1, 8),
    wav(b"RIFX", 1, 2, 24),
    wav(b"RF64", 3, 1, 32),
    wav(b"RIFF", 0xFFFE, 2, 16),
    npy(">f4", (2, 3)),
    npy([("re", "<i2"), ("im", "<i2")], (6,)),
    npy("<f2", (2, 3, 2), True),
    b"Taps\r\n,re,im\r\n0,1.5,-2e3\r\n1,nan,3\r\n",
    b"float h[] = {{1.5f, 2}, // c\n{(1+2j), 3 - 4i}};\n",
    b"-0,25;1\n0,5;2\n",
    b",,left,right\n0,7,1.5,2.5\n1,9,3.5,4.5\n",
    b'"a" "b"\n"1" 0.5 1.5\n"2" 2.5 3.5\n',
    b"     a    b\n5  0.5  1.5\n9  2.5  3.5\n",
    b"0,1,2\n0.5,1.5,2.5\n",
    b"# type: complex matrix\n (1,2) (3,-4)\n (5,6) (7,8)\n",
]
WILD = struct.pack("<18I", *[1] * 9, *[0x7E000000] * 9)
SIGMF = [
    b'{"global": {"core:datatype": "cu16_be", "core:sample_rate": "1e6", "core:num_channels": 3}}',
    b'{"global": {"core:datatype": "rf32_le", "core:num_channels": 2, "manycore:unit": "db",'
    b' "manycore:columns": "centered_bins", "manycore:spacing": 0.5}}',
    b'{"global": {"core:datatype": "ri8", "core:dataset": "r.sigmf-data", "core:offset": 2,'
    b' "core:trailing_bytes": 3}, "captures": [{"core:sample_start": 2, "core:header_bytes": 4},'
    b' {"core:sample_start": 9, "core:header_bytes": 1}]}',
]


def deed(kind, data):
    return struct.pack("<BH", kind, len(data)) + data


def record(kind, number, steps, annex=(), cookie=0):
    """Each step is its ports and its one parameter."""
    head = struct.pack("<IIIIQBBBBIQQQ", 0, kind, number, cookie, 0, 1, 1, 0, 0, 0, 0, 0, 0)
    count = len(steps)
    flow = struct.pack("<BBBB4x", count, 3 * count, count, len(annex))
    flow += b"".join(struct.pack("<IBBBBI4x", 0, 3 * i, 3, i, 1, 1) for i in range(count))
    flow += b"".join(struct.pack("<QQQIBBBB", *port) for ports, _ in steps for port in ports)
    flow += struct.pack(f"<{count + len(annex)}q", *(n for _, n in steps), *annex)
    return deed(2, head + (flow if steps else b""))


# Offset, length, width, resident, type, marks, source and shape.
IN, OUT = (0, 4096, 0, 7, 1, 0, 0, 0), (524288, 2048, 0, 0, 5, 0, 0, 0)
PORTS = [IN, OUT, (8192, 16, 0, 0, 10, 4, 0, 0)]
LINKED = [(0, 0, 0, 0, 0, 1, 0, 0), (0, 0, 0, 0, 5, 2, 0, 0), (0,) * 8]
CUBE = [(0, 4096, 16, 0, 1, 0, 0, 1), OUT, (0,) * 8]
ONE, TWO = [(PORTS, 1)], [(PORTS, 1), (LINKED, 3)]
OPEN = deed(1, b'{"op":"open","checkpoints":[0,4096]}')
OPERATIONS = ("status", "tasks", "plugins", "trace", "describe", "cancel", "load", "forget")
EXTENT = deed(1, b'{"op":"extent","bytes":2097152}')
LEASED = EXTENT + deed(0, b'{"op":"ping"}')
RETURN = deed(0, b'{"op":"return","number":0}')
ON_DEVICE, AWAITED = 32, 64
KEPT = [
    ([(0, 4096, 0, 0, 1, ON_DEVICE, 0, 0), (4096, 2048, 0, 0, 5, ON_DEVICE, 0, 0), (0,) * 8], 1)
]


def taker(number, maker, marks=ON_DEVICE):
    """Its input is at most 4,096 bytes that task `maker` makes. Cookies are the tasks' numbers."""
    ports = [(0, 4096, 0, 0, 1, AWAITED | marks, 0, 1), OUT, (0,) * 8]
    promise = (1, 4096, *[maker << 32 | maker] * 14)  # so the maker follows a form of any size
    return record(1, number, [(ports, 1)], promise, number)


def success(*form):
    return deed(4, struct.pack(f"<{len(form)}Q", *form))


MAKER = LEASED + record(1, 1, KEPT, cookie=1)
DEEDS = [
    MAKER + taker(2, 1) + taker(3, 2) + success(2, 8, 16) + success(1, 4097),
    MAKER + taker(2, 1, 0) + taker(3, 2) + record(2, 1, []) + taker(4, 1),
    MAKER + taker(2, 1) + taker(3, 2) + record(2, 2, []) + RETURN + success(1, 5),
    MAKER + success(8, *[2] * 8) + taker(2, 1) + taker(3, 9),
    MAKER + deed(0, b'{"op":"export","number":0}') + RETURN + record(1, 2, KEPT),
    LEASED + record(3, 0, KEPT) + OPEN + record(4, 0, KEPT) + RETURN,
    LEASED * 7 + EXTENT + deed(1, b'{"op":"close"}'),
    EXTENT + deed(1, b'{"op":"abandon"}') + deed(1, b'{"op":"extent","bytes":4194304}'),
    record(1, 1, ONE) + record(1, 2, TWO) + record(2, 1, []),
    record(1, 1, [(CUBE, 1)], (3, 16, 16, 16)),
    record(3, 0, TWO) + OPEN + record(4, 0, TWO),
    record(3, 0, ONE) + OPEN + record(4, 0, ONE) * 2 + record(2, 0, []),
    deed(1, b'{"op":"lease","nodes":[57],"wait":true}') + deed(1, b'{"op":"abandon"}'),
    record(3, 0, ONE) + OPEN + deed(1, b'{"op":"lease","nodes":[58],"essential":true,"loose":2}'),
    deed(3, struct.pack("<II", 0, 64)) + deed(1, b'{"op":"close"}'),
    deed(0, b'{"op":"queue","depth":1,"tenant":"t","max_memory":1}'),
    *(
        record(1, 1, ONE)
        + deed(0, b'{"op":"%s","function":"f.f","id":1000000001,"resident":7}' % op.encode())
        for op in OPERATIONS
    ),
]
FUNCTION = (
    b'200\t\t{"name":"f.f","runnable":true,"state_bytes":"8","host_state_bytes":4,"ports":['
    b'{"name":"in","types":["u32"]},{"name":"out","output":true,"types":["u32"],"max_length":"in"}'
    b'],"params":[{"name":"p","type":"real","default":"0","min":0,"max":9},'
    b'{"name":"q","type":"choice","default":"a","choices":["a","b"]}]}'
)
ENDING = b'"status":"ok","attempts":1,"run_ms":0.5,"version":"1","report":{"a":[0.1]}'
WORK = b'201\t\t{"id":7,"url":"/v1/w","keep_s":60,%s}'
ARRAY = b'200\t{"type":"u32","shape":[1,2],"rate":8e3,"columns":"bins",%s}\t12345678' % ENDING
DONE, OPENED = WORK % (b'"done":true,' + ENDING), WORK % b'"done":false'
STATE = b'200\t{"batches":1}\t0123456789abcdef01234567'
GONE = b'503\t\t{"error":"disconnected","message":"gone"}'
FULL = b'429\t\t{"error":"full","message":"full"}'
BATCH = [b"204", ARRAY]
REPLIES = [
    b"0" + b"\n".join([FUNCTION, DONE, ARRAY]),
    b"0" + b"\n".join([FUNCTION, FULL, b"502", OPENED, GONE, OPENED, DONE, ARRAY]),
    *(
        b"0" + b"\n".join([FUNCTION, DONE.replace(b'{"a":[0.1]}', report), ARRAY])
        for report in (b"[]", b'{"a":[%s0]}' % (b"0.1," * 850))
    ),
    b"1" + b"\n".join([FUNCTION, OPENED, *BATCH * 2, STATE, b"204", b"202", ARRAY, STATE, *BATCH]),
    b"1" + b"\n".join([FUNCTION, OPENED.replace(b"/v1/w", b"/v1/a b")]),
    b"1" + b"\n".join([FUNCTION, OPENED, *BATCH * 2, STATE, GONE, OPENED, *BATCH * 3]),
]


def uncommented(name):
    """A settings file with its defaults and examples in force, and without its prose."""
    lines = re.findall(rb"^#?(\[.*\]|\w+ = .+)$", (TASKS.parent / name).read_bytes(), re.M)
    return b"\n".join(line for line in lines if not re.search(rb"tls|file", line))


SETTINGS = [
    b"\0" + uncommented("manycored.conf"),
    b"\0[user 1]\nweight = 3\nmax_memory = 10%\n[group 2]\nmax_memory = 1.5G\nmax_hold = never\n",
    b"\1" + uncommented("gateway.conf"),
    b"\1[gateway]\nlisten = [::1]:80\n[tenant a]\ntoken = 0123456789abcdef\nweight = 2\n",
    b"\2-s\nx\ncolor\n--full-scale\nno\n--partial=rows\n--set\na=b\n--other\n1\n--\n-j",
    b"\6submit\n-j\n--socket=x\n--partial\n--jsno",
    b"\3ci16_be\n2.4 MHz\n2\n1.5ms\n2048",
    b"\3text\n48e3\n1\n2KiB\nyes",
]
SEEDS = {
    "settings": SETTINGS,
    "steps": [b"\0-250 kHz", b"\0010.5", b"\00275k", b"\0039k\n1e3Hz\n75us", b"\x861, 2\n0.5,-3"],
    "replies": REPLIES,
    "daemon": DEEDS,
    "graph": [b"\0\0" + graph for graph in GRAPHS],
    "tar": [
        archive(tarfile.USTAR_FORMAT, "d/" * 50),
        archive(tarfile.GNU_FORMAT, "d/" * 50),
        archive(tarfile.PAX_FORMAT, "\xe9/"),
    ],
    "colors": [b"0\n1\n2\n", b"vertex;color\n1;0\n2;1\n3;0\n", b'a\t0\nb c\t1\n"#""",2\n'],
    # The last skips five bytes of cf32, whose last few in view decide that it is no such thing.
    "samples": [*(b"\0" + samples for samples in SAMPLES), b"\x1d" + bytes(5 + 4 * 110) + WILD],
    "sigmf": SIGMF,
    "gateway": [
        b"POST\n/v1/tasks?function=a.b&input.x=i32:2x3&input.y=u8&param.p=%41&wait=1s\n25\n",
        b"POST\n/v1/pipelines?type=f32&batch=8&function=a.b&depth=2&function=c.d&max_memory=1M\n0\n",
        b"POST\n/v1/tasks?function=a.b&name=x+y&input.in=bf16:2x1x2&output="
        b"&function=c.d&input=@x+y&input.p=@1.out\n8\n",
        b"POST\n/v1/pipelines?type=f32&function=a.b&input.taps=f32&state=24\n32\n",
        b"PUT\n/v1/pipelines/k/batches/7?width=2&time_ns=5&step=1&param.p=1\n8\n",
        b"GET\n/v1/tasks/k/outputs/out\n0\nBearer 0123456789abcdef",
        b"POST\n/v2/models/a.b/versions/1/infer?priority=low&param.p=1\n9\n",
    ],
    "inference": [
        *(each for each in SAMPLES if each.startswith(b"\x93NUMPY")),
        *(
            b'{"inputs":[{"name":"x","datatype":"%s","shape":[2,2],"data":%s}]}' % pair
            for pair in (
                (b"FP16", b'[[6e-8,-0.0],["NaN",65504]]'),
                (b"BF16", b"[1e-40,3e38,-Infinity,0.1]"),
                (b"FP32", b"[1e-45,-1.17549435e-38,2,3]"),
                (b"FP64", b"[5e-324,-1.2345678901234567e-300,2,3]"),
                (b"INT64", b"[-9223372036854775808,1e3,0,1]"),
                (b"UINT8", b"[255,0,1.0,2]"),
                (b"BOOL", b"[true,false,0,1]"),
            )
        ),
        b'{"id":"[\\"","parameters":{"timeout":5},"inputs":[{"name":"x","datatype":"INT16",'
        b'"shape":[3],"parameters":{"binary_data_size":6,"complex":true}}],'
        b'"outputs":[{"name":"y","parameters":{"classification":2,"binary_data":true}}]}',
    ],
    "taskfile": [path.read_bytes() + b"\1task.priority=low" for path in TASKS.glob("*.conf")],
}

if __name__ == "__main__":
    for target, seeds in SEEDS.items():
        corpus = Path(sys.argv[1], target)
        corpus.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds):
            (corpus / f"seed-{number}").write_bytes(seed)
