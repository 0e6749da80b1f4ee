#include "tools/formats/input/codecs.h"

#include "shm/base/numbers.h"

#include <stdlib.h>

#ifdef MC_HAVE_GZIP
#define ZLIB_CONST
#include <zlib.h>

static void *gzip_open(uint64_t memory_bytes, unsigned threads)
{
    (void)memory_bytes, (void)threads;
    z_stream *stream = calloc(1, sizeof *stream);
    if (stream && inflateInit2(stream, 16 + MAX_WBITS) == Z_OK)
        return stream;
    free(stream);
    return NULL;
}

static enum mc_codec_result gzip_step(void *state, struct mc_codec_buffers *buffers)
{
    z_stream *stream = state;
    stream->next_in = (const Bytef *)buffers->in;
    stream->avail_in = buffers->in_bytes;
    stream->next_out = (Bytef *)buffers->out;
    stream->avail_out = buffers->out_bytes;
    int rc = inflate(stream, Z_NO_FLUSH);
    buffers->in_bytes = stream->avail_in;
    buffers->out_bytes = stream->avail_out;
    if (rc == Z_OK || rc == Z_BUF_ERROR)
        return MC_CODEC_MORE;
    return rc == Z_STREAM_END  ? MC_CODEC_END
           : rc == Z_MEM_ERROR ? MC_CODEC_NO_MEMORY
                               : MC_CODEC_DAMAGED;
}

static void gzip_close(void *stream)
{
    inflateEnd(stream);
    free(stream);
}
#define GZIP_CALLS gzip_open, gzip_step, gzip_close
#else
#define GZIP_CALLS NULL, NULL, NULL
#endif

#ifdef MC_HAVE_BZIP2
#include <bzlib.h>

static void *bzip2_open(uint64_t memory_bytes, unsigned threads)
{
    (void)memory_bytes, (void)threads;
    bz_stream *stream = calloc(1, sizeof *stream);
    if (stream && BZ2_bzDecompressInit(stream, 0, 0) == BZ_OK)
        return stream;
    free(stream);
    return NULL;
}

static enum mc_codec_result bzip2_step(void *state, struct mc_codec_buffers *buffers)
{
    bz_stream *stream = state;
    stream->next_in = (char *)buffers->in;
    stream->avail_in = buffers->in_bytes;
    stream->next_out = buffers->out;
    stream->avail_out = buffers->out_bytes;
    int rc = BZ2_bzDecompress(stream);
    buffers->in_bytes = stream->avail_in;
    buffers->out_bytes = stream->avail_out;
    if (rc == BZ_OK)
        return MC_CODEC_MORE;
    return rc == BZ_STREAM_END  ? MC_CODEC_END
           : rc == BZ_MEM_ERROR ? MC_CODEC_NO_MEMORY
                                : MC_CODEC_DAMAGED;
}

static void bzip2_close(void *stream)
{
    BZ2_bzDecompressEnd(stream);
    free(stream);
}
#define BZIP2_CALLS bzip2_open, bzip2_step, bzip2_close
#else
#define BZIP2_CALLS NULL, NULL, NULL
#endif

#ifdef MC_HAVE_XZ
#include <lzma.h>

static void *xz_open(uint64_t memory_bytes, unsigned threads)
{
    lzma_stream *stream = calloc(1, sizeof *stream);
#if LZMA_VERSION >= 50040002
    lzma_mt options = {
        .threads = threads, .memlimit_threading = memory_bytes / 8, .memlimit_stop = memory_bytes};
    if (stream && lzma_stream_decoder_mt(stream, &options) == LZMA_OK)
        return stream;
#else
    (void)threads;
    if (stream && lzma_stream_decoder(stream, memory_bytes, 0) == LZMA_OK)
        return stream;
#endif
    free(stream);
    return NULL;
}

static enum mc_codec_result xz_step(void *state, struct mc_codec_buffers *buffers)
{
    lzma_stream *stream = state;
    stream->next_in = (const uint8_t *)buffers->in;
    stream->avail_in = buffers->in_bytes;
    stream->next_out = (uint8_t *)buffers->out;
    stream->avail_out = buffers->out_bytes;
    lzma_ret rc = lzma_code(stream, buffers->in_bytes ? LZMA_RUN : LZMA_FINISH);
    buffers->in_bytes = stream->avail_in;
    buffers->out_bytes = stream->avail_out;
    if (rc == LZMA_OK || rc == LZMA_BUF_ERROR)
        return MC_CODEC_MORE;
    if (rc == LZMA_MEM_ERROR || rc == LZMA_MEMLIMIT_ERROR)
        return MC_CODEC_NO_MEMORY;
    return rc == LZMA_STREAM_END ? MC_CODEC_END : MC_CODEC_DAMAGED;
}

static void xz_close(void *stream)
{
    lzma_end(stream);
    free(stream);
}
#define XZ_CALLS xz_open, xz_step, xz_close
#else
#define XZ_CALLS NULL, NULL, NULL
#endif

#ifdef MC_HAVE_ZSTD
#include <zstd.h>
#include <zstd_errors.h>

static void *zstd_open(uint64_t memory_bytes, unsigned threads)
{
    (void)threads;
    ZSTD_bounds bounds = ZSTD_dParam_getBounds(ZSTD_d_windowLogMax);
    int window_log = bounds.upperBound;
    while (window_log > bounds.lowerBound && UINT64_C(1) << window_log > memory_bytes)
        window_log--;
    ZSTD_DCtx *context = ZSTD_createDCtx();
    if (context)
        ZSTD_DCtx_setParameter(context, ZSTD_d_windowLogMax, window_log);
    return context;
}

static enum mc_codec_result zstd_step(void *context, struct mc_codec_buffers *buffers)
{
    ZSTD_inBuffer in = {buffers->in, buffers->in_bytes, 0};
    ZSTD_outBuffer out = {buffers->out, buffers->out_bytes, 0};
    size_t rc = ZSTD_decompressStream(context, &out, &in);
    buffers->in_bytes -= in.pos;
    buffers->out_bytes -= out.pos;
    if (!ZSTD_isError(rc))
        return rc ? MC_CODEC_MORE : MC_CODEC_END;
    ZSTD_ErrorCode code = ZSTD_getErrorCode(rc);
    return code == ZSTD_error_memory_allocation || code == ZSTD_error_frameParameter_windowTooLarge
               ? MC_CODEC_NO_MEMORY
               : MC_CODEC_DAMAGED;
}

static void zstd_close(void *context)
{
    ZSTD_freeDCtx(context);
}
#define ZSTD_CALLS zstd_open, zstd_step, zstd_close
#else
#define ZSTD_CALLS NULL, NULL, NULL
#endif

static bool is_gzip(struct mc_span bytes)
{
    return mc_span_has_at(bytes, 0, "\x1f\x8b", 2);
}

/* "BZh" could start a name, so the mark of a block, or of the end, must follow. */
static bool is_bzip2(struct mc_span bytes)
{
    return mc_span_has_at(bytes, 0, "BZh", 3) &&
           (mc_span_has_at(bytes, 4, "1AY&SY", 6) || mc_span_has_at(bytes, 4, "\027rE8P\x90", 6));
}

static bool is_xz(struct mc_span bytes)
{
    return mc_span_has_at(bytes, 0, "\3757zXZ", 5);
}

/* The second mark is that of a frame to skip, which pzstd writes first. */
static bool is_zstd(struct mc_span bytes)
{
    return mc_span_has_at(bytes, 0, "\x28\xb5\x2f\xfd", 4) ||
           (mc_span_has_at(bytes, 1, "\x2a\x4d\x18", 3) && (bytes.at[0] & 0xf0) == 0x50);
}

const struct mc_codec *mc_codec_find(struct mc_span bytes)
{
    static const struct mc_codec codecs[] = {
        {"gzip", is_gzip, GZIP_CALLS},
        {"bzip2", is_bzip2, BZIP2_CALLS},
        {"xz", is_xz, XZ_CALLS},
        {"zstd", is_zstd, ZSTD_CALLS},
    };
    for (size_t i = 0; i < MC_COUNT(codecs); i++)
        if (codecs[i].matches(bytes))
            return &codecs[i];
    return NULL;
}
