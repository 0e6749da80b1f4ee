/* Samples as sound, and WAV files of them. */
#include "tools/formats/samples/writer.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { CHANNELS_MAX = 1024, BLOCK = 4 * CHANNELS_MAX };
enum { TAG_PCM = 1, TAG_FLOAT = 3, DS64_BYTES = 28, HEADER_BYTES_MAX = 128 };

int mc_sound_check(const char *path, enum mc_type type, struct mc_error *err)
{
    struct mc_coding coding = mc_coding_of(type);
    if (coding.kind == MC_FLOAT || (coding.kind == MC_SIGNED && coding.bytes <= 4))
        return 0;
    return mc_fail(err, MC_ERR_INVALID, "%s: samples of %s are no sound; end the name in .npy",
                   path, mc_type_name(type));
}

int mc_sound_describe(const struct mc_sample_writer *writer, struct mc_sound *sound,
                      struct mc_error *err)
{
    struct mc_coding coding = mc_coding_of(writer->type);
    uint64_t channels = mc_dims_slice(&writer->dims) << coding.is_complex;
    double rate = round(writer->rate);
    if (writer->rate == 0)
        return mc_fail(err, MC_ERR_INVALID,
                       "%s: sound needs a rate, and these samples have none; set rate, or end the "
                       "name in .npy",
                       writer->path);
    if (rate > INT32_MAX || fabs(rate - writer->rate) > rate * 5e-4)
        return mc_fail(err, MC_ERR_INVALID,
                       "%s: the rate is %.9g, and sound has a whole one; resample, or end the name "
                       "in .sigmf",
                       writer->path, writer->rate);
    if (writer->dims.rank > 2 || !channels || channels > CHANNELS_MAX)
        return mc_fail(err, MC_ERR_INVALID,
                       "%s: sound is flat or (samples, channels), with up to %d channels; "
                       "transpose it, or end the name in .npy",
                       writer->path, CHANNELS_MAX);
    uint32_t own_bits = coding.kind == MC_FLOAT ? mc_max(8 * coding.bytes, 32) : 8 * coding.bytes;
    *sound = (struct mc_sound){(uint32_t)rate, (uint32_t)channels, writer->bits ?: own_bits,
                               writer->bits ? writer->bits == 32 : coding.kind == MC_FLOAT};
    return 0;
}

int mc_sound_put(struct mc_sample_writer *writer, const void *data, uint64_t count,
                 mc_sound_sink *sink, struct mc_error *err)
{
    struct mc_coding coding = mc_coding_at_full_scale(mc_coding_of(writer->type));
    uint64_t channels = mc_dims_slice(&writer->dims) << coding.is_complex;
    if ((count <<= coding.is_complex) % channels)
        return mc_fail(err, MC_ERR_INVALID, "%s: the count of channels has changed", writer->path);
    int rc = 0;
    for (size_t done = 0, size; !rc && done < count; done += size) {
        double values[BLOCK], peak = writer->peak;
        size = mc_min(count - done, BLOCK / channels * channels);
        mc_coding_load(coding, (const char *)data + done * coding.bytes, size, values);
        for (size_t i = 0; i < size; i++)
            peak = fabs(values[i]) > peak ? fabs(values[i]) : peak;
        writer->peak = peak;
        rc = sink(writer, values, size, err);
    }
    return rc;
}

int32_t mc_sound_quantize(double value, uint32_t bits)
{
    double full = (double)(UINT32_C(1) << (bits - 1));
    value *= full;
    return isnan(value) ? 0
                        : (int32_t)lrint(value < -full      ? -full
                                         : value > full - 1 ? full - 1
                                                            : value);
}

static char *put_number(char *at, uint64_t value, size_t size)
{
    return mempcpy(at, &value, size);
}

static char *put_chunk(char *at, const char *id, uint64_t size_bytes)
{
    return put_number(mempcpy(at, id, 4), mc_min(size_bytes, UINT32_MAX), 4);
}

/* A file keeps room for the sizes of RF64, which it becomes past 4 GiB. In a pipe the sizes stay
 * open, as recorders leave them. */
static size_t format_wav_header(char header[HEADER_BYTES_MAX], const struct mc_sound *sound,
                                uint64_t frames, bool is_piped)
{
    uint64_t frame_bytes = sound->channels * sound->bits / 8;
    uint64_t data_bytes = is_piped ? UINT32_MAX : frames * frame_bytes;
    size_t size = 44 + (is_piped ? 0 : 8 + DS64_BYTES) + (sound->is_float ? 14 : 0);
    uint64_t riff_bytes = size - 8 + mc_round_up(data_bytes, 2);
    bool is_long = !is_piped && riff_bytes >= UINT32_MAX;
    memset(header, 0, HEADER_BYTES_MAX);
    char *at = mempcpy(put_chunk(header, is_long ? "RF64" : "RIFF", riff_bytes), "WAVE", 4);
    if (!is_piped) {
        at = put_chunk(at, is_long ? "ds64" : "JUNK", DS64_BYTES);
        if (is_long)
            put_number(put_number(put_number(at, riff_bytes, 8), data_bytes, 8), frames, 8);
        at += DS64_BYTES;
    }
    at = put_chunk(at, "fmt ", sound->is_float ? 18 : 16);
    at = put_number(put_number(at, sound->is_float ? TAG_FLOAT : TAG_PCM, 2), sound->channels, 2);
    at = put_number(put_number(at, sound->rate, 4), mc_min(sound->rate * frame_bytes, UINT32_MAX),
                    4);
    at = put_number(put_number(at, frame_bytes, 2), sound->bits, 2);
    if (sound->is_float)
        at = put_number(put_chunk(at + 2, "fact", 4),
                        is_piped ? UINT32_MAX : mc_min(frames, UINT32_MAX), 4);
    put_chunk(at, "data", is_long ? UINT32_MAX : data_bytes);
    return size;
}

static int begin_wav(struct mc_sample_writer *writer, struct mc_error *err)
{
    char header[HEADER_BYTES_MAX];
    struct mc_sound *sound = writer->context = malloc(sizeof *sound);
    int rc = sound ? mc_sound_describe(writer, sound, err) : mc_fail_memory(err);
    return rc
               ?: mc_output_write(
                      writer->output, header,
                      format_wav_header(header, sound, 0, mc_output_is_direct(writer->output)),
                      err);
}

static int sink_wav(struct mc_sample_writer *writer, double *values, size_t count,
                    struct mc_error *err)
{
    const struct mc_sound *sound = writer->context;
    size_t size = sound->bits / 8;
    char bytes[BLOCK * sizeof(float) + sizeof(float)];
    for (size_t i = 0; size <= sizeof(float) && i < count; i++) {
        if (sound->is_float)
            memcpy(bytes + i * size, &(float){(float)values[i]}, sizeof(float));
        else /* the next number overwrites what is too much */
            memcpy(bytes + i * size,
                   &(int32_t){mc_sound_quantize(values[i], sound->bits) + (size == 1 ? 128 : 0)},
                   sizeof(int32_t));
    }
    return mc_output_write(writer->output, size > sizeof(float) ? (char *)values : bytes,
                           count * size, err);
}

static int put_wav(struct mc_sample_writer *writer, const void *data, uint64_t count,
                   struct mc_error *err)
{
    return mc_sound_put(writer, data, count, sink_wav, err);
}

static int finish_wav(struct mc_sample_writer *writer, struct mc_error *err)
{
    const struct mc_sound *sound = writer->context;
    char header[HEADER_BYTES_MAX];
    uint64_t numbers = writer->count << mc_type_is_complex(writer->type);
    if (mc_output_is_direct(writer->output))
        return 0;
    size_t size = format_wav_header(header, sound, numbers / sound->channels, false);
    return mc_output_write(writer->output, "", numbers * sound->bits / 8 % 2, err)
               ?: mc_output_patch(writer->output, 0, header, size, err);
}

const struct mc_encoder mc_wav_encoder = {"wav",   mc_sound_check,       begin_wav,
                                          put_wav, .finish = finish_wav, free};
