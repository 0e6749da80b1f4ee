/* A task file, checked against the daemon's functions and the files at hand. */
#ifndef MC_CLI_JOB_H
#define MC_CLI_JOB_H

#include "tools/cli/base/paths.h"
#include "tools/cli/files/input.h"

/* A file, with the port that it is read for or written from. */
struct cli_binding {
    const struct mc_ini_entry *entry;
    struct cli_inlet at;
    enum mc_type type;       /* of an input.PORT, once that is known */
    struct cli_input loaded; /* its content, which every task shares */
    size_t number, item;     /* of its port in the flow, and of an output's line in the file */
    struct mc_sample_writer *writer; /* of the task or pipeline that is being written, */
    struct mc_dims dims;             /* with the shape so far */
    double rate;
};

struct cli_job {
    struct mc_taskfile file;
    struct mc_signature *signatures[MC_TASKFILE_STEPS_MAX];
    union mc_flow_space space; /* the flow as the planner takes it, but for its inputs' types */
    struct cli_binding input;  /* its entry is NULL if the file names none */
    struct cli_paths inputs;
    struct cli_binding *shared, *outputs;
    size_t shared_count, output_count;
    struct cli_array *arrays[MC_FLOW_PORTS_MAX + 1]; /* first, those of the shared inputs */
    size_t array_count;
    size_t stdin_readers;
    json_t *read_files; /* the command's, borrowed */
    uint64_t total;     /* tasks, or pipelines */
    uint32_t bits;      /* of sound that is written, or 0 */
    bool pipes_sound;   /* standard output is a WAV file */

    /* Of the task or pipeline that is being written. */
    char output[PATH_MAX]; /* the file to report, with its rate, and its length so far */
    double output_rate;
    uint64_t output_position;
    double input_rate;    /* passes to an output that has none and is as long as its input, */
    uint64_t input_steps; /* which has so many steps along its first axis */
};

/* All that needs no daemon. `overrides` are those of --set. Free the job even after a failure. */
int cli_job_read(struct cli_job *job, const char *path, const char *const *overrides,
                 json_t *read_files, struct mc_error *err);
void cli_job_free(struct cli_job *job);

/* The input of a task or pipeline, or NULL. */
const char *cli_job_input(const struct cli_job *job, uint64_t index);

/* Keep outputs off these inputs, and off the files that they lead to. */
int cli_job_protect(const struct cli_job *job, const char *const *paths, size_t count,
                    struct mc_error *err);

/* Read each input.PORT, unless that has been done. */
int cli_job_load_shared(struct cli_job *job, const struct cli_supply *supply, struct mc_error *err);

/* The list of the shared arrays and of a task's `own` (or NULL), until the next call. */
struct cli_array *const *cli_job_arrays(struct cli_job *job, struct cli_input *own);

/* In check.c: check the steps and their files, for an input of any type. */
int cli_job_check(struct cli_job *job, struct cli_peer *peer, struct mc_error *err);
/* Check the steps' links, their types and the outputs' names, for an input of this type. */
int cli_job_plan(const struct cli_job *job, enum mc_type type, struct mc_error *err);
/* Check a sample file's header, and give its type. Graphs and pipes are left alone. */
int cli_job_peek(const struct cli_binding *input, const char *path, enum mc_type *type_out,
                 struct mc_error *err);

/* In outputs.c: refuse outputs that would overwrite each other or an input, or that their names
 * would belie. */
int cli_job_check_outputs(struct cli_job *job, struct mc_error *err);
int cli_job_check_type(const struct cli_binding *output, enum mc_type type, struct mc_error *err);
/* Whether an output is named as WAV or other sound. */
bool cli_job_makes_sound(const struct cli_job *job);
/* Whether an output takes standard output, so that words belong on standard error. */
bool cli_job_takes_stdout(const struct cli_job *job);
/* Add a result to the files of task or pipeline `index`, to all of them even if one fails. `own` is
 * a task's input, or NULL. */
int cli_job_write(struct cli_job *job, uint64_t index, const struct cli_result *result,
                  const struct cli_input *own, struct mc_error *err);
/* Whether each of those files is open. */
bool cli_job_is_writing(const struct cli_job *job);
/* For a pipeline, before that: its first batch. */
void cli_job_note_input(struct cli_job *job, const struct cli_array *input);
/* Then give them their names or, unless `rc` is 0, discard them. Gives `rc`, or its own failure.
 * After Ctrl-C one that fails costs no other. An output with as many rows as `like` (or NULL) gets
 * its leading dimensions. */
int cli_job_commit(struct cli_job *job, int rc, const struct mc_dims *like, struct mc_error *err);

#endif
