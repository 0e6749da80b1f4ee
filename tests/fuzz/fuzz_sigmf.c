/* SigMF metadata, in an archive with a dataset whose bytes count up. */
#include "tests/fuzz/support.h"
#include "tools/formats/input/tar.h"
#include "tools/formats/samples.h"

enum { DATASET_BYTES = 240, METADATA_BYTES_MAX = 8 * MC_TAR_BLOCK };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char archive[4 * MC_TAR_BLOCK + METADATA_BYTES_MAX] = {0};
    if (size > METADATA_BYTES_MAX)
        return 0;
    mc_tar_format_header(archive, "r", "r.sigmf-data", DATASET_BYTES);
    for (size_t i = 0; i < DATASET_BYTES; i++)
        archive[MC_TAR_BLOCK + i] = (char)i;
    mc_tar_format_header(archive + 2 * MC_TAR_BLOCK, "r", "r.sigmf-meta", size);
    memcpy(archive + 3 * MC_TAR_BLOCK, data, size);

    struct mc_sample_reader *reader = NULL;
    struct mc_error err = {0};
    int rc = mc_sample_reader_open(fuzz_file((const uint8_t *)archive, sizeof archive),
                                   &(struct mc_sample_options){0}, &reader, &err);
    if (rc) {
        fuzz_check_error(rc, &err);
        return 0;
    }
    const struct mc_samples_info *info = mc_sample_reader_info(reader);
    int8_t *samples = NULL;
    uint64_t count = 0;
    REQUIRE(mc_sample_reader_read_all(reader, (void **)&samples, &count, NULL) == 0);
    REQUIRE(count == info->count && count <= DATASET_BYTES && info->rate >= 0);
    /* Whatever is cut out, what is left comes from the dataset, in its order. */
    for (uint64_t i = 1; info->type == MC_I8 && i < count; i++)
        REQUIRE((uint8_t)samples[i - 1] < (uint8_t)samples[i]);
    free(samples);
    mc_sample_reader_close(reader);
    return 0;
}
