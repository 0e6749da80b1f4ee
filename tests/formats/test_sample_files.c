#include "tests/formats/support.h"
#include "tools/formats/samples.h"

#include <math.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#define FORMAT(name) (&(struct mc_sample_options){.format = (name)})
#define TEXT(literal) literal, sizeof(literal) - 1

static void append_number(struct bytes *bytes, uint32_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        append(bytes, &(unsigned char){value >> 8 * i}, 1);
}

/* With a chunk of odd size before the samples, and as many bytes of them promised as `promise`. */
static struct bytes make_wav(uint32_t tag, uint32_t channels, uint32_t bits, uint32_t promise,
                             const void *data, size_t size)
{
    struct bytes wav = {0};
    append(&wav, TEXT("RIFF\0\0\0\0WAVELIST\3\0\0\0abc\0fmt \20\0\0\0"));
    append_number(&wav, tag | channels << 16, 4);
    append_number(&wav, 8000, 4);
    append_number(&wav, 8000 * channels * bits / 8, 4);
    append_number(&wav, channels * bits / 8 | bits << 16, 4);
    append_text(&wav, "data");
    append_number(&wav, promise, 4);
    append(&wav, data, size);
    return wav;
}

static struct bytes make_npy(const char *descr, const char *order, const char *shape,
                             const void *data, size_t size)
{
    struct bytes npy = {0};
    char dictionary[128];
    snprintf(dictionary, sizeof dictionary, "{'descr': %s, 'fortran_order': %s, 'shape': %s, }",
             descr, order, shape);
    append(&npy, TEXT("\x93NUMPY\1\0\166\0"));
    append_text(&npy, "%-117s\n", dictionary);
    append(&npy, data, size);
    return npy;
}

static struct bytes make_raw(const void *data, size_t size)
{
    struct bytes raw = {0};
    append(&raw, data, size);
    return raw;
}

/* The bytes as a file, or in a pipe. Gives the path. */
static const char *offer(const char *name, struct bytes bytes, bool piped)
{
    int ends[2];
    write_file(name, bytes.data, bytes.size);
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], bytes.data, bytes.size), bytes.size);
    assert_int_equal(dup2(ends[0], STDIN_FILENO), STDIN_FILENO);
    close(ends[0]);
    close(ends[1]);
    return piped ? "-" : name;
}

/* From a file and from a pipe, an element at a time. It frees the bytes. */
static void assert_samples(struct bytes bytes, const char *format, enum mc_type type,
                           uint64_t width, const void *expected, size_t size)
{
    for (int piped = 0; piped < 2; piped++) {
        struct mc_sample_reader *reader = NULL;
        struct mc_error err;
        if (mc_sample_reader_open(offer("s", bytes, piped), FORMAT(format), &reader, &err))
            fail_msg("%s", err.message);
        const struct mc_samples_info *info = mc_sample_reader_info(reader);
        assert_int_equal(info->type, type);
        assert_int_equal(info->width, width);
        assert_true(piped || info->count * mc_type_size(type) == size);
        char found[64];
        size_t used = 0;
        for (uint64_t count = 1; count; used += count * mc_type_size(type))
            assert_int_equal(mc_sample_reader_read(reader, found + used, 1, &count, NULL), 0);
        assert_int_equal(used, size);
        assert_memory_equal(found, expected, size);
        mc_sample_reader_close(reader);
    }
    free(bytes.data);
}

static void assert_refused(struct bytes bytes, const char *format, const char *message)
{
    for (int piped = 0; piped < 2; piped++) {
        struct mc_sample_reader *reader = NULL;
        struct mc_error err;
        void *data;
        int rc = mc_sample_reader_open(offer("s", bytes, piped), FORMAT(format), &reader, &err);
        if (!rc)
            rc = mc_sample_reader_read_all(reader, &data, &(uint64_t){0}, &err);
        mc_sample_reader_close(reader);
        assert_int_equal(rc, MC_ERR_INVALID);
        assert_contains(err.message, message);
    }
    free(bytes.data);
}

static void write_samples(const char *path, enum mc_type type, uint64_t width, const char *data,
                          size_t size)
{
    struct mc_sample_writer *writer = NULL;
    assert_int_equal(mc_sample_writer_open(path, type, &writer, NULL), 0);
    for (size_t used = 0; used < size; used += mc_type_size(type))
        assert_int_equal(mc_sample_writer_write(writer, data + used, 1, NULL), 0);
    assert_int_equal(mc_sample_writer_commit(writer, (struct mc_dims){2, {0, width}}, NULL, NULL),
                     0);
}

static void assert_file_is(const char *path, struct bytes expected)
{
    struct bytes found = read_file(path);
    assert_int_equal(found.size, expected.size);
    assert_memory_equal(found.data, expected.data, found.size);
    free(found.data);
    free(expected.data);
}

static void ignore(int number)
{
    (void)number;
}

static void every_wav_encoding_is_delivered_as_documented(void **state)
{
    (void)state;
    static const float floats[] = {-1, 0.5F}, extremes[] = {-1, 0x1.fffffep-1F};
    assert_samples(make_wav(1, 1, 8, 3, TEXT("\0\x80\xff")), NULL, MC_I8, 0, TEXT("\x80\0\x7f"));
    assert_samples(make_wav(1, 2, 16, 4, TEXT("abcd")), "wav", MC_I16, 2, TEXT("abcd"));
    assert_samples(make_wav(1, 2, 16, 4, TEXT("abcd")), "ci16", MC_CI16, 0, TEXT("abcd"));
    assert_samples(make_wav(1, 1, 24, 6, TEXT("\0\0\x80\0\0\x40")), NULL, MC_F32, 0, floats, 8);
    assert_samples(make_wav(1, 2, 24, 6, TEXT("\0\0\x80\0\0\x40")), "cf32", MC_CF32, 0, floats, 8);
    assert_samples(make_wav(1, 1, 32, 8, TEXT("\0\0\0\x80\xff\xff\xff\x7f")), NULL, MC_F32, 0,
                   extremes, 8);
    assert_samples(make_wav(3, 1, 32, 8, floats, 8), "f32", MC_F32, 0, floats, 8);
}

static void rifx_rf64_and_extensible_headers_are_read(void **state)
{
    (void)state;
    assert_samples(
        make_raw(TEXT("RIFX\0\0\0\46WAVEfmt \0\0\0\20\0\1\0\1\0\0\37\100\0\0\76\200\0\2\0\20"
                      "data\0\0\0\2ab")),
        NULL, MC_I16, 0, TEXT("ba"));
    assert_samples(
        make_raw(TEXT("RF64\377\377\377\377WAVEds64\20\0\0\0\0\0\0\0\0\0\0\0\2\0\0\0\0\0\0\0"
                      "fmt \50\0\0\0\376\377\1\0\100\37\0\0\200\76\0\0\2\0\20\0"
                      "\26\0\20\0\4\0\0\0\1\0\0\0\0\0\20\0\200\0\0\252\0\70\233q"
                      "data\377\377\377\377ab")),
        NULL, MC_I16, 0, TEXT("ab"));
}

static void a_wav_of_unknown_length_is_read_to_its_end(void **state)
{
    (void)state;
    static const uint32_t placeholders[] = {0, 0x7ffff000, 0x80000000, UINT32_MAX};
    for (size_t i = 0; i < MC_COUNT(placeholders); i++)
        assert_samples(make_wav(1, 1, 16, placeholders[i], TEXT("abcd")), NULL, MC_I16, 0,
                       TEXT("abcd"));
}

static void what_recorders_put_after_the_samples_is_left_out(void **state)
{
    (void)state;
    static const float floats[] = {-1, 0.5F, 0};
    /* SoX pads odd lengths, and rounds its placeholder down to whole frames. */
    assert_samples(make_wav(1, 1, 8, 0x7ffff000, TEXT("\0\0\x80\0")), NULL, MC_I8, 0,
                   TEXT("\x80\x80\0"));
    assert_samples(make_wav(1, 1, 8, 0x7ffff000, TEXT("\0\x81")), NULL, MC_I8, 0, TEXT("\x80\1"));
    assert_samples(make_wav(1, 3, 8, 0x7fffefff, TEXT("\0\0\0\0")), NULL, MC_I8, 3,
                   TEXT("\x80\x80\x80"));
    assert_samples(make_wav(1, 1, 24, 0x7fffefff, TEXT("\0\0\x80\0")), NULL, MC_F32, 0, floats, 4);
    assert_samples(make_wav(1, 1, 24, 0x7fffefff, TEXT("\0\0\x40\0\0\0")), NULL, MC_F32, 0,
                   floats + 1, 8);
    assert_refused(make_wav(1, 1, 24, 0x7fffefff, TEXT("\0\0\x80\1")), NULL, "cut off");
    /* FFmpeg does not pad, arecord counts the pad, and GStreamer appends its tags. */
    assert_samples(make_wav(1, 1, 8, UINT32_MAX, TEXT("\x81\0")), NULL, MC_I8, 0, TEXT("\1\x80"));
    assert_samples(make_wav(1, 1, 24, 4, TEXT("\0\0\x80")), NULL, MC_F32, 0, floats, 4);
    assert_samples(
        make_wav(1, 1, 16, 0x7fff0000, TEXT("LISTabcdcue \4\0\0\0\0\0\0\0LIST\4\0\0\0INFO")), NULL,
        MC_I16, 0, TEXT("LISTabcd"));
}

static void only_tags_may_follow_the_samples_that_a_header_counts(void **state)
{
    (void)state;
    static const char id3v1[2 + 128] = "abTAGtitle";
    assert_samples(make_wav(1, 1, 16, 2, TEXT("abLIST\1\0\0\0x\0id3 \1\0\0\0x")), NULL, MC_I16, 0,
                   TEXT("ab"));
    assert_samples(make_wav(1, 1, 8, 1, TEXT("\x81\0cue \0\0\0\0")), NULL, MC_I8, 0, TEXT("\1"));
    assert_samples(make_wav(1, 1, 8, 1, TEXT("\x81\0")), NULL, MC_I8, 0, TEXT("\1"));
    assert_samples(make_wav(1, 1, 16, 2, TEXT("abID3\3\0\0\0\0\0\2xy")), NULL, MC_I16, 0,
                   TEXT("ab"));
    assert_samples(make_wav(1, 1, 16, 2, id3v1, sizeof id3v1), NULL, MC_I16, 0, TEXT("ab"));
    assert_refused(make_wav(1, 1, 16, 2, TEXT("ab\0\0")), NULL, "more follows the 1 samples");
    assert_refused(make_wav(1, 1, 8, 2, TEXT("abcdefghijklmn")), NULL, "sox --ignore-length");
    assert_refused(make_wav(1, 1, 16, 2, TEXT("abLIST\0\0\0\0RIFF\4\0\0\0WAVE")), NULL,
                   "more follows");
    assert_refused(make_npy("'<i2'", "False", "(1,)", TEXT("ab\x93NUMPY")), NULL, "one array");
    assert_refused(make_npy("'|u1'", "False", "(0,)", TEXT("a")), NULL, "more follows");
}

static void a_format_may_not_belie_the_ending(void **state)
{
    (void)state;
    struct mc_sample_reader *reader = NULL;
    struct mc_error err;
    write_file("x.i16", TEXT("\1\0\2\0"));
    assert_int_equal(mc_sample_reader_open("x.i16", FORMAT("f32"), &reader, &err), MC_ERR_INVALID);
    assert_contains(err.message, "its name says i16, but format = f32; drop format");
    for (const char **format = (const char *[]){"i16", "ci16", "u8", NULL}; *format; format++) {
        assert_int_equal(mc_sample_reader_open("x.i16", FORMAT(*format), &reader, NULL), 0);
        assert_int_equal(mc_sample_reader_info(reader)->type, mc_type_from_name(*format));
        mc_sample_reader_close(reader);
    }
}

static void a_double_that_would_become_infinite_is_refused(void **state)
{
    (void)state;
    static const double wide[] = {0x1.fffffep127, INFINITY, 0, -1e39};
    struct mc_sample_reader *reader = NULL;
    struct mc_error err;
    float pair[2];
    write_file("x.cf64", wide, sizeof wide);
    assert_int_equal(mc_sample_reader_open("x.cf64", FORMAT(NULL), &reader, NULL), 0);
    mc_sample_reader_convert(reader, MC_CF32);
    assert_int_equal(mc_sample_reader_read(reader, pair, 1, &(uint64_t){0}, NULL), 0);
    assert_true(pair[0] == wide[0] && pair[1] == wide[1]);
    assert_int_equal(mc_sample_reader_read(reader, pair, 1, &(uint64_t){0}, &err), MC_ERR_INVALID);
    assert_contains(err.message, "sample 1 has -1e+39, too large for the cf32");
    mc_sample_reader_close(reader);
}

static void other_formats_are_not_taken_for_raw(void **state)
{
    (void)state;
    assert_refused(make_raw(TEXT("fLaC\0\0\0\x22")), "f32", "its format is FLAC");
    assert_refused(make_raw(TEXT("PK\3\4\24\0\0\0")), "ci16", ".npz");
    assert_refused(make_raw(TEXT("\x1f\x8b\x08\0")), "f32", "gzip -dc");
    assert_refused(make_raw(TEXT("0.25\n0.5\n0.25\r\n\n")), "f32", "it is text");
    assert_refused(make_raw(TEXT("re,im\n1,2\n")), "i16", "it is text");
    assert_samples(make_raw(TEXT("\x1f\x8b\0\0")), "i16", MC_I16, 0, TEXT("\x1f\x8b\0\0"));
    assert_samples(make_raw(TEXT("\x89PNG")), "u8", MC_U8, 0, TEXT("\x89PNG"));
    struct mc_sample_reader *reader = NULL;
    write_file("s.Mat", TEXT("\0\0\0\0"));
    assert_int_equal(mc_sample_reader_open("s.Mat", FORMAT("f32"), &reader, NULL), MC_ERR_INVALID);
    write_file("steady.i16", TEXT("1\n1\n1\n"));
    assert_int_equal(mc_sample_reader_open("steady.i16", FORMAT(NULL), &reader, NULL), 0);
    mc_sample_reader_close(reader);
}

static void a_file_that_is_rewritten_under_the_reader_is_refused(void **state)
{
    (void)state;
    static char samples[4000];
    write_file("moving.f32", samples, sizeof samples);
    assert_int_equal(utimes("moving.f32", (struct timeval[2]){0}), 0);
    struct mc_sample_reader *reader = NULL;
    struct mc_error err;
    uint64_t count;
    assert_int_equal(mc_sample_reader_open("moving.f32", FORMAT(NULL), &reader, NULL), 0);
    assert_int_equal(mc_sample_reader_read(reader, samples, 500, &count, NULL), 0);
    write_file("moving.f32", memset(samples, 1, sizeof samples), sizeof samples);
    assert_int_equal(mc_sample_reader_read(reader, samples, 500, &count, &err), MC_ERR_INVALID);
    assert_contains(err.message, "changed while it was read");
    mc_sample_reader_close(reader);
}

static void npy_arrays_come_in_this_machines_byte_order(void **state)
{
    (void)state;
    assert_samples(make_npy("'<i2'", "False", "(2,)", TEXT("abcd")), NULL, MC_I16, 0, TEXT("abcd"));
    assert_samples(make_npy("'>c8'", "True", "(1L,)", TEXT("abcdefgh")), NULL, MC_CF32, 0,
                   TEXT("dcbahgfe"));
    assert_samples(make_npy("'|u1'", "False", "(1, 2, 3)", TEXT("abcdef")), "npy", MC_U8, 3,
                   TEXT("abcdef"));
    assert_samples(make_npy("'|u1'", "True", "(2, 3)", TEXT("adbecf")), NULL, MC_U8, 3,
                   TEXT("abcdef"));
    assert_samples(make_npy("'<f4'", "False", "()", TEXT("abcd")), NULL, MC_F32, 0, TEXT("abcd"));
    assert_samples(make_npy("'<f4'", "False", "(0,)", TEXT("")), NULL, MC_F32, 0, TEXT(""));
}

static void raw_samples_take_their_type_from_the_format_or_the_name(void **state)
{
    (void)state;
    assert_samples(make_raw(TEXT("abcdefghijklmnop")), "ci16", MC_CI16, 0,
                   TEXT("abcdefghijklmnop"));
    assert_samples(make_raw(TEXT("")), "f32", MC_F32, 0, TEXT(""));
    static char samples[100000];
    samples[sizeof samples - 1] = 7;
    write_file("radio.CS16", samples, sizeof samples);
    struct mc_sample_reader *reader = NULL;
    void *data = NULL;
    uint64_t count = 0;
    assert_int_equal(mc_sample_reader_open("radio.CS16", FORMAT(NULL), &reader, NULL), 0);
    assert_int_equal(mc_sample_reader_read_all(reader, &data, &count, NULL), 0);
    assert_int_equal(count, sizeof samples / 4);
    assert_memory_equal(data, samples, sizeof samples);
    free(data);
    mc_sample_reader_close(reader);
}

static void broken_samples_get_their_cause(void **state)
{
    (void)state;
    assert_refused(make_wav(1, 1, 16, 8, TEXT("abcd")), NULL, "cut off: it ends after 2 of 4");
    assert_refused(make_wav(9, 1, 8, 1, TEXT("a")), NULL, "WAV encoding 9; convert it");
    assert_refused(make_wav(1, 0, 16, 2, TEXT("ab")), NULL, "0 channels");
    assert_refused(make_wav(1, 2, 16, 2, TEXT("ab")), NULL, "not a whole number of frames");
    assert_refused(make_wav(1, 1, 16, 2, TEXT("ab")), "f32", "holds i16 samples, but format = f32");
    assert_refused(make_raw(TEXT("RIFF\0\0\0\0WAVEfmt ")), NULL, "cut off in its header");
    assert_refused(make_npy("'<f4'", "False", "(99999999999,)", TEXT("abcd")), NULL, "cut off");
    assert_refused(make_npy("'<U3'", "False", "(1,)", TEXT("abcd")), NULL, "its dtype is '<U3';");
    assert_refused(make_npy("'|i1'", "True", "(2, 2)", TEXT("abc")), NULL, "after 3 of 4");
    assert_refused(make_npy("'|i1'", "True", "(2, 2)", TEXT("abcde")), NULL, "one array");
    assert_refused(make_npy("'|i1'", "False", "(9999999999, 9999999999)", TEXT("")), NULL,
                   "damaged");
    assert_refused(make_raw(TEXT("abcde")), "f32", "in the middle of a sample");
    assert_refused(make_raw(TEXT("abcd")), NULL, "set format to their type");
    assert_refused(make_raw(TEXT("abcd")), "wav", "does not start as such a file does");
    assert_refused(make_raw(TEXT("abcd")), "cf23", "format = cf23");
    assert_refused(make_raw(TEXT("\x1f\x8b\x08")), NULL, "pipe it in through gzip -dc");
}

static void a_read_goes_on_after_a_signal(void **state)
{
    (void)state;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], "abcdefghijklm", 13), 13);
    struct mc_sample_reader *reader = NULL;
    assert_int_equal(dup2(ends[0], STDIN_FILENO), STDIN_FILENO);
    assert_int_equal(mc_sample_reader_open("-", FORMAT("f32"), &reader, NULL), 0);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 5000}, {0, 5000}}, NULL);
    char data[16];
    uint64_t count;
    int rc = mc_sample_reader_read(reader, data, 4, &count, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    assert_int_equal(rc, MC_ERR_AGAIN);
    assert_int_equal(write(ends[1], "nop", 3), 3);
    assert_int_equal(mc_sample_reader_read(reader, data, 4, &count, NULL), 0);
    assert_int_equal(count, 4);
    assert_memory_equal(data, "abcdefghijklmnop", 16);
    mc_sample_reader_close(reader);
    close(ends[0]);
    close(ends[1]);
}

static bool is_over;

static bool tell_if_over(void)
{
    return is_over;
}

static void assert_reads(struct mc_sample_reader *reader, const char *expected)
{
    char data[64] = "";
    uint64_t count;
    assert_int_equal(mc_sample_reader_read(reader, data, 16, &count, NULL), 0);
    assert_int_equal(2 * count, strlen(expected));
    assert_memory_equal(data, expected, 2 * count);
}

static void a_live_read_gives_whole_samples_as_they_come(void **state)
{
    (void)state;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(dup2(ends[0], STDIN_FILENO), STDIN_FILENO);
    /* GStreamer's tags may follow, so only what could be their start is held back. */
    struct bytes wav = make_wav(1, 2, 16, 0x7fff0000, TEXT("abcdefghijk"));
    assert_int_equal(write(ends[1], wav.data, wav.size), wav.size);
    struct mc_sample_reader *reader = NULL;
    assert_int_equal(mc_sample_reader_open("-", FORMAT(NULL), &reader, NULL), 0);
    mc_sample_reader_go_live(reader, 2, 2000000, tell_if_over);
    assert_reads(reader, "abcdefgh");
    assert_int_equal(write(ends[1], TEXT("lmnoL")), 5);
    assert_reads(reader, "ijkl");
    assert_false(mc_sample_reader_has_ended(reader));
    assert_int_equal(write(ends[1], TEXT("pqrstu")), 6);
    is_over = true;
    assert_reads(reader, "mnoLpqrs");
    assert_true(mc_sample_reader_has_ended(reader));
    mc_sample_reader_close(reader);
    close(ends[0]);
    close(ends[1]);
    free(wav.data);
}

static void npy_is_written_as_numpy_writes_it(void **state)
{
    (void)state;
    write_samples("o.npy", MC_I16, 2, TEXT("abcdefgh"));
    assert_file_is("o.npy", make_npy("'<i2'", "False", "(2, 2)", TEXT("abcdefgh")));
    write_samples("o.npy", MC_CI8, 2, TEXT("abcdef"));
    assert_file_is("o.npy",
                   make_npy("[('re', '|i1'), ('im', '|i1')]", "False", "(3,)", TEXT("abcdef")));
    write_samples("o.raw", MC_I16, 2, TEXT("abcd"));
    assert_file_holds("o.raw", "abcd");
}

static void the_longest_shape_fits_in_the_header(void **state)
{
    (void)state;
    const struct mc_dims dims = {8, {0, 100, 100, 100, 100, 100, 100, 100000}};
    struct mc_sample_writer *writer;
    struct mc_sample_reader *reader;
    assert_int_equal(mc_sample_writer_open("o.npy", MC_CI16, &writer, NULL), 0);
    assert_int_equal(mc_sample_writer_commit(writer, dims, NULL, NULL), 0);
    assert_int_equal(mc_sample_reader_open("o.npy", FORMAT(NULL), &reader, NULL), 0);
    assert_memory_equal(mc_sample_reader_info(reader)->dims.sizes, dims.sizes, sizeof dims.sizes);
    mc_sample_reader_close(reader);
}

static void every_type_survives_npy_through_a_pipe(void **state)
{
    (void)state;
    static const char data[] = "abcdefghijklmnopqrstuvwxyz012345";
    for (enum mc_type type = MC_U8; type <= MC_CF64; type++) {
        int ends[2];
        char path[32], piped[256];
        assert_int_equal(pipe(ends), 0);
        snprintf(path, sizeof path, "/dev/fd/%d", ends[1]);
        assert_int_equal(symlink(path, "pipe.npy"), 0);
        write_samples("pipe.npy", type, 2, TEXT(data));
        unlink("pipe.npy");
        close(ends[1]);
        ssize_t size = read(ends[0], piped, sizeof piped);
        close(ends[0]);
        assert_int_equal(size, 128 + strlen(data));
        assert_samples(make_raw(piped, (size_t)size), NULL, type, 2, TEXT(data));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_wav_encoding_is_delivered_as_documented),
        cmocka_unit_test(rifx_rf64_and_extensible_headers_are_read),
        cmocka_unit_test(a_wav_of_unknown_length_is_read_to_its_end),
        cmocka_unit_test(what_recorders_put_after_the_samples_is_left_out),
        cmocka_unit_test(only_tags_may_follow_the_samples_that_a_header_counts),
        cmocka_unit_test(a_format_may_not_belie_the_ending),
        cmocka_unit_test(a_double_that_would_become_infinite_is_refused),
        cmocka_unit_test(other_formats_are_not_taken_for_raw),
        cmocka_unit_test(a_file_that_is_rewritten_under_the_reader_is_refused),
        cmocka_unit_test(npy_arrays_come_in_this_machines_byte_order),
        cmocka_unit_test(raw_samples_take_their_type_from_the_format_or_the_name),
        cmocka_unit_test(broken_samples_get_their_cause),
        cmocka_unit_test(a_read_goes_on_after_a_signal),
        cmocka_unit_test(a_live_read_gives_whole_samples_as_they_come),
        cmocka_unit_test(npy_is_written_as_numpy_writes_it),
        cmocka_unit_test(the_longest_shape_fits_in_the_header),
        cmocka_unit_test(every_type_survives_npy_through_a_pipe),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
