/* The files in a tar archive (ustar, GNU or pax), which is in memory or in a file. */
#ifndef MC_FORMATS_TAR_H
#define MC_FORMATS_TAR_H

#include "tools/formats/input/scan.h"

enum { MC_TAR_BLOCK = 512 };

struct mc_tar {
    const char *bytes; /* or NULL, and then: */
    int fd;
    uint64_t at, end;  /* offsets of the next header, and of the archive's end */
    const char *fault; /* "damaged" or "cut off", once that has been seen */
};

struct mc_tar_member {
    char name[512];
    uint64_t at, size_bytes;
};

bool mc_tar_matches(struct mc_span start);

/* The next regular file. False at the end, or with a fault. */
bool mc_tar_next(struct mc_tar *tar, struct mc_tar_member *member);

/* The header of the regular file FOLDER/NAME. Each has under 100 bytes. */
void mc_tar_format_header(char block[MC_TAR_BLOCK], const char *folder, const char *name,
                          uint64_t size_bytes);

#endif
