#include "tests/formats/pack.h"

enum { ROOM = 1 << 18 }; /* the tests' files are small, or shrink well */

#ifdef MC_HAVE_GZIP
#include <zlib.h>

static void pack_gzip(struct bytes *out, const char *data, size_t size)
{
    Bytef packed[ROOM];
    z_stream stream = {(Bytef *)data, size, .next_out = packed, .avail_out = ROOM};
    assert_int_equal(deflateInit2(&stream, 9, Z_DEFLATED, 16 + MAX_WBITS, 8, 0), Z_OK);
    assert_int_equal(deflate(&stream, Z_FINISH), Z_STREAM_END);
    append(out, packed, stream.total_out);
    deflateEnd(&stream);
}
#endif

#ifdef MC_HAVE_BZIP2
#include <bzlib.h>

static void pack_bzip2(struct bytes *out, const char *data, size_t size)
{
    char packed[ROOM];
    unsigned used = ROOM;
    assert_int_equal(BZ2_bzBuffToBuffCompress(packed, &used, (char *)data, size, 1, 0, 0), BZ_OK);
    append(out, packed, used);
}
#endif

#ifdef MC_HAVE_XZ
#include <lzma.h>

static void pack_xz(struct bytes *out, const char *data, size_t size)
{
    uint8_t packed[ROOM];
    size_t used = 0;
    assert_int_equal(lzma_easy_buffer_encode(0, LZMA_CHECK_CRC32, NULL, (const uint8_t *)data, size,
                                             packed, &used, ROOM),
                     LZMA_OK);
    append(out, packed, used);
}
#endif

#ifdef MC_HAVE_ZSTD
#include <zstd.h>

static void pack_zstd(struct bytes *out, const char *data, size_t size)
{
    char packed[ROOM];
    ZSTD_CCtx *context = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    size_t used = ZSTD_compress2(context, packed, ROOM, data, size);
    ZSTD_freeCCtx(context);
    assert_false(ZSTD_isError(used));
    append(out, packed, used);
}
#endif

const struct packer packers[] = {
#ifdef MC_HAVE_GZIP
    {"gzip", pack_gzip},
#endif
#ifdef MC_HAVE_BZIP2
    {"bzip2", pack_bzip2},
#endif
#ifdef MC_HAVE_XZ
    {"xz", pack_xz},
#endif
#ifdef MC_HAVE_ZSTD
    {"zstd", pack_zstd},
#endif
    {NULL, NULL},
};

static const char zeros[1024];

void tar_add(struct bytes *archive, const char *name, char type, const char *text)
{
    char header[512] = {0};
    size_t size = strlen(text);
    snprintf(header, 100, "%s", name);
    snprintf(header + 124, 12, "%011o", (unsigned)size);
    memset(header + 148, ' ', 8);
    header[156] = type;
    snprintf(header + 257, 6, "ustar");
    unsigned sum = 0;
    for (size_t i = 0; i < sizeof header; i++)
        sum += (unsigned char)header[i];
    snprintf(header + 148, 8, "%06o", sum);
    append(archive, header, sizeof header);
    append(archive, text, size);
    append(archive, zeros, mc_round_up(size, 512) - size);
}

void tar_finish(struct bytes *archive)
{
    append(archive, zeros, sizeof zeros);
}
