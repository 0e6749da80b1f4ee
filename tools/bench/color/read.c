/* The row `read`: a Matrix Market file in the page cache to a symmetric CSR without loops. */
#include "tools/bench/color/rows.h"

#include "shm/base/clock.h"
#include "shm/base/fail.h"
#include "tools/bench/color/field.h"
#include "tools/bench/color/outside.h"
#include "tools/bench/color/timing.h"
#include "tools/formats/graph.h"

#include <fcntl.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Ids of seven digits and values of eight characters give every line one length. */
enum { LINE_BYTES = 25, LINES_PER_PIECE = 4096, FIRST_ID = 1000000, ENTRIES_PER_ROW = 10 };

static const char scipy_script[] =
    "import sys, time\n"
    "try:\n"
    "    import numpy, scipy, scipy.io, scipy.sparse\n"
    "except ImportError:\n"
    "    sys.exit()\n"
    "times = []\n"
    "while len(times) < 5 and sum(times) < 3:\n"
    "    start = time.perf_counter()\n"
    "    read = scipy.io.mmread(sys.argv[1])\n"
    "    entries = (read.row != read.col, (read.row, read.col))\n"
    "    middle = time.perf_counter()\n"
    "    half = scipy.sparse.csr_matrix(entries, shape=read.shape)\n"
    "    graph = half + half.T\n"
    "    times.append(time.perf_counter() - start)\n"
    "print('seconds:', min(times), 'mmread:', middle - start, 'arcs:', graph.nnz)\n"
    "print('scipy:', scipy.__version__)\n";

struct matrix_file {
    int fd;
    uint64_t header_bytes, ids;
    atomic_bool failed;
};

static void write_lines(void *arg, uint64_t begin, uint64_t end, uint32_t worker)
{
    (void)worker;
    struct matrix_file *file = arg;
    char text[LINES_PER_PIECE * LINE_BYTES + 32];
    unsigned short state[3] = {(unsigned short)(begin / LINES_PER_PIECE),
                               (unsigned short)(begin / 61), 0x79b9};
    size_t used = 0;
    for (uint64_t line = begin; line < end; line++) {
        unsigned row = FIRST_ID + nrand48(state) % file->ids;
        unsigned column = FIRST_ID + nrand48(state) % file->ids;
        used += snprintf(text + used, sizeof text - used, "%u %u 0.%06ld\n", row, column,
                         nrand48(state) % 1000000);
    }
    if (pwrite(file->fd, text, used, (off_t)(file->header_bytes + begin * LINE_BYTES)) !=
        (ssize_t)used)
        file->failed = true;
}

static int write_matrix(const char *path, uint64_t entries, struct mc_error *err)
{
    struct crew *crew;
    int code = field_crew(&crew, err);
    if (code)
        return code;
    struct matrix_file file = {.ids = entries / ENTRIES_PER_ROW};
    if ((file.fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)) < 0)
        return mc_fail_errno(err, "cannot write %s", path);
    uintmax_t rows = FIRST_ID + file.ids;
    int written = dprintf(file.fd, "%%%%MatrixMarket matrix coordinate real general\n%ju %ju %ju\n",
                          rows, rows, (uintmax_t)entries);
    file.header_bytes = written;
    if (written > 0)
        crew_run(crew, entries, LINES_PER_PIECE, write_lines, &file);
    close(file.fd);
    return written > 0 && !file.failed ? 0
                                       : mc_fail(err, MC_ERR_UNSUPPORTED, "%s does not fit", path);
}

static int time_ours(const char *path, double *seconds_out, uint64_t *arcs_out,
                     struct mc_error *err)
{
    struct timing timing = {0};
    while (timing_wants_more(&timing)) {
        struct mc_graph graph;
        uint64_t start_ns = mc_clock_ns();
        int code = mc_graph_read(path, NULL, &graph, err);
        if (code)
            return code;
        timing_add(&timing, (double)(mc_clock_ns() - start_ns) / MC_MS);
        *arcs_out = graph.arcs;
        mc_graph_release(&graph);
    }
    *seconds_out = timing.best_ms / 1e3;
    return 0;
}

static int time_scipy(const char *path, uint64_t arcs, struct bench_result *result,
                      struct mc_error *err)
{
    struct printout printout;
    const char *argv[] = {"/usr/bin/env", "python3", "-c", scipy_script, path, NULL};
    int code = outside_run(argv, &printout, err);
    if (code)
        return code;
    const char *version = strstr(printout.text, "scipy: ");
    if (!version) {
        bench_extra_text(result, "note", "the python3 on the PATH did not run SciPy");
        return 0;
    }
    version += strlen("scipy: ");
    bench_extra_text(result, "scipy", "%.*s", (int)strcspn(version, "\n"), version);
    bench_extra(result, "mmread_s", outside_number(&printout, "mmread:"));
    result->baseline = outside_number(&printout, "seconds:");
    if (outside_number(&printout, "arcs:") != (double)arcs)
        return mc_fail(err, MC_ERR_FAILED, "SciPy does not find %ju arcs", (uintmax_t)arcs);
    return 0;
}

int row_read(struct bench *bench, struct bench_result *result, struct mc_error *err)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/matrix.mtx", bench->folder);
    uint64_t bytes = bench_size(bench, 1000000000, 1000000), arcs = 0;
    int code = write_matrix(path, bytes / LINE_BYTES, err);
    if (!code)
        code = time_ours(path, &result->ours, &arcs, err);
    if (!code)
        code = time_scipy(path, arcs, result, err);
    bench_extra(result, "file_bytes", (double)bytes);
    bench_extra(result, "arcs", (double)arcs);
    unlink(path);
    return code;
}
