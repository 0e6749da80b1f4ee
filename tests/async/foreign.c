/* A plugin that was not built on runtime.c has no body for this device. Its CPU bodies serve as
 * blocking ones, which wait for their stream and then work in the device's memory. */
#include "daemon/executor/loader/tables.h"
#include "daemon/executor/run/pass.h"
#include "tests/async/stream.h"

#include <dlfcn.h>

/* The linker's --wrap puts the second in the place of the first. */
__typeof__(mc_tables_read_function) read_function __asm__("__real_mc_tables_read_function");
__typeof__(mc_tables_read_function) adapt_function __asm__("__wrap_mc_tables_read_function");

static bool is_foreign(const struct mc_plugin *plugin)
{
    Dl_info found;
    void *library =
        dladdr(plugin->functions, &found) ? dlopen(found.dli_fname, RTLD_NOW | RTLD_NOLOAD) : NULL;
    if (!library)
        return true;
    bool foreign = !dlsym(library, "async_runtime");
    dlclose(library);
    return foreign;
}

static int run_cpu_body(const struct mc_call *call)
{
    struct async_stream *stream = call->stream;
    if (!stream->drain(stream))
        return call->host->fail(call, MC_ERR_DEVICE, "%s", async_fault());
    struct mc_pass *pass = mc_pass_of(call);
    pass->call.stream = NULL; /* by which a body that serves both back ends knows the CPU */
    return mc_pass_routine(pass, pass->step)->table.cpu(call);
}

int adapt_function(const struct mc_plugin *plugin, uint32_t index,
                   struct mc_declaration *declaration, struct mc_error *err)
{
    struct mc_function *function = &declaration->function;
    int rc = read_function(plugin, index, declaration, err);
    Dl_info found;
    /* A plugin in Python has its tables in no library, and its bodies serve any back end. */
    if (rc < 0 || !dladdr(plugin->functions, &found) || !is_foreign(plugin))
        return rc;
    function->flags = (function->flags | MC_FUNCTION_BLOCKING) & ~MC_FUNCTION_ENTRIES;
    function->cuda = function->cpu ? run_cpu_body : NULL;
    function->cuda_batch = NULL;
    function->blocks = NULL;
    function->scratch_bytes = function->cpu_scratch_bytes ?: function->scratch_bytes;
    return 0;
}
