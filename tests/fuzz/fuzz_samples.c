/* A byte that chooses the options, then a file of samples. A pipe must give what a file does. */
#include "tests/fuzz/support.h"
#include "tools/formats/samples.h"

#include <limits.h>
#include <unistd.h>

struct outcome {
    void *data; /* NULL after a failure */
    uint64_t size_bytes;
};

static struct outcome read_samples(const char *path, const struct mc_sample_options *options)
{
    struct mc_sample_reader *reader = NULL;
    struct mc_error err = {0};
    struct outcome outcome = {0};
    uint64_t count = 0;
    int rc = mc_sample_reader_open(path, options, &reader, &err);
    if (rc || (rc = mc_sample_reader_read_all(reader, &outcome.data, &count, &err))) {
        fuzz_check_error(rc, &err);
    } else {
        const struct mc_samples_info *info = mc_sample_reader_info(reader);
        REQUIRE(info->count == count || info->count == MC_SAMPLES_UNKNOWN);
        REQUIRE(mc_type_size(info->type) && (!info->width || count % info->width == 0));
        outcome.size_bytes = count * mc_type_size(info->type);
    }
    mc_sample_reader_close(reader);
    return outcome;
}

static struct outcome read_from_pipe(const uint8_t *data, size_t size,
                                     const struct mc_sample_options *options)
{
    int ends[2];
    REQUIRE(pipe(ends) == 0 && write(ends[1], data, size) == (ssize_t)size);
    REQUIRE(dup2(ends[0], STDIN_FILENO) == STDIN_FILENO);
    close(ends[0]);
    close(ends[1]);
    return read_samples("-", options);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const formats[8] = {NULL,   "text", "npy",     "cu8",
                                           "ci16", "cf32", "ru16_be", "u8"};
    if (size < 1 || size > PIPE_BUF)
        return 0;
    static const char *const skips[4] = {NULL, "3", "1ms", "5B"};
    struct mc_sample_options options = {.format = formats[data[0] & 7],
                                        .skip = skips[data[0] >> 3 & 3],
                                        .channels = data[0] & 32 ? "2" : NULL,
                                        .full_scale = data[0] & 64 ? "yes" : NULL};
    struct outcome file = read_samples(fuzz_file(data + 1, size - 1), &options);
    struct outcome piped = read_from_pipe(data + 1, size - 1, &options);
    REQUIRE(!file.data == !piped.data && file.size_bytes == piped.size_bytes);
    REQUIRE(!file.data || memcmp(file.data, piped.data, file.size_bytes) == 0);
    free(file.data);
    free(piped.data);
    return 0;
}
