/* The header of a WAV file: RIFF, big-endian RIFX, or RF64 with its 64-bit sizes. */
#include "tools/formats/samples/source.h"

#include <ctype.h>
#include <inttypes.h>

enum { TAG_PCM = 1, TAG_FLOAT = 3, TAG_EXTENSIBLE = 0xfffe };
enum { SOX_PLACEHOLDER = 0x7ffff000, GSTREAMER_PLACEHOLDER = 0x7fff0000 };

struct wav {
    struct mc_source *source;
    struct mc_sample_layout *layout;
    uint64_t riff_bytes, header_bytes;
    uint64_t long_data_bytes; /* from RF64's ds64 chunk */
    uint64_t channels, sample_bytes;
};

bool mc_wav_matches(struct mc_span start)
{
    return mc_span_has_at(start, 8, "WAVE", 4) &&
           mc_span_is((struct mc_span){start.at, start.at + 4}, "RIFF|RIFX|RF64|BW64");
}

static uint64_t number(const struct wav *wav, const char *bytes, size_t size)
{
    return mc_decode_unsigned(bytes, size, wav->layout->coding.big_endian);
}

static int choose_coding(struct wav *wav, uint64_t tag, uint64_t bits, struct mc_error *err)
{
    struct mc_coding *coding = &wav->layout->coding;
    uint64_t bytes = wav->sample_bytes;
    if (tag == TAG_PCM ? bytes < 1 || bytes > 4 : tag != TAG_FLOAT || (bytes != 4 && bytes != 8))
        return mc_fail(err, MC_ERR_UNSUPPORTED,
                       "%s: its samples have %" PRIu64 " bits in WAV encoding %" PRIu64
                       "; convert it to PCM of 8 to 32 bits, or to floats",
                       wav->source->name, bits, tag);
    *coding = (struct mc_coding){tag == TAG_FLOAT ? MC_FLOAT : MC_SIGNED, bytes,
                                 .big_endian = coding->big_endian};
    wav->layout->info.type = mc_coding_type(*coding);
    if (bytes == 1) {
        coding->kind = MC_UNSIGNED;
        coding->zero = 128;
    } else if (tag == TAG_PCM && bytes > 2) {
        *coding = mc_coding_at_full_scale(*coding);
        wav->layout->info.type = MC_F32;
    }
    return 0;
}

static int read_format(struct wav *wav, const char *chunk, struct mc_error *err)
{
    uint64_t tag = number(wav, chunk, 2), frame_bytes = number(wav, chunk + 12, 2);
    uint64_t bits = number(wav, chunk + 14, 2);
    wav->channels = number(wav, chunk + 2, 2);
    wav->layout->info.rate = (double)number(wav, chunk + 4, 4);
    wav->sample_bytes = (bits + 7) / 8;
    wav->layout->info.width = wav->channels > 1 ? wav->channels : 0;
    int rc =
        choose_coding(wav, tag == TAG_EXTENSIBLE ? number(wav, chunk + 24, 4) : tag, bits, err);
    if (!rc && (!wav->channels || frame_bytes != wav->channels * wav->sample_bytes))
        return mc_source_fail(wav->source, err,
                              "its header is damaged: %" PRIu64 " channels of %" PRIu64
                              " bits in frames of %" PRIu64 " bytes",
                              wav->channels, bits, frame_bytes);
    return rc;
}

/* A recorder that cannot go back to its header leaves zero there, or about 2 or 4 GiB. */
static bool is_placeholder(const struct wav *wav, uint64_t size_bytes)
{
    if (size_bytes == 0)
        return wav->riff_bytes <= wav->header_bytes || wav->riff_bytes >= 0x7f000000;
    uint64_t left = wav->source->left_bytes;
    bool borne_out = left >= size_bytes && left - size_bytes < MC_MIB;
    return !borne_out &&
           ((size_bytes >= 0x7ffe0000 && size_bytes <= 0x80000000) || size_bytes >= 0xffff0000);
}

/* A zero byte that follows whole frames of odd length, to make the chunk even. */
static size_t measure_pad(const struct mc_trailer *trailer, struct mc_span tail,
                          uint64_t total_bytes)
{
    return !mc_span_is_empty(tail) && tail.end[-1] == 0 && total_bytes % 2 == 0 &&
           (total_bytes - 1) % trailer->frame_bytes == 0;
}

/* Chunks of tags and cues that reach exactly to the end. */
static size_t measure_chunks(const struct mc_trailer *trailer, struct mc_span tail,
                             uint64_t total_bytes)
{
    (void)trailer, (void)total_bytes;
    size_t end = mc_span_size(tail);
    for (size_t body = end; body >= 8; body--) {
        const char *head = tail.at + body - 8;
        if (body <= end && (memcmp(head, "LIST", 4) == 0 || memcmp(head, "cue ", 4) == 0) &&
            mc_decode_unsigned(head + 4, 4, false) == end - body)
            end = body - 8;
    }
    return mc_span_size(tail) - end;
}

/* From the first place where such a chunk starts, or may. */
static size_t suspect_chunks(struct mc_span tail)
{
    for (const char *at = tail.at; at < tail.end; at++) {
        size_t size = mc_min((size_t)(tail.end - at), 4);
        if (memcmp(at, "LIST", size) == 0 || memcmp(at, "cue ", size) == 0)
            return (size_t)(tail.end - at);
    }
    return 0;
}

/* The placeholder tells the writer. GStreamer appends its tags. SoX pads; in one channel of 8 bits
 * a pad looks like a sample, so there it is expected of SoX alone. */
static int expect_trailer(const struct wav *wav, uint64_t placeholder, struct mc_error *err)
{
    uint64_t frame_bytes = wav->channels * wav->sample_bytes;
    bool padded = frame_bytes % 2 && (frame_bytes > 1 || placeholder == SOX_PLACEHOLDER);
    struct mc_trailer trailer = {padded, frame_bytes, measure_pad, NULL};
    if (placeholder == GSTREAMER_PLACEHOLDER)
        trailer =
            (struct mc_trailer){MC_TRAILER_BYTES_MAX, frame_bytes, measure_chunks, suspect_chunks};
    return mc_source_expect_trailer(wav->source, trailer, err);
}

/* A chunk, after a pad or not, or the ID3 tag that some programs append. A second WAV is none. */
static uint64_t measure_chunk(struct mc_span start, bool big_endian)
{
    size_t pad = !isprint((unsigned char)*start.at), size = mc_span_size(start);
    const char *id = start.at + pad;
    if (size < pad + 8)
        return size == 1;
    if (memcmp(id, "TAG", 3) == 0)
        return pad + 128;
    if (size >= pad + 10 && memcmp(id, "ID3", 3) == 0 && id[3] < ' ')
        return pad + 10 +
               ((id[6] & 127) << 21 | (id[7] & 127) << 14 | (id[8] & 127) << 7 | (id[9] & 127));
    bool named = !mc_span_is((struct mc_span){id, id + 4}, "RIFF|RIFX|RF64|BW64|data");
    for (size_t i = 0; i < 4; i++)
        named &= isprint((unsigned char)id[i]) != 0;
    return named ? pad + 8 + mc_decode_unsigned(id + 4, 4, big_endian) : 0;
}

static int read_data(struct wav *wav, uint64_t size_bytes, struct mc_error *err)
{
    if (!wav->channels)
        return mc_source_fail(wav->source, err, "its samples come before their 'fmt ' chunk");
    if (size_bytes == UINT32_MAX && wav->long_data_bytes)
        size_bytes = wav->long_data_bytes;
    else if (is_placeholder(wav, size_bytes))
        return expect_trailer(wav, size_bytes, err);
    if (size_bytes == MC_SAMPLES_UNKNOWN)
        return 0;
    uint64_t frame_bytes = wav->channels * wav->sample_bytes;
    if (size_bytes % 2 == 0 && size_bytes % frame_bytes == 1)
        size_bytes--; /* arecord counts the pad */
    if (size_bytes % frame_bytes)
        return mc_source_fail(wav->source, err,
                              "its %" PRIu64 " bytes of samples are not a whole number of frames",
                              size_bytes);
    wav->layout->info.count = size_bytes / wav->sample_bytes;
    wav->layout->measure_chunk = measure_chunk;
    wav->layout->excess_hint = "if its recorder was cut short, use sox --ignore-length OLD NEW";
    return 0;
}

static int read_chunk(struct wav *wav, const char *id, uint64_t size_bytes, struct mc_error *err)
{
    char start[40] = {0};
    uint64_t kept = mc_min(size_bytes, sizeof start), padded = mc_round_up(size_bytes, 2);
    int rc = mc_source_read(wav->source, start, kept, err);
    if (rc || (rc = mc_source_read(wav->source, NULL, padded - kept, err)))
        return rc;
    wav->header_bytes += padded;
    wav->layout->is_from_radio |= memcmp(id, "auxi", 4) == 0;
    if (memcmp(id, "ds64", 4) == 0)
        wav->long_data_bytes = number(wav, start + 8, 8);
    return memcmp(id, "fmt ", 4) == 0 ? read_format(wav, start, err) : 0;
}

int mc_wav_read_header(struct mc_source *source, struct mc_sample_layout *layout,
                       struct mc_error *err)
{
    char head[12] = {0};
    int rc = mc_source_read(source, head, sizeof head, err);
    layout->info.format = "wav";
    layout->coding.big_endian = head[3] == 'X';
    struct wav wav = {source, layout, .header_bytes = sizeof head};
    wav.riff_bytes = number(&wav, head + 4, 4);
    while (!rc && !(rc = mc_source_read(source, head, 8, err))) {
        wav.header_bytes += 8;
        if (memcmp(head, "data", 4) == 0)
            return read_data(&wav, number(&wav, head + 4, 4), err);
        rc = read_chunk(&wav, head, number(&wav, head + 4, 4), err);
    }
    return rc;
}
