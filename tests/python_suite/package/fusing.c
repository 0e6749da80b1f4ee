/* fusing.add adds 1, on the CPU, and leaves that to the next step whenever it may. Its second
 * element tells how many steps' work the last one did. */
#include <manycore/plugin.h>

#include <string.h>

#define PORT(...) (&(struct mc_port){.size = sizeof(struct mc_port), .name = __VA_ARGS__})
#define INTEGERS .types = MC_TYPE_BIT(MC_I32)

struct work {
    const int32_t *in;
    int32_t steps;
};

static int add(const struct mc_call *call)
{
    static const char zeros[MC_NOTE_BYTES];
    struct work work = {call->ports[0]->data, 0};
    const int32_t *other = call->ports[1]->data;
    int32_t *out = call->ports[2]->data;
    if (!call->next != !call->note_out ||
        (call->next && memcmp(call->note_out, zeros, sizeof zeros) != 0))
        return call->host->fail(call, MC_ERR_FAILED, "the note is not blank");
    if (call->note_in)
        work = *(const struct work *)call->note_in;
    work.steps++;
    if (call->next && strcmp(call->next, "add") != 0)
        return call->host->fail(call, MC_ERR_FAILED, "%s is not of this plugin", call->next);
    if (call->next) {
        *(struct work *)call->note_out = work;
        out[0] = out[1] = -1000;
    } else if (call->ports[2]->length) {
        out[0] = work.in[0] + work.steps + (other ? other[0] : 0);
        out[1] = work.steps;
    }
    return 0;
}

static const struct mc_function function = {
    .size = sizeof function,
    .name = "add",
    .cpu = add,
    .ports =
        (const struct mc_port *const[]){
            PORT("in", INTEGERS), PORT("other", INTEGERS, .flags = MC_PORT_OPTIONAL),
            PORT("out", INTEGERS, .flags = MC_PORT_OUTPUT, .max_length = "in"), NULL},
};

const struct mc_plugin mc_plugin_entry = {
    .size = sizeof(struct mc_plugin),
    .abi = MC_PLUGIN_ABI,
    .name = "fusing",
    .functions = (const struct mc_function *const[]){&function, NULL},
};
