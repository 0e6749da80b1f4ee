/* manycore-executor: the process that holds the device and runs the plugins for manycored. */
#include "daemon/executor/run/task.h"
#include "shm/base/flags.h"
#include "shm/base/value.h"

#include <stdlib.h>
#include <sys/stat.h>

static int print(json_t *json, int status)
{
    if (json_dumpf(json, stdout, JSON_COMPACT) < 0 || puts("") < 0 || fflush(stdout) != 0)
        status = EXIT_FAILURE;
    json_decref(json);
    return status;
}

static void abandon_probe(const struct mc_error *cause)
{
    _exit(print(mc_json_from_error(cause), EXIT_FAILURE));
}

static int probe(const struct mc_device_options *options)
{
    static struct mc_device *device;
    struct mc_error err;
    if (mc_device_open(options, &device, &err) < 0)
        return print(mc_json_from_error(&err), EXIT_FAILURE);
    json_t *facts = mc_device_facts(device);
    json_object_set_new(facts, "multiprocessors", json_integer(device->multiprocessors));
    if (device->backend->asynchronous)
        device->backend->describe(device, facts);
    return print(facts, EXIT_SUCCESS);
}

static int run_by_hand(int argc, char **argv)
{
    const char *probes = NULL, *backend_text = "auto", *device = "0";
    const struct mc_flag flags[] = {
        {"probe", NULL, "print what is known of the device, as JSON", .value = &probes},
        {"backend", MC_BACKEND_CHOICES, "the kind of device", .value = &backend_text},
        {"device", "N", "CUDA's number for the GPU", .value = &device},
        {0}};
    const struct mc_program program = {
        "manycore-executor", "manycored starts this program to run tasks.", .flags = flags};
    int status = mc_program_read(&program, argc, argv);
    if (status >= 0)
        return status;
    struct mc_error err;
    uint32_t backend;
    int64_t number;
    if (mc_value_choice("--backend", backend_text, MC_BACKEND_CHOICES, &backend, &err) ||
        mc_value_integer("--device", device, 0, 1023, &number, &err))
        return mc_program_refuse(&program, err.message);
    if (!probes)
        return mc_program_refuse(&program, "by hand, this program only answers --probe");
    return probe(&(struct mc_device_options){
        .backend = backend, .number = number, .slots = 1, .abandon = abandon_probe});
}

static bool has_channel(void)
{
    struct stat file;
    return fstat(MC_EXECUTOR_SOCKET, &file) == 0 && S_ISSOCK(file.st_mode);
}

int main(int argc, char **argv)
{
    if (argc > 1 || !has_channel())
        return run_by_hand(argc, argv);
    mc_serve(NULL);
    return EXIT_SUCCESS;
}
