/* manycore plugin new: a copy of the template, under the new name. */
#include "shm/base/encoding.h"
#include "shm/base/path.h"
#include "tools/cli/base/cli.h"
#include "tools/formats/output.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define TEMPLATE_FOLDER "share/manycore/template"
#define TEMPLATE_NAME "example"
#define INPUT_FILE "input.f32"

/* A file of the template, and the name of its copy if that differs. A NULL ends a list. */
struct file {
    const char *from, *to;
};

static const struct file c_files[] = {{"CMakeLists.txt", NULL}, {"plugin.c", NULL},
                                      {"kernel.cu", NULL},      {"scale.h", NULL},
                                      {"task.conf", NULL},      {0}};

struct path {
    char text[PATH_MAX + NAME_MAX];
};

static struct path join(const char *folder, const char *file)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "%s/%s", folder, file);
    return path;
}

static int check_name(struct cli *cli, const char *name, bool in_python)
{
    static const char *const build_targets[] = {"all",     "clean",      "help",
                                                "install", "preinstall", "edit_cache"};
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_");
    if (name[length] || length > 31 || *name < 'a')
        return cli_usage(cli,
                         "'%s' is no name for a plugin; use 1 to 31 of a-z, 0-9 and _, a "
                         "letter first",
                         name);
    for (size_t i = 0; !in_python && i < MC_COUNT(build_targets); i++)
        if (strcmp(name, build_targets[i]) == 0)
            return cli_usage(cli, "CMake keeps the name '%s' for itself; choose another", name);
    return 0;
}

/* A failed write shows at the commit. */
static void write_renamed(struct mc_output *output, const char *line, const char *name)
{
    for (const char *at; (at = strstr(line, TEMPLATE_NAME)); line = at + strlen(TEMPLATE_NAME)) {
        mc_output_write(output, line, (size_t)(at - line), NULL);
        mc_output_write(output, name, strlen(name), NULL);
    }
    mc_output_write(output, line, strlen(line), NULL);
}

static int copy_file(const char *from, const char *to, const char *name, struct mc_error *err)
{
    char *text = NULL;
    struct mc_output *output;
    int rc = mc_encoding_read(from, &text, err) ?: mc_output_open(to, &output, err);
    if (!rc) {
        write_renamed(output, text, name);
        rc = mc_output_commit(output, err);
    }
    free(text);
    return rc;
}

static int write_project(const char *template, const struct file *files, const char *name,
                         struct mc_error *err)
{
    static const float input[] = {1, 2, 3, 4};
    if (mkdir(name, 0777) < 0)
        return mc_fail_errno(err, "cannot make the folder %s", name);
    int rc = 0;
    for (const struct file *file = files; !rc && file->from; file++)
        rc = copy_file(join(template, file->from).text, join(name, file->to ?: file->from).text,
                       name, err);
    if (!rc && !(rc = mc_output_save(join(name, INPUT_FILE).text, input, sizeof input, err)))
        return 0;
    for (const struct file *file = files; file->from; file++)
        unlink(join(name, file->to ?: file->from).text);
    rmdir(name);
    return rc;
}

static void print_next_steps(const struct cli *cli, const char *name, const char *prefix,
                             bool in_python)
{
    cli_say(cli->json, json_pack("{ss so}", "path", name, "prefix", cli_json_text(prefix)),
            "wrote %s/. To %stry it and serve it:", name, in_python ? "" : "build it, ");
    if (cli->json)
        return;
    const char *folder = in_python ? "" : "build/", *suffix = in_python ? "py" : "so";
    cli_line(stdout, "  cd %s", name);
    if (!in_python)
        cli_line(stdout, "  cmake -B build -DCMAKE_PREFIX_PATH='%s' && cmake --build build",
                 prefix);
    cli_line(stdout, "  manycore plugin check %s%s.%s", folder, name, suffix);
    cli_line(stdout, "  manycore plugin load %s%s.%s", folder, name, suffix);
    cli_line(stdout, "  manycore submit task.conf && od -An -f output.f32");
}

int cli_plugin_new(struct cli *cli)
{
    char folder[PATH_MAX], script[NAME_MAX];
    const char *python = NULL;
    const struct mc_flag options[] = {
        {"python", NULL, "write it in Python, not in C and CUDA", .value = &python}, {0}};
    int rc = cli_parse(cli, options);
    if (rc || (rc = check_name(cli, cli->operands.words[0], python)))
        return rc;
    snprintf(script, sizeof script, "%s.py", cli->operands.words[0]);
    const struct file python_files[] = {
        {TEMPLATE_NAME ".py", script}, {"python.conf", "task.conf"}, {0}};
    if ((rc = mc_path_find(TEMPLATE_FOLDER, folder, &cli->err)) ||
        (rc = write_project(folder, python ? python_files : c_files, cli->operands.words[0],
                            &cli->err)))
        return rc;
    folder[strlen(folder) - strlen("/" TEMPLATE_FOLDER)] = '\0';
    print_next_steps(cli, cli->operands.words[0], folder, python);
    return 0;
}
