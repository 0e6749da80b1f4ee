#include "tools/formats/input/load.h"

#include <iconv.h>

/* Without a mark, the zero bytes tell: digits, separators and line ends are all ASCII. */
static const char *guess_utf16(struct mc_span bytes)
{
    size_t units = mc_min(mc_span_size(bytes), 512) / 2, little = 0, big = 0;
    for (size_t i = 0; i < units; i++) {
        little += bytes.at[2 * i] && !bytes.at[2 * i + 1];
        big += !bytes.at[2 * i] && bytes.at[2 * i + 1];
    }
    if (mc_max(little, big) * 4 <= units || mc_min(little, big) * 8 > mc_max(little, big))
        return NULL;
    return little > big ? "UTF-16LE" : "UTF-16BE";
}

static const char *wide_encoding(struct mc_span bytes)
{
    if (mc_span_has_at(bytes, 0, "\xff\xfe\0\0", 4))
        return "UTF-32LE";
    if (mc_span_has_at(bytes, 0, "\0\0\xfe\xff", 4))
        return "UTF-32BE";
    if (mc_span_has_at(bytes, 0, "\xff\xfe", 2))
        return "UTF-16LE";
    return mc_span_has_at(bytes, 0, "\xfe\xff", 2) ? "UTF-16BE" : guess_utf16(bytes);
}

static int narrow(struct mc_job *job, const char *encoding, struct mc_error *err)
{
    size_t left = mc_span_size(job->text), room = left / 2 * 3;
    char *from = (char *)job->text.at, *buffer = mc_job_alloc(job, room, 1, err), *to = buffer;
    if (!buffer)
        return MC_ERR_NO_MEMORY;
    iconv_t converter = iconv_open("UTF-8", encoding);
    if (converter == (iconv_t)-1)
        return mc_fail_errno(err, "%s: cannot convert it from %s", job->name, encoding);
    int cause = iconv(converter, &from, &left, &to, &room) == (size_t)-1 ? errno : 0;
    iconv_close(converter);
    mc_job_set_text(job, buffer, (size_t)(to - buffer));
    if (cause)
        return mc_job_fail(job, job->text.end, err, "the %s text is %s", encoding,
                           cause == EINVAL ? "cut off" : "damaged");
    return 0;
}

int mc_load_decode(struct mc_job *job, struct mc_error *err)
{
    struct mc_span *text = &job->text;
    if (mc_span_has_at(*text, 0, "PK\3\4", 4))
        return mc_job_fail_line(job, 0, err,
                                "this is a zip archive or a workbook; unzip it, or save it as CSV");
    const char *encoding = wide_encoding(*text);
    int rc = encoding ? narrow(job, encoding, err) : 0;
    if (rc)
        return rc;
    while (mc_span_has_at(*text, 0, "\xef\xbb\xbf", 3))
        text->at += 3;
    if (text->at < text->end && text->end[-1] == '\x1a') /* as DOS ends a file */
        text->end--;
    const char *zero = memchr(text->at, '\0', mc_min(mc_span_size(*text), 4096));
    return zero ? mc_job_fail(job, zero, err, "this is not text: it holds a NUL byte") : 0;
}
