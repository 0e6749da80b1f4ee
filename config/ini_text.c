#include "config/ini_text.h"

#include "shm/base/fail.h"

#include <iconv.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define FILE_MAX MC_MIB

static int read_all(FILE *file, const char *path, char *bytes, size_t *size_out,
                    struct mc_error *err)
{
    *size_out = fread(bytes, 1, FILE_MAX + 1, file);
    if (ferror(file))
        return mc_fail_errno(err, "cannot read %s", path);
    if (*size_out > FILE_MAX)
        return mc_fail(err, MC_ERR_TOO_LARGE, "%s: over 1 MiB, so not a file of settings", path);
    return 0;
}

int mc_ini_text_load(const char *path, char **bytes_out, size_t *size_out, struct mc_error *err)
{
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rbe");
    if (!file)
        return mc_fail_errno(err, "cannot open %s", path);
    char *bytes = malloc(FILE_MAX + 1);
    int rc = bytes ? read_all(file, path, bytes, size_out, err) : mc_fail_memory(err);
    if (file != stdin)
        fclose(file);
    if (rc)
        free(bytes);
    else
        *bytes_out = bytes;
    return rc;
}

/* Without a mark, the zero half of the first character, which is ASCII, tells the order. */
static const char *wide_encoding(const char *bytes, size_t size)
{
    if (size < 2)
        return NULL;
    if (memcmp(bytes, "\xff\xfe", 2) == 0 || (bytes[0] && !bytes[1]))
        return "UTF-16LE";
    if (memcmp(bytes, "\xfe\xff", 2) == 0 || (!bytes[0] && bytes[1]))
        return "UTF-16BE";
    return NULL;
}

/* `size` goes in as that of `bytes`, and comes back as that of `text`, which has twice the room. */
static bool narrow(const char *encoding, const char *bytes, char *text, size_t *size)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if (converter == (iconv_t)-1)
        return false;
    char *from = (char *)bytes, *to = text;
    size_t room = *size * 2;
    bool whole = iconv(converter, &from, size, &to, &room) != (size_t)-1;
    iconv_close(converter);
    *size = (size_t)(to - text);
    return whole;
}

int mc_ini_text_decode(const char *bytes, size_t size, char **text_out, struct mc_error *err)
{
    char *text = calloc(size + 1, 2);
    if (!text)
        return mc_fail_memory(err);
    const char *encoding = wide_encoding(bytes, size);
    if (!encoding)
        memcpy(text, bytes, size);
    if ((encoding && !narrow(encoding, bytes, text, &size)) || strlen(text) != size) {
        free(text);
        return mc_fail(err, MC_ERR_INVALID, "this is not text; save it as UTF-8");
    }
    *text_out = text;
    return 0;
}
