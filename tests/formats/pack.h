/* Makes compressed files and tar archives. */
#ifndef TESTS_FORMATS_PACK_H
#define TESTS_FORMATS_PACK_H

#include "tests/formats/support.h"

/* Each appends one stream. */
struct packer {
    const char *name;
    void (*pack)(struct bytes *out, const char *data, size_t size);
};

/* Those of this build, then one without a name. */
extern const struct packer packers[];

void tar_add(struct bytes *archive, const char *name, char type, const char *text);
void tar_finish(struct bytes *archive);

#endif
