/* manycore bench: a program of its own, since it links CUDA and this one does not. */
#include "shm/base/path.h"
#include "tools/cli/commands.h"

#include <unistd.h>

int cli_bench(struct cli *cli)
{
    char path[PATH_MAX];
    int rc = mc_path_program("manycore-bench", path, &cli->err);
    if (rc)
        return rc;
    /* The arguments follow argv[0], whose place the new program's name takes. */
    char **argv = cli->args - 1, *own_name = argv[0];
    argv[0] = path;
    execv(path, argv);
    argv[0] = own_name;
    return mc_fail_errno(&cli->err, "cannot run %s", path);
}
