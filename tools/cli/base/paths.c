#include "tools/cli/base/paths.h"

#include "shm/base/fail.h"
#include "shm/base/text.h"
#include "tools/formats/input/scan.h"
#include "tools/formats/output.h"
#include "tools/formats/samples.h"

#include <ctype.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool cli_path_is_standard(const char *path)
{
    return path && strcmp(path, "-") == 0;
}

bool cli_path_is_stdout(const char *path)
{
    return cli_path_is_standard(path) ||
           (path && (strcmp(path, "/dev/stdout") == 0 || mc_output_is_same(path, "-")));
}

static const char *of_input(const char *path)
{
    return cli_path_is_standard(path) ? "/dev/stdin" : path;
}

bool cli_path_is_regular(const char *path)
{
    struct stat info;
    return !cli_path_is_standard(path) && !stat(path, &info) && S_ISREG(info.st_mode);
}

bool cli_path_drains_stdin(const char *path)
{
    return cli_path_is_standard(path) ||
           (!cli_path_is_regular(path) && mc_output_is_same(path, "/dev/stdin"));
}

bool cli_path_reads_file(const char *path)
{
    return cli_path_is_regular(of_input(path));
}

static int match(const char *pattern, size_t literal_bytes, glob_t *found)
{
    char *escaped = malloc(2 * strlen(pattern) + 1), *end = escaped;
    if (!escaped)
        return GLOB_NOSPACE;
    for (size_t i = 0; pattern[i]; i++) {
        if (i < literal_bytes && strchr("*?[]{}\\", pattern[i]))
            *end++ = '\\';
        *end++ = pattern[i];
    }
    *end = '\0';
    int rc = glob(escaped, GLOB_MARK | GLOB_BRACE, NULL, found);
    free(escaped);
    return rc;
}

int cli_paths_match(const char *pattern, size_t literal_bytes, struct cli_paths *paths,
                    struct mc_error *err)
{
    struct stat info;
    bool exists = !stat(pattern, &info), is_name = exists || cli_path_is_standard(pattern);
    if (exists && S_ISDIR(info.st_mode))
        return mc_fail(err, MC_ERR_INVALID, "%s is a folder; add /* for its files", pattern);
    if ((!is_name && match(pattern, literal_bytes, &paths->found) == GLOB_NOSPACE) ||
        !(paths->items = calloc(paths->found.gl_pathc + 1, sizeof *paths->items)))
        return mc_fail_memory(err);
    if (is_name)
        paths->items[paths->count++] = pattern;
    /* Folders end with a slash, and are left out. */
    for (char **name = paths->found.gl_pathv; name && *name; name++)
        if ((*name)[strlen(*name) - 1] != '/')
            paths->items[paths->count++] = *name;
    return paths->count ? 0
                        : mc_fail(err, MC_ERR_NOT_FOUND, "no file matches %s%s", pattern,
                                  strchr(pattern, '\\') ? "; write / between folders" : "");
}

void cli_paths_free(struct cli_paths *paths)
{
    globfree(&paths->found);
    free(paths->items);
}

static bool is_packing(const char *ending)
{
    return mc_span_is(mc_span_of(ending), ".gz|.bz2|.xz|.zst");
}

static void take_stem(const char *input, char stem[NAME_MAX + 1])
{
    const char *slash = strrchr(input, '/');
    mc_text_copy(stem, NAME_MAX + 1, slash ? slash + 1 : input);
    char *dot = strrchr(stem, '.');
    if (dot && dot > stem && is_packing(dot)) {
        *dot = '\0';
        dot = strrchr(stem, '.');
    }
    if (dot && dot > stem)
        *dot = '\0';
}

int cli_path_expand(const char *pattern, const char *input, uint64_t index, char path[PATH_MAX],
                    struct mc_error *err)
{
    char number[24], stem[NAME_MAX + 1];
    snprintf(number, sizeof number, "%llu", (unsigned long long)index);
    if (input)
        take_stem(cli_path_is_standard(input) ? "stdin" : input, stem);
    size_t used = 0;
    path[0] = '\0';
    for (const char *at = pattern; *at && used < PATH_MAX;) {
        bool is_name = strncmp(at, "{name}", 6) == 0;
        if (is_name || strncmp(at, "{index}", 7) == 0) {
            used += snprintf(path + used, PATH_MAX - used, "%s", is_name && input ? stem : number);
            at += is_name ? 6 : 7;
        } else {
            used += snprintf(path + used, PATH_MAX - used, "%c", *at++);
        }
    }
    return used < PATH_MAX ? 0 : mc_fail(err, MC_ERR_INVALID, "the output's name is too long");
}

int cli_path_make_folders(const char *path, struct mc_error *err)
{
    char folder[PATH_MAX];
    mc_text_copy(folder, sizeof folder, path);
    for (char *slash = folder; *slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (access(folder, F_OK) && mkdir(folder, 0777) && errno != EEXIST)
            return mc_fail_errno(err, "cannot make the folder %s", folder);
    }
    return 0;
}

static int refuse_input(const char *output, const char *name, const json_t *read_files,
                        struct mc_error *err)
{
    char key[MC_OUTPUT_KEY_BYTES];
    const json_t *input = mc_output_key(output, key) ? json_object_get(read_files, key) : NULL;
    return input ? mc_fail(err, MC_ERR_INVALID, "%s is the input %s; write to another file", name,
                           json_string_value(input))
                 : 0;
}

int cli_paths_protect(json_t *read_files, const char *const *paths, size_t count,
                      struct mc_error *err)
{
    char key[MC_OUTPUT_KEY_BYTES];
    for (size_t i = 0; i < count; i++)
        if (paths[i] && mc_output_key(of_input(paths[i]), key) &&
            json_object_set_new_nocheck(read_files, key, json_string_nocheck(of_input(paths[i]))))
            return mc_fail_memory(err);
    int rc = refuse_input("/dev/stderr", "standard error", read_files, err);
    if (rc && dup2(open("/dev/tty", O_WRONLY | O_CLOEXEC), STDERR_FILENO) < 0)
        dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
    return rc ?: refuse_input("-", "standard output", read_files, err);
}

int cli_path_check_target(const char *output, const json_t *read_files, struct mc_error *err)
{
    struct stat out;
    if (!cli_path_is_standard(output) && *output &&
        (output[strlen(output) - 1] == '/' || (!stat(output, &out) && S_ISDIR(out.st_mode))))
        return mc_fail(err, MC_ERR_INVALID, "%s is a folder; name a file in it", output);
    return refuse_input(output, output, read_files, err);
}

int cli_path_check_ending(const char *output, const char *written, struct mc_error *err)
{
    struct mc_span ending = mc_span_ending(mc_span_of(output));
    bool promises = mc_path_names_format(output) || mc_path_names_samples(output) ||
                    mc_span_is(ending, "s24|ul|al");
    if (!promises || mc_span_is(ending, written))
        return 0;
    if (is_packing(ending.at - 1))
        return mc_fail(err, MC_ERR_INVALID,
                       "%s: outputs are not compressed; drop .%s, or write to - and pipe that",
                       output, ending.at);
    struct mc_text format = mc_span_excerpt(ending);
    for (char *at = format.text; *at; at++)
        *at = (char)toupper(*at);
    return mc_fail(err, MC_ERR_INVALID, "%s: %s is not written; end the name in .%.*s", output,
                   format.text, (int)strcspn(written, "|"), written);
}

int cli_path_check_output(const char *output, const json_t *read_files, const char *written,
                          struct mc_error *err)
{
    char folder[PATH_MAX];
    mc_text_copy(folder, sizeof folder, output);
    if (!cli_path_is_standard(output) && access(output, F_OK) && access(dirname(folder), W_OK))
        return mc_fail_errno(err, "cannot write %s", output);
    return cli_path_check_target(output, read_files, err)
               ?: cli_path_check_ending(output, written, err);
}
