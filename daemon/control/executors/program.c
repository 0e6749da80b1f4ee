/* What an executor is started as: a program of ours, or a Python interpreter that loads it. */
#include "daemon/control/executors/child.h"

#include "shm/base/fail.h"
#include "shm/base/path.h"
#include "shm/base/text.h"

#include <libgen.h>
#include <string.h>
#include <unistd.h>

/* A wheel's prefix is ENVIRONMENT/lib/pythonX.Y/site-packages/manycore. */
static void choose_interpreter(char path[PATH_MAX])
{
    char prefix[PATH_MAX];
    mc_text_copy(path, PATH_MAX, "python3");
    if (mc_path_find("__init__.py", prefix, NULL) < 0)
        return;
    char *folder = dirname(dirname(dirname(prefix)));
    const char *name = strrchr(folder, '/');
    if (!name || strncmp(name, "/python3.", strlen("/python3.")) != 0)
        return;
    if (snprintf(path, PATH_MAX, "%s/../../bin%s", folder, name) >= PATH_MAX || access(path, X_OK))
        mc_text_copy(path, PATH_MAX, name + 1);
}

int program_choose(const struct mc_settings *settings, bool in_python, struct program *program,
                   struct mc_error *err)
{
    char **word = program->words;
    *word++ = program->paths[0];
    *word = NULL;
    if (!in_python)
        return mc_path_program("manycore-executor", program->paths[0], err);
    if (mc_path_find("libexec/manycore/executor.py", program->paths[1], NULL) < 0 ||
        mc_path_find("libexec/manycore/executor.so", program->paths[2], NULL) < 0)
        return mc_fail(err, MC_ERR_UNSUPPORTED,
                       "manycore was built without Python; install Python's headers and build it "
                       "again");
    if (*settings->python)
        mc_text_copy(program->paths[0], PATH_MAX, settings->python);
    else
        choose_interpreter(program->paths[0]);
    *word++ = "-u"; /* what a plugin prints goes to the log at once */
    *word++ = program->paths[1];
    *word++ = program->paths[2];
    *word = NULL;
    return 0;
}
