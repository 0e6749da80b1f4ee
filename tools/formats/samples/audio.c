/* FLAC, Ogg, MP3, AIFF and other audio files, through libsndfile. */
#include "tools/formats/samples/writer.h"

#include <stdlib.h>
#include <unistd.h>

#define WRITTEN_ENDINGS "flac|ogg|aiff|aif"

/* The name of the format that the content or the name promises, or NULL. */
static const char *promised_format(const struct mc_source *source)
{
    const char *mark = mc_samples_find_mark(source->peeked.at, mc_span_size(source->peeked), 0);
    if (mark)
        return mc_span_is(mc_span_of(mark), "WAV|Wave64|AIFF|AU|FLAC|Ogg|MP3|CAF|SPHERE") ? mark
                                                                                          : NULL;
    return mc_span_is(mc_span_ending(mc_span_of(source->name)),
                      "flac|ogg|oga|opus|mp2|mp3|aif|aiff|aifc|au|snd|caf|w64|sph|voc")
               ? "audio"
               : NULL;
}

bool mc_audio_matches(const struct mc_source *source)
{
    return promised_format(source);
}

#ifdef MC_HAVE_SNDFILE

#include <dlfcn.h>
#include <pthread.h>
#include <sndfile.h>

#define SNDFILE_CALLS(X)                                                                           \
    X(open_fd)                                                                                     \
    X(open_virtual)                                                                                \
    X(close)                                                                                       \
    X(command)                                                                                     \
    X(error) X(strerror) X(readf_short) X(readf_float) X(readf_double) X(write_int) X(write_double)

/* Loaded on first use: with its codecs it would slow every command's start. */
static struct {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): `name` makes a declaration */
#define DECLARE(name) __typeof__(&sf_##name) name;
    SNDFILE_CALLS(DECLARE)
    bool is_loaded;
} sf;

static void load_once(void)
{
    void *library = dlopen("libsndfile.so.1", RTLD_NOW);
    sf.is_loaded = library;
#define LOOK_UP(name) sf.is_loaded = sf.is_loaded && (sf.name = dlsym(library, "sf_" #name));
    SNDFILE_CALLS(LOOK_UP)
}

static int load(const char *name, const char *format, struct mc_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_once);
    return sf.is_loaded
               ? 0
               : mc_fail(err, MC_ERR_INVALID,
                         "%s: its format is %s, which needs libsndfile; install that (on Debian, "
                         "libsndfile1), or use WAV",
                         name, format);
}

enum { DECODED_BYTES = 1 << 16 };

struct decoder {
    SNDFILE *file;
    size_t number_bytes, frame_bytes;
    struct mc_span decoded;
    double room[DECODED_BYTES / sizeof(double)];
};

static void release_decoder(void *context)
{
    struct decoder *decoder = context;
    if (decoder->file)
        sf.close(decoder->file);
    free(decoder);
}

static ssize_t decode(struct mc_source *source, char *data, size_t size_bytes)
{
    struct decoder *decoder = source->context;
    if (mc_span_is_empty(decoder->decoded)) {
        void *room = decoder->room;
        sf_count_t frames = (sf_count_t)(DECODED_BYTES / decoder->frame_bytes);
        frames =
            decoder->number_bytes == sizeof(short)   ? sf.readf_short(decoder->file, room, frames)
            : decoder->number_bytes == sizeof(float) ? sf.readf_float(decoder->file, room, frames)
                                                     : sf.readf_double(decoder->file, room, frames);
        if (frames < 0 || sf.error(decoder->file)) {
            source->cause = "the file is damaged or cut off";
            return -1;
        }
        decoder->decoded =
            (struct mc_span){room, (char *)room + (size_t)frames * decoder->frame_bytes};
    }
    size_bytes = mc_min(size_bytes, mc_span_size(decoder->decoded));
    memcpy(data, decoder->decoded.at, size_bytes);
    decoder->decoded.at += size_bytes;
    return (ssize_t)size_bytes;
}

/* Samples come as those of a WAV file do. */
static void choose_coding(int encoding, struct mc_sample_layout *layout)
{
    bool is_byte = encoding == SF_FORMAT_PCM_S8 || encoding == SF_FORMAT_PCM_U8;
    bool is_short = is_byte || encoding == SF_FORMAT_PCM_16 || encoding == SF_FORMAT_ALAC_16 ||
                    (encoding >= SF_FORMAT_ULAW && encoding < SF_FORMAT_DWVW_12);
    layout->info.type = is_short ? MC_I16 : encoding == SF_FORMAT_DOUBLE ? MC_F64 : MC_F32;
    layout->coding = mc_coding_of(layout->info.type);
    layout->coding.full = is_byte ? 256 : 0;
    layout->info.type = is_byte ? MC_I8 : layout->info.type;
}

/* libsndfile reads what is left of a file that is cut off, and says so only in its log. A length of
 * about 2 GiB or more is what a writer puts there if it cannot go back. */
static bool is_cut_off(SNDFILE *file)
{
    char log[16384] = "";
    sf.command(file, SFC_GET_LOG_INFO, log, sizeof log);
    for (struct mc_span text = mc_span_of(log); !mc_span_is_empty(text);) {
        struct mc_span line = mc_span_trim(mc_take_line(&text));
        const char *colon = memchr(line.at, ':', mc_span_size(line));
        char *rest = NULL;
        long long said = colon ? strtoll(colon + 1, &rest, 10) : 0;
        if (rest && mc_span_starts(line, "SSND|data|riff") &&
            strncmp(rest, " (should be ", 12) == 0 && said < 0x7f000000 &&
            said > strtoll(rest + 12, NULL, 10) + 1)
            return true;
    }
    return false;
}

/* Nor does it mind an Ogg file without its last page, and of a chain it reads the first stream. */
static int check_ogg(const struct mc_source *source, off_t at, struct mc_error *err)
{
    enum { FLAGS_AT = 5, SEGMENTS_AT = 26, STARTS = 2, ENDS = 4 };
    unsigned char page[SEGMENTS_AT + 256];
    bool has_ended = false;
    for (ssize_t got; (got = pread(source->fd, page, sizeof page, at)) > SEGMENTS_AT &&
                      got > SEGMENTS_AT + page[SEGMENTS_AT] && memcmp(page, "OggS", 4) == 0;) {
        if (has_ended && page[FLAGS_AT] & STARTS)
            return mc_source_fail(
                source, err, "it is a chain of Ogg streams; join them with ffmpeg -i OLD NEW.flac");
        at += SEGMENTS_AT + 1 + page[SEGMENTS_AT];
        for (int i = 1; i <= page[SEGMENTS_AT]; i++)
            at += page[SEGMENTS_AT + i];
        has_ended = page[FLAGS_AT] & ENDS && at <= source->opened.st_size;
    }
    return has_ended ? 0 : mc_source_fail(source, err, "the file is cut off");
}

static int open_decoder(struct mc_source *source, const char *format, SF_INFO *info,
                        struct mc_error *err)
{
    struct decoder *decoder = calloc(1, sizeof *decoder);
    if (!decoder)
        return mc_fail_memory(err);
    mc_source_seek(source, (uint64_t)source->opened.st_size - source->left_bytes,
                   MC_SAMPLES_UNKNOWN);
    source->read = decode;
    source->context = decoder;
    source->release = release_decoder;
    /* It closes the descriptor after some failures, whatever it is told. */
    if (!(decoder->file = sf.open_fd(dup(source->fd), SFM_READ, info, SF_TRUE)))
        return mc_source_fail(
            source, err,
            "its format is %s, but libsndfile says: %s Convert it to WAV or, if it "
            "is raw, rename it",
            format, sf.strerror(NULL));
    return is_cut_off(decoder->file) ? mc_source_fail(source, err, "the file is cut off") : 0;
}

int mc_audio_read_header(struct mc_source *source, struct mc_sample_layout *layout,
                         struct mc_error *err)
{
    const char *format = promised_format(source) ?: "audio";
    if (source->left_bytes == MC_SAMPLES_UNKNOWN)
        return mc_source_fail(source, err,
                              "its format is %s, which is not read from a pipe; name the file, or "
                              "pipe it through ffmpeg -i - -f wav -",
                              format);
    SF_INFO info = {0};
    off_t start = source->opened.st_size - (off_t)source->left_bytes;
    int rc = strcmp(format, "Ogg") == 0 ? check_ogg(source, start, err) : 0;
    if (rc || (rc = load(source->name, format, err)) ||
        (rc = open_decoder(source, format, &info, err)))
        return rc;
    struct decoder *decoder = source->context;
    choose_coding(info.format & SF_FORMAT_SUBMASK, layout);
    decoder->number_bytes = layout->coding.bytes;
    decoder->frame_bytes = decoder->number_bytes * (size_t)info.channels;
    layout->info.format = "audio";
    layout->info.rate = info.samplerate;
    layout->info.width = info.channels > 1 ? info.channels : 0;
    /* FLAC states its length. The others' is the file's size, or an estimate. */
    if ((info.format & SF_FORMAT_TYPEMASK) == SF_FORMAT_FLAC && info.frames < INT64_C(1) << 36)
        layout->info.count = (uint64_t)info.frames * (uint64_t)info.channels;
    return 0;
}

struct encoder {
    SNDFILE *file;
    struct mc_sound sound;
    struct mc_output *output;
    sf_count_t at, size_bytes;
};

static sf_count_t tell_size(void *context)
{
    return ((struct encoder *)context)->size_bytes;
}

static sf_count_t tell_place(void *context)
{
    return ((struct encoder *)context)->at;
}

static sf_count_t seek(sf_count_t offset, int whence, void *context)
{
    struct encoder *encoder = context;
    return encoder->at = offset + (whence == SEEK_CUR   ? encoder->at
                                   : whence == SEEK_END ? encoder->size_bytes
                                                        : 0);
}

/* The output keeps its failure for the commit. */
static sf_count_t put_bytes(const void *data, sf_count_t size_bytes, void *context)
{
    struct encoder *encoder = context;
    if (mc_output_patch(encoder->output, (uint64_t)encoder->at, data, (size_t)size_bytes, NULL))
        return 0;
    encoder->at += size_bytes;
    encoder->size_bytes = (sf_count_t)mc_max(encoder->size_bytes, encoder->at);
    return size_bytes;
}

static int check_audio(const char *path, enum mc_type type, struct mc_error *err)
{
    return mc_sound_check(path, type, err) ?: load(path, "not WAV", err);
}

static int choose_format(const char *path, struct mc_sound *sound)
{
    int kind = mc_span_index(mc_span_ending(mc_span_of(path)), WRITTEN_ENDINGS);
    if (kind == 1) {
        sound->is_float = true;
        return SF_FORMAT_OGG | SF_FORMAT_VORBIS;
    }
    sound->is_float = false;
    sound->bits = sound->bits <= 16 ? 16 : 24;
    return (kind ? SF_FORMAT_AIFF : SF_FORMAT_FLAC) |
           (sound->bits == 16 ? SF_FORMAT_PCM_16 : SF_FORMAT_PCM_24);
}

static int begin_audio(struct mc_sample_writer *writer, struct mc_error *err)
{
    static SF_VIRTUAL_IO calls = {tell_size, seek, NULL, put_bytes, tell_place};
    struct encoder *encoder = writer->context = calloc(1, sizeof *encoder);
    int rc = encoder ? mc_sound_describe(writer, &encoder->sound, err) : mc_fail_memory(err);
    if (rc)
        return rc;
    if (mc_output_is_direct(encoder->output = writer->output))
        return mc_fail(err, MC_ERR_INVALID, "%s: of audio, only WAV goes to a pipe", writer->path);
    SF_INFO info = {.samplerate = (int)encoder->sound.rate,
                    .channels = (int)encoder->sound.channels,
                    .format = choose_format(writer->path, &encoder->sound)};
    /* The Vorbis encoder has no set-up for higher rates, and libsndfile does not look. */
    if ((!encoder->sound.is_float || (info.samplerate <= 200000 && info.channels <= 255)) &&
        (encoder->file = sf.open_virtual(&calls, SFM_WRITE, &info, encoder)))
        return 0;
    return mc_fail(err, MC_ERR_INVALID,
                   "%s: this format does not hold %d channel(s) at %d Hz; end the name in .wav",
                   writer->path, info.channels, info.samplerate);
}

static int sink_audio(struct mc_sample_writer *writer, double *values, size_t count,
                      struct mc_error *err)
{
    const struct encoder *encoder = writer->context;
    uint32_t bits = encoder->sound.bits;
    sf_count_t done = 0;
    int whole[1024];
    if (encoder->sound.is_float)
        done = sf.write_double(encoder->file, values, (sf_count_t)count);
    for (size_t at = 0, size; !encoder->sound.is_float && at < count; at += size) {
        size =
            mc_min(count - at, MC_COUNT(whole) / encoder->sound.channels * encoder->sound.channels);
        for (size_t i = 0; i < size; i++)
            whole[i] = mc_sound_quantize(values[at + i], bits) * (1 << (32 - bits));
        done += sf.write_int(encoder->file, whole, (sf_count_t)size);
    }
    if ((size_t)done == count)
        return 0;
    return mc_output_flush(writer->output, err)
               ?: mc_fail(err, MC_ERR_IO, "cannot write %s: %s", writer->path,
                          sf.strerror(encoder->file));
}

static int put_audio(struct mc_sample_writer *writer, const void *data, uint64_t count,
                     struct mc_error *err)
{
    return mc_sound_put(writer, data, count, sink_audio, err);
}

static int finish_audio(struct mc_sample_writer *writer, struct mc_error *err)
{
    struct encoder *encoder = writer->context;
    /* FLAC's header is otherwise written only with the first samples. */
    if (!writer->count && !encoder->sound.is_float)
        sf.command(encoder->file, SFC_UPDATE_HEADER_NOW, NULL, 0);
    int cause = sf.close(encoder->file);
    encoder->file = NULL;
    return cause ? mc_fail(err, MC_ERR_IO, "cannot finish %s", writer->path) : 0;
}

static void release_encoder(void *context)
{
    struct encoder *encoder = context;
    if (encoder->file)
        sf.close(encoder->file);
    free(encoder);
}

const struct mc_encoder mc_audio_encoder = {
    WRITTEN_ENDINGS, check_audio, begin_audio, put_audio, .finish = finish_audio, release_encoder};

#else

int mc_audio_read_header(struct mc_source *source, struct mc_sample_layout *layout,
                         struct mc_error *err)
{
    (void)layout;
    return mc_source_fail(
        source, err, "its format is %s, which needs a build with libsndfile; convert it to WAV",
        promised_format(source) ?: "audio");
}

static int refuse(const char *path, enum mc_type type, struct mc_error *err)
{
    (void)type;
    return mc_fail(err, MC_ERR_INVALID,
                   "%s: this format needs a build with libsndfile; end the name in .wav", path);
}

const struct mc_encoder mc_audio_encoder = {WRITTEN_ENDINGS, .check = refuse};

#endif
