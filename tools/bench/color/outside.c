#include "tools/bench/color/outside.h"

#include "shm/base/clock.h"
#include "shm/base/fail.h"
#include "tools/bench/process.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int outside_run(const char *const *argv, struct printout *printout, struct mc_error *err)
{
    int fd = memfd_create("printout", MFD_CLOEXEC);
    if (fd < 0)
        return mc_fail_errno(err, "cannot keep the output of %s", argv[0]);
    pid_t pid;
    *printout = (struct printout){""};
    int code = bench_process_start(argv, fd, &pid, err);
    if (!code && bench_process_wait(pid, MC_NEVER) &&
        pread(fd, printout->text, sizeof printout->text - 1, 0) < 0)
        code = mc_fail_errno(err, "cannot read the output of %s", argv[0]);
    close(fd);
    return code;
}

double outside_number(const struct printout *printout, const char *label)
{
    const char *found = strstr(printout->text, label);
    if (!found)
        return NAN;
    char *end;
    double number = strtod(found + strlen(label), &end);
    return end == found + strlen(label) ? NAN : number;
}

static int write_graph(const char *path, const struct csr *graph, struct mc_error *err)
{
    FILE *file = fopen(path, "we");
    if (!file)
        return mc_fail_errno(err, "cannot write %s", path);
    fwrite((int32_t[]){graph->vertices, graph->arcs}, sizeof(int32_t), 2, file);
    fwrite(graph->offsets, sizeof(int32_t), (size_t)graph->vertices + 1, file);
    fwrite(graph->neighbors, sizeof(int32_t), graph->arcs, file);
    bool failed = ferror(file);
    return fclose(file) != 0 || failed ? mc_fail_errno(err, "cannot write %s", path) : 0;
}

int outside_peer(const struct bench *bench, const struct csr *graph, double *ms_out,
                 double *colors_out, struct mc_error *err)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/graph.egr", bench->folder);
    const char *peer = bench->options->peer;
    struct printout printout;
    int code = write_graph(path, graph, err);
    if (!code)
        code = outside_run((const char *[]){peer, path, NULL}, &printout, err);
    unlink(path);
    if (code)
        return code;
    *ms_out = outside_number(&printout, "runtime:") * 1e3;
    *colors_out = outside_number(&printout, "colors used:");
    if (isnan(*ms_out) || isnan(*colors_out))
        return mc_fail(err, MC_ERR_FAILED, "%s did not print 'runtime:' and 'colors used:'", peer);
    return 0;
}
