/* For LD_PRELOAD: in the program FAIL_IN, allocation number FAIL_AT fails. If that program gets so
 * far, it says so; if it crashes, it says that too. */
#include <dlfcn.h>
#include <errno.h>
#include <pwd.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);

static _Atomic long countdown;
static _Thread_local bool is_spared __attribute__((tls_model("initial-exec")));

static void say(const char *text)
{
    if (write(STDERR_FILENO, text, strlen(text)) < 0) /* NOLINT(bugprone-signal-handler) */
        _exit(EXIT_FAILURE);
}

static void on_crash(int number)
{
    say("[crashed]\n");
    _exit(128 + number);
}

__attribute__((constructor)) static void arm(void)
{
    const char *program = getenv("FAIL_IN"), *at = getenv("FAIL_AT");
    signal(SIGSEGV, on_crash);
    signal(SIGABRT, on_crash);
    if (program && at && strcmp(program, program_invocation_short_name) == 0)
        countdown = strtol(at, NULL, 10);
}

static bool fails(void)
{
    if (is_spared || countdown <= 0 || --countdown != 0)
        return false;
    say("[failed]\n");
    errno = ENOMEM;
    return true;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved names */
/* Two things that are not ours crash on a failure, and are spared: the CUDA runtime, as a library
 * registers its kernels, and glibc's name service. */
EXPORT void *dlopen(const char *path, int flags)
{
    bool was_spared = is_spared;
    is_spared = true;
    void *(*real)(const char *, int) = (void *(*)(const char *, int))dlsym(RTLD_NEXT, "dlopen");
    void *library = real(path, flags);
    is_spared = was_spared;
    return library;
}

EXPORT int getpwuid_r(uid_t user, struct passwd *entry, char *strings, size_t size,
                      struct passwd **found)
{
    is_spared = true;
    __typeof__(getpwuid_r) *real = (__typeof__(real))dlsym(RTLD_NEXT, "getpwuid_r");
    int rc = real(user, entry, strings, size, found);
    is_spared = false;
    return rc;
}

EXPORT void *malloc(size_t size)
{
    return fails() ? NULL : __libc_malloc(size);
}

EXPORT void *calloc(size_t count, size_t size)
{
    return fails() ? NULL : __libc_calloc(count, size);
}

EXPORT void *realloc(void *memory, size_t size)
{
    return fails() ? NULL : __libc_realloc(memory, size);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
