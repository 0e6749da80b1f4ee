#include "tests/config/files.h"

#include <sys/mman.h>

const char *test_text_file(const char *text)
{
    static char path[32];
    if (!*path)
        snprintf(path, sizeof path, "/proc/self/fd/%d", memfd_create("text", MFD_CLOEXEC));
    test_write_file(path, text, strlen(text));
    return path;
}

char *test_source_text(const char *relative)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, SOURCE_DIR "/%s", relative);
    char *text = test_read_file(path, NULL);
    require(text);
    return text;
}
