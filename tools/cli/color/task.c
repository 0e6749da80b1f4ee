/* The command's one task, and what goes with its graph. */
#include "tools/cli/color/color.h"

#include "tools/formats/colors.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int cli_color_read_given(const struct cli_color_options *options, const struct mc_graph *graph,
                         int32_t count, struct cli_color_given *given, struct mc_error *err)
{
    size_t bytes = ((size_t)count + 1) * sizeof(int32_t);
    if (((options->preset || graph->preset) && !(given->preset = malloc(bytes))) ||
        (options->sequence && !(given->sequence = malloc(bytes))))
        return mc_fail_memory(err);
    int rc = 0;
    if (options->preset) {
        rc = mc_colors_read_preset(options->preset, graph->names, given->preset, count, err);
    } else if (graph->preset) {
        memcpy(given->preset, graph->preset, count * sizeof(int32_t));
        given->color_limit = graph->color_limit;
    }
    return rc || !options->sequence ? rc
                                    : mc_colors_read_sequence(options->sequence, graph->names,
                                                              given->sequence, count, err);
}

/* Append an input to the list, unless there are no values. */
static int add_input(struct cli_channel *channel, const char *port, const int32_t *values,
                     int32_t count, struct cli_array *array, struct cli_array ***end,
                     struct mc_error *err)
{
    if (!values || count == 0)
        return 0;
    int rc = cli_channel_create_array(channel, MC_I32, count, MC_NEVER, array, err);
    if (rc)
        return rc;
    memcpy(array->data, values, count * sizeof *values);
    array->port = port;
    *(*end)++ = array;
    return 0;
}

int cli_color_send(struct cli_channel *channel, struct cli_array graph[2], int32_t count,
                   struct cli_color_given *given, struct mc_error *err)
{
    struct cli_array *inputs[5] = {&graph[0], &graph[1]}, **end = inputs + 2;
    int rc =
        add_input(channel, "preset", given->preset, count, &given->arrays[0], &end, err)
            ?: add_input(channel, "sequence", given->sequence, count, &given->arrays[1], &end, err);
    return rc ?: cli_channel_send(channel, inputs, NULL, MC_NEVER, err);
}

void cli_color_given_release(struct cli_color_given *given)
{
    free(given->preset);
    free(given->sequence);
    for (size_t i = 0; i < MC_COUNT(given->arrays); i++)
        cli_array_release(&given->arrays[i]);
}

/* Only a daemon's silence is a failure here. Any other is the wait's to find. */
static int show_progress(struct cli_channel *channel, uint64_t span_ns, struct mc_error *err)
{
    json_t *answer = NULL;
    const json_t *task, *own = NULL;
    size_t i;
    int rc = isatty(STDERR_FILENO) ? cli_peer_ask(channel->peer, CLI_TASKS, NULL, &answer, err) : 0;
    json_array_foreach (json_object_get(answer, "tasks"), i, task)
        own = mc_json_count(task, "id") == channel->sent_id ? task : own;
    double seconds = cli_ms(span_ns) / 1000;
    if (json_object_get(own, "progress"))
        cli_progress((uint64_t)(1000 * cli_real(own, "done")), 1000, "%.1f s: %s", seconds,
                     mc_json_text(own, "progress"));
    else if (json_object_get(own, "waits_for"))
        cli_progress(0, 0, "waiting for %s: %.1f s", mc_json_text(own, "waits_for"), seconds);
    else
        cli_progress(0, 0, "colouring: %.1f s", seconds);
    json_decref(answer);
    return rc == MC_ERR_UNRESPONSIVE ? rc : 0;
}

int cli_color_await(struct cli_channel *channel, struct cli_result *result, struct mc_error *err)
{
    uint64_t began_ns = mc_clock_ns();
    int rc;
    cli_interrupt_catch();
    while ((rc = cli_channel_wait(channel, CLI_PATIENCE_NS, result, err)) == MC_ERR_AGAIN) {
        if (cli_interrupted())
            return mc_fail(err, MC_ERR_CANCELLED, "cancelled");
        if ((rc = show_progress(channel, mc_clock_ns() - began_ns, err)))
            break;
    }
    return rc;
}
