#include "tools/cli/remote/curl.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>

/* A library is loaded once in a process. */
static struct cli_curl calls;
static bool loaded;

static void load(void)
{
    void *library = dlopen("libcurl-gnutls.so.4", RTLD_NOW);
    if (!library && !(library = dlopen("libcurl.so.4", RTLD_NOW)))
        return;
    loaded = true;
#define LOOK_UP(name) loaded &= (calls.name = dlsym(library, "curl_" #name)) != NULL;
    CLI_CURL_CALLS(LOOK_UP)
    loaded = loaded && calls.global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
}

int cli_curl_load(const struct cli_curl **curl_out, struct mc_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    *curl_out = &calls;
    return loaded ? 0
                  : mc_fail(err, MC_ERR_UNSUPPORTED,
                            "--host needs libcurl; install it (on Debian, libcurl3-gnutls)");
}
