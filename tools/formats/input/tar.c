/* Walks a tar archive, and picks the graph out of one. Nothing is written to disk. */
#include "tools/formats/input/tar.h"

#include "tools/formats/input/load.h"

#include <time.h>
#include <unistd.h>

enum { BLOCK = MC_TAR_BLOCK, EXTENSION_BYTES_MAX = 16384 };

struct header {
    char name[100], mode[8], owner[8], group[8], size[12], time[12], checksum[8], type, link[100];
    char magic[8], owner_name[32], group_name[32], major[8], minor[8], prefix[155], padding[12];
};
_Static_assert(sizeof(struct header) == BLOCK, "a header is one block");

/* Octal, or base 256 after a first byte of 0x80. */
static uint64_t parse_number(const char *field, size_t size)
{
    uint64_t value = 0;
    if ((unsigned char)field[0] == 0x80) {
        for (size_t i = 1; i < size; i++)
            value = value >> 56 ? UINT64_MAX : value << 8 | (unsigned char)field[i];
        return value;
    }
    for (size_t i = 0; i < size && field[i]; i++)
        if (field[i] != ' ')
            value = value * 8 + (field[i] & 7);
    return value;
}

static unsigned checksum(const struct header *header)
{
    unsigned sum = sizeof header->checksum * ' ';
    for (size_t i = 0; i < BLOCK; i++)
        if (i < offsetof(struct header, checksum) || i >= offsetof(struct header, type))
            sum += ((const unsigned char *)header)[i];
    return sum;
}

void mc_tar_format_header(char block[MC_TAR_BLOCK], const char *folder, const char *name,
                          uint64_t size_bytes)
{
    struct header header = {.mode = "0000644", .owner = "0000000", .group = "0000000", .type = '0'};
    memcpy(header.magic, "ustar\00000", sizeof header.magic);
    mc_text_copy(header.prefix, sizeof header.prefix, folder);
    mc_text_copy(header.name, sizeof header.name, name);
    snprintf(header.time, sizeof header.time, "%011o", (unsigned)time(NULL));
    if (size_bytes >> 33) {
        header.size[0] = (char)0x80;
        memcpy(header.size + 4, &(uint64_t){htobe64(size_bytes)}, sizeof size_bytes);
    } else {
        snprintf(header.size, sizeof header.size, "%011jo", (uintmax_t)size_bytes);
    }
    snprintf(header.checksum, sizeof header.checksum, "%06o", checksum(&header) & 0777777);
    memcpy(block, &header, BLOCK);
}

bool mc_tar_matches(struct mc_span start)
{
    /* Text can hold the word there, but no NUL, which ends the fields before it. */
    return mc_span_has_at(start, offsetof(struct header, magic), "ustar", 5) &&
           memchr(start.at, '\0', offsetof(struct header, magic));
}

static bool fetch(const struct mc_tar *tar, uint64_t at, void *to, size_t size)
{
    if (size > tar->end - at)
        return false;
    return tar->bytes ? memcpy(to, tar->bytes + at, size) != NULL
                      : pread(tar->fd, to, size, (off_t)at) == (ssize_t)size;
}

static void set_name(struct mc_tar_member *member, struct mc_span name)
{
    int length = (int)mc_min(mc_span_size(name), sizeof member->name);
    snprintf(member->name, sizeof member->name, "%.*s", length, name.at);
}

/* What holds for the next member: GNU's long name, or pax's records of "LENGTH KEY=VALUE\n". */
static void read_extension(const struct mc_tar *tar, char type, struct mc_tar_member *member,
                           int64_t *size_out)
{
    char text[EXTENSION_BYTES_MAX];
    size_t size = mc_min(member->size_bytes, sizeof text);
    struct mc_span records = {text, text + (fetch(tar, member->at, text, size) ? size : 0)};
    if (type == 'L')
        set_name(member, records);
    while (type == 'x' && !mc_span_is_empty(records)) {
        struct mc_span line = mc_take_line(&records);
        mc_take_word(&line);
        if (mc_span_starts(line, " path="))
            set_name(member, (struct mc_span){line.at + 6, line.end});
        else if (mc_span_starts(line, " size="))
            mc_parse_integer((struct mc_span){line.at + 6, line.end}, size_out);
    }
}

/* A `size` above 0 prevails over the header's. */
static bool take_header(struct mc_tar *tar, struct header *header, int64_t size,
                        struct mc_tar_member *member)
{
    static const struct header end_mark;
    bool is_whole = fetch(tar, tar->at, header, BLOCK);
    if (is_whole && memcmp(header, &end_mark, BLOCK) == 0)
        return false;
    if (is_whole && checksum(header) != parse_number(header->checksum, sizeof header->checksum))
        tar->fault = "damaged";
    else if (!is_whole ||
             (member->size_bytes =
                  size > 0 ? (uint64_t)size : parse_number(header->size, sizeof header->size)) >
                 (tar->end - tar->at - BLOCK) / BLOCK * BLOCK)
        tar->fault = "cut off";
    if (tar->fault)
        return false;
    member->at = tar->at + BLOCK;
    tar->at = member->at + mc_round_up(member->size_bytes, BLOCK);
    return true;
}

bool mc_tar_next(struct mc_tar *tar, struct mc_tar_member *member)
{
    struct header header;
    *member = (struct mc_tar_member){0};
    for (int64_t size = 0; take_header(tar, &header, size, member);) {
        if (header.type == 'L' || header.type == 'x') {
            read_extension(tar, header.type, member, &size);
        } else if (header.type == '0' || header.type == '\0') {
            bool prefixed = memcmp(header.magic, "ustar", 6) == 0 && header.prefix[0];
            if (!member->name[0])
                snprintf(member->name, sizeof member->name, "%.*s%s%.100s", prefixed ? 155 : 0,
                         header.prefix, prefixed ? "/" : "", header.name);
            mc_text_make_printable(member->name);
            return true;
        } else {
            member->name[0] = '\0';
            size = 0;
        }
    }
    return false;
}

/* How sure we are that a member is the graph. */
enum rank { HIDDEN, DOCUMENT, ANY_FILE, MATRIX, NAMED_FOR_FOLDER };

/* SuiteSparse has NAME/NAME.mtx beside right-hand sides, and KONECT has NAME/out.NAME. */
static enum rank rank_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    struct mc_span name = mc_span_of(slash ? slash + 1 : path), ending = mc_span_ending(name);
    if (*name.at == '.')
        return HIDDEN;
    if (mc_span_starts(name, "readme|licen"))
        return DOCUMENT;
    if (!mc_span_is(ending, "mtx"))
        return mc_span_starts(name, "out.") ? MATRIX : ANY_FILE;
    struct mc_span folder = {slash, slash}, stem = {name.at, ending.at - 1};
    while (slash && folder.at > path && folder.at[-1] != '/')
        folder.at--;
    return slash && mc_span_equals(folder, stem) ? NAMED_FOR_FOLDER : MATRIX;
}

static int find_graph(struct mc_job *job, struct mc_tar_member *best)
{
    struct mc_tar tar = {job->text.at, .end = mc_span_size(job->text)};
    struct mc_tar_member member, rival = {0}; /* the rival, if named, has the same rank */
    enum rank highest = HIDDEN;
    while (mc_tar_next(&tar, &member)) {
        enum rank rank = rank_of(member.name);
        if (rank > highest) {
            *best = member;
            highest = rank;
            rival.name[0] = '\0';
        } else if (rank == highest) {
            rival = member;
        }
    }
    if (tar.fault)
        return mc_job_fail_line(job, 0, "the tar archive is %s", tar.fault);
    if (highest <= DOCUMENT)
        return mc_job_fail_line(job, 0, "the tar archive holds no graph");
    if (rival.name[0])
        return mc_job_fail_line(job, 0,
                                "the tar archive holds both %s and %s; unpack the one you mean",
                                best->name, rival.name);
    return 0;
}

int mc_load_untar(struct mc_job *job)
{
    if (!mc_tar_matches(job->text))
        return 0;
    struct mc_tar_member best;
    int rc = find_graph(job, &best);
    if (rc)
        return rc;
    size_t used = strnlen(job->name, sizeof job->name - 2);
    job->name[used++] = '/';
    mc_text_copy(job->name + used, sizeof job->name - used, best.name);
    job->text = (struct mc_span){job->text.at + best.at, job->text.at + best.at + best.size_bytes};
    return 1;
}
