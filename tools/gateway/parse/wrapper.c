#include "tools/gateway/parse/wrapper.h"

#include "shm/base/fail.h"
#include "shm/base/numbers.h"
#include "tools/formats/samples.h"

#include <ctype.h>
#include <jansson.h>
#include <string.h>
#include <zlib.h>

#define RAW_TYPE "application/vnd.manycore.raw"
#define SEND_BARE "send bare little-endian elements, or let 'manycore submit --host' read the file"
#define OR_VOUCH ". If these very bytes are the elements, say so with Content-Type: " RAW_TYPE
#define BLANKS " \t\r\n"
#define DIGITS "0123456789"
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define SMALL "abcdefghijklmnopqrstuvwxyz"
#define PRINTABLE DIGITS CAPITALS SMALL BLANKS "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"

enum { MARK_MIN_BYTES = 6, JSON_TOKEN_MAX = 8, JSON_LINE_MIN = 5, TEXT_MIN_LETTERS = 5 };
enum { STRIPPED_MIN_BYTES = 2048, STRIPPED_SEEN_BYTES = 1 << 16, INFLATED_MAX_BYTES = 1 << 26 };

static bool is_word(const char *header, const char *word)
{
    return strcspn(header, "; \t") == strlen(word) && strncasecmp(header, word, strlen(word)) == 0;
}

int gw_wrapper_check_headers(const char *type, const char *encoding, bool *vouched_out,
                             struct mc_error *err)
{
    *vouched_out = type && is_word(type, RAW_TYPE);
    if (encoding && *encoding && strcasecmp(encoding, "identity") != 0)
        return mc_fail(err, MC_ERR_UNSUPPORTED, "Content-Encoding: %.100s; " SEND_BARE, encoding);
    /* curl and urllib call any body a form, unless they are told otherwise. */
    if (!type || !*type || *vouched_out || is_word(type, "application/octet-stream") ||
        is_word(type, "binary/octet-stream") || is_word(type, "application/x-www-form-urlencoded"))
        return 0;
    return mc_fail(err, MC_ERR_UNSUPPORTED,
                   "Content-Type: %.100s is not application/octet-stream; " SEND_BARE, type);
}

/* The mark is short, so the flags, the level and the system must make sense too (RFC 1952). */
static bool is_gzip(const uint8_t *at, size_t size_bytes)
{
    return size_bytes >= 18 && memcmp(at, "\x1f\x8b\x08", 3) == 0 && at[3] < 0x20 &&
           (at[8] == 0 || at[8] == 2 || at[8] == 4) && (at[9] <= 19 || at[9] == 255);
}

/* Likewise: the unused and the reserved bit are clear, and there is no dictionary (RFC 8878). */
static bool is_zstd(const uint8_t *at, size_t size_bytes)
{
    return size_bytes >= 9 && memcmp(at, "\x28\xb5\x2f\xfd", 4) == 0 && !(at[4] & 0x1b);
}

/* A long bytes object has no frame, and so no mark, but its length says where the pickle ends. */
static bool is_pickled_bytes(const uint8_t *at, size_t size_bytes)
{
    uint32_t length = size_bytes - (size_bytes > 9 && at[1] == 3 ? 10 : 9);
    return size_bytes > 9 && at[0] == 0x80 && at[2] == 'B' && memcmp(at + 3, &length, 4) == 0;
}

/* Its mark has two bytes, so it must inflate: up to a right checksum, or for a long way. */
static bool is_zlib(const uint8_t *at, size_t size_bytes)
{
    z_stream stream = {.next_in = (uint8_t *)at, .avail_in = mc_min(size_bytes, UINT32_MAX)};
    if (size_bytes < 8 || at[0] != 0x78 || inflateInit(&stream) != Z_OK)
        return false;
    int state = Z_OK;
    for (uint8_t sink[1 << 14]; state == Z_OK && stream.total_out < INFLATED_MAX_BYTES;) {
        stream.next_out = sink;
        stream.avail_out = sizeof sink;
        state = inflate(&stream, Z_NO_FLUSH);
    }
    inflateEnd(&stream);
    return state == Z_OK || state == Z_STREAM_END;
}

/* Every value of a byte occurs, but for the three that curl -d drops. */
static bool is_stripped(const uint8_t *at, size_t size_bytes)
{
    bool seen[256] = {0};
    size_t different = 0;
    for (size_t i = 0; i < mc_min(size_bytes, STRIPPED_SEEN_BYTES); i++) {
        if (!at[i] || at[i] == '\r' || at[i] == '\n')
            return false;
        different += !seen[at[i]];
        seen[at[i]] = true;
    }
    return size_bytes >= STRIPPED_MIN_BYTES && different == 256 - 3;
}

/* It parses as far as the head goes, and is more than brackets, which a flat signal could be. */
static bool is_json(const char *text, bool is_cut)
{
    char first = text[strspn(text, BLANKS)];
    if ((first != '[' && first != '{') || !strpbrk(text, "\"0123456789"))
        return false;
    json_error_t error;
    json_t *json = json_loads(text, JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL, &error);
    bool parsed = json != NULL;
    json_decref(json);
    if (!parsed)
        return is_cut && (size_t)error.position + JSON_TOKEN_MAX >= strlen(text);
    /* Or it is the first of a value on each line. */
    const char *rest = text + error.position, *next = rest + strspn(rest, BLANKS);
    return !*next || (*next == first && strchr("\r\n", *rest) && error.position >= JSON_LINE_MIN);
}

/* A flat signal can read as "1 1 1 1", so a few different letters are needed. */
static bool is_spelt_with(const char *text, const char *letters, size_t least_bytes)
{
    size_t length = strspn(text, letters), different = 0;
    for (const char *letter = letters; !text[length] && *letter; letter++)
        different += strchr(text, *letter) != NULL;
    return length >= least_bytes && different >= TEXT_MIN_LETTERS;
}

/* A line end in its place is less likely by chance than the other letters. */
static bool is_numbers(const char *text)
{
    bool ends_line = *text && text[strlen(text) - 1] == '\n';
    return is_spelt_with(text, DIGITS "+-.eE,;[]" BLANKS,
                         ends_line       ? 8
                         : *text == '\n' ? 9
                                         : 12) &&
           strpbrk(text, ",;" BLANKS);
}

/* How many of digits, capitals and small letters are among the bytes at first, first + step... */
static int count_classes(const char *text, size_t first, size_t step)
{
    unsigned classes = 0;
    for (size_t i = first, length = strlen(text); i < length; i += step)
        classes |= strchr(DIGITS, text[i])     ? 1
                   : strchr(CAPITALS, text[i]) ? 2
                   : strchr(SMALL, text[i])    ? 4
                                               : 0;
    return __builtin_popcount(classes);
}

/* A steady signal can be printable, but each byte of its samples stays in one range, and so does
 * not leap from digits to letters. A dark image can be any other text, so that needs a wider type.
 */
static const char *name_text(const char *text, bool is_cut, bool is_wide)
{
    for (const char *at = text; *at; at++)
        if (iscntrl((unsigned char)*at) && !strchr(BLANKS, *at))
            return NULL;
    if (is_json(text, is_cut))
        return "JSON";
    if (is_numbers(text) || is_numbers(strchrnul(text, '\n'))) /* below the columns' names */
        return "numbers as text";
    bool leaps = false;
    for (size_t i = 0; i < 4; i++)
        leaps |= count_classes(text, i, 4) > 1;
    if (leaps && is_spelt_with(text, DIGITS "abcdefABCDEF" BLANKS, 16))
        return "hex";
    if (leaps && count_classes(text, 0, 1) == 3 &&
        is_spelt_with(text, DIGITS CAPITALS SMALL "+/-_=\"\r\n", 24))
        return "base64";
    return is_wide && count_classes(text, 3, 4) > 1 && is_spelt_with(text, PRINTABLE, 64) ? "text"
                                                                                          : NULL;
}

/* The head as a string, without a byte order mark and narrowed from UTF-16. False if it has a 0. */
static bool decode_head(const char *at, size_t size_bytes, char text[GW_WRAPPER_HEAD_BYTES + 1])
{
    size_t end = mc_min(size_bytes, GW_WRAPPER_HEAD_BYTES), length = 0;
    bool big = end >= 2 && memcmp(at, "\xfe\xff", 2) == 0;
    size_t step = big || (end >= 2 && memcmp(at, "\xff\xfe", 2) == 0) ? 2 : 1;
    size_t i = step == 2 ? 2 : end >= 3 && memcmp(at, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    for (; i + step <= end && at[i + big] && (step == 1 || !at[i + !big]); i += step)
        text[length++] = at[i + big];
    text[length] = '\0';
    return i + step > end;
}

static const char *name_wrapper(const void *bytes, size_t size_bytes, bool is_wide)
{
    char text[GW_WRAPPER_HEAD_BYTES + 1];
    bool is_whole = decode_head(bytes, size_bytes, text);
    if (strncmp(text, "--", 2) == 0 && strcasestr(text, "\nContent-"))
        return "a multipart form";
    const char *name = is_gzip(bytes, size_bytes)   ? "gzip"
                       : is_zstd(bytes, size_bytes) ? "zstd"
                       : is_zlib(bytes, size_bytes) ? "zlib"
                       : is_pickled_bytes(bytes, size_bytes)
                           ? "pickle"
                           : mc_samples_find_mark(bytes, size_bytes, MARK_MIN_BYTES);
    return name || !is_whole ? name : name_text(text, size_bytes > GW_WRAPPER_HEAD_BYTES, is_wide);
}

int gw_wrapper_check_bytes(const void *bytes, uint64_t size_bytes, enum mc_type type,
                           struct mc_error *err)
{
    if (is_stripped(bytes, size_bytes))
        return mc_fail(err, MC_ERR_UNSUPPORTED,
                       "the body has every byte but NUL, CR and LF, which curl -d drops; use "
                       "--data-binary" OR_VOUCH);
    const char *name = name_wrapper(bytes, size_bytes, mc_type_size(type) > 1 && type != MC_CI8);
    return name ? mc_fail(err, MC_ERR_UNSUPPORTED, "the body's format is %s; " SEND_BARE OR_VOUCH,
                          name)
                : 0;
}
