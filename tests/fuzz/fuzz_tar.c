/* A tar archive. Its checksums are put right, or no changed header would get past them. */
#include "tests/fuzz/graph_check.h"

enum { BLOCK = 512, CHECKSUM_AT = 148, MAGIC_AT = 257 };

static void seal(char *header)
{
    memset(header + CHECKSUM_AT, ' ', 8);
    unsigned sum = 0;
    for (size_t i = 0; i < BLOCK; i++)
        sum += (unsigned char)header[i];
    snprintf(header + CHECKSUM_AT, 8, "%06o", sum);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *archive = malloc(size + !size);
    REQUIRE(archive);
    memcpy(archive, data, size);
    for (size_t at = 0; at + BLOCK <= size; at += BLOCK)
        if (memcmp(archive + at + MAGIC_AT, "ustar", 5) == 0)
            seal(archive + at);
    fuzz_read_graph("g.tar", archive, size, (struct mc_graph_options){0});
    free(archive);
    return 0;
}
