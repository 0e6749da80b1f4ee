/* Names and first bytes that promise something other than raw samples. */
#include "tools/formats/input/load.h"
#include "tools/formats/samples/source.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

struct mc_coding mc_coding_of_ending(const char *name)
{
    /* What GNU Radio, UHD, SoapySDR, SoX and Universal Radio Hacker call them. */
    static const char *const others[][2] = {
        {"i8", "s8"},
        {"i16", "s16"},
        {"i32", "s32"},
        {"cu8", "complex16u"},
        {"cu16", "complex32u"},
        {"ci8", "cs8|sc8|complex16s"},
        {"ci16", "cs16|sc16|complex32s"},
        {"ci32", "cs32|sc32"},
        {"cf32", "cfile|fc32|complex"},
        {"cf64", "fc64"},
    };
    struct mc_span ending = mc_span_ending(mc_span_of(name));
    for (size_t i = 0; i < MC_COUNT(others); i++)
        if (mc_span_is(ending, others[i][0]) || mc_span_is(ending, others[i][1]))
            return mc_coding_named(others[i][0]);
    for (enum mc_type type = MC_U8; mc_type_size(type); type++)
        if (mc_span_is(ending, mc_type_name(type)))
            return mc_coding_of(type);
    return (struct mc_coding){0};
}

bool mc_path_names_samples(const char *path)
{
    return mc_coding_of_ending(path).kind;
}

enum mc_type mc_sample_type_of_ending(const char *name)
{
    struct mc_coding coding = mc_coding_of_ending(name);
    return coding.kind ? mc_type_from_name(mc_coding_name(coding).text) : MC_NO_TYPE;
}

bool mc_path_names_format(const char *path)
{
    return mc_span_is(
        mc_span_ending(mc_span_of(path)),
        /* Text and documents. */
        "txt|text|asc|csv|tsv|tab|json|jsonl|ndjson|geojson|xml|yaml|yml|toml|ini|conf|html|htm|md|"
        "tex|rtf|pdf|ps|eps|doc|docx|xls|xlsx|xlsm|xlsb|ods|odt|mtx|graphml|gexf|gml|dot|"
        /* Arrays and tables. */
        "npy|npz|mat|h5|hdf|hdf4|hdf5|he5|nc|nc4|cdf|fits|fit|fts|parquet|pq|arrow|feather|orc|"
        "avro|pkl|pickle|joblib|pt|pth|safetensors|onnx|zarr|rds|rdata|rda|sav|dta|jld|jld2|db|"
        "sqlite|sqlite3|msgpack|cbor|bson|tdms|edf|bdf|sgy|segy|mseed|sac|nii|dcm|vtk|grib|grib2|"
        "root|pcap|pcapng|sigmf|sigmf-meta|sigmf-collection|"
        /* Sound, pictures and film. */
        "wav|wave|w64|rf64|bwf|flac|mp2|mp3|ogg|oga|opus|spx|aac|m4a|ac3|wma|aif|aiff|aifc|au|snd|"
        "caf|wv|ape|amr|gsm|voc|sph|sox|png|jpg|jpeg|jp2|jxl|gif|bmp|tif|tiff|webp|avif|heic|svg|"
        "ico|pbm|pgm|ppm|pnm|pfm|exr|hdr|tga|mp4|m4v|mov|mkv|mka|webm|avi|mpg|mpeg|"
        /* Archives. */
        "gz|gzip|bz2|xz|zst|zstd|lz|lz4|lzma|br|zip|7z|rar|tar|tgz");
}

/* In a mark, ? is any byte. */
#define MARK(name, offset, bytes)                                                                  \
    {                                                                                              \
        name, offset, bytes, sizeof(bytes) - 1                                                     \
    }
static const struct mark {
    const char *name;
    size_t offset;
    const char *bytes;
    size_t size_bytes;
} marks[] = {
    /* clang-format off */
    MARK("WAV", 0, "RIF?????WAVE"),         MARK("WAV", 2, "64????WAVE"),
    MARK("Wave64", 0, "riff.\x91"),         MARK("RIFF", 0, "RIFF"),
    MARK("AIFF", 0, "FORM????AIF"),         MARK("AU", 0, ".snd\0\0"),
    MARK("FLAC", 0, "fLaC?\0\0\x22"),       MARK("Ogg", 0, "OggS\0\2"),
    MARK("MP3", 0, "ID3?\0\0"),             MARK("MP3", 0, "ID3\3"),
    MARK("MP3", 0, "ID3\4"),                MARK("MP4", 0, "\0\0??ftyp"),
    MARK("CAF", 0, "caff\0\1"),             MARK("Matroska", 0, "\x1a\x45\xdf\xa3"),
    MARK("WavPack", 0, "wvpk"),             MARK("SPHERE", 0, "NIST_1A"),
    MARK("SoX", 0, ".SoX"),                 MARK("PNG", 0, "\x89PNG\r\n"),
    MARK("JPEG", 0, "\xff\xd8????JFIF"),    MARK("JPEG", 0, "\xff\xd8????Exif"),
    MARK("GIF", 0, "GIF8?a"),               MARK("PDF", 0, "%PDF-?."),
    MARK("TIFF", 0, "II*\0"),               MARK("TIFF", 0, "MM\0*"),
    MARK(".npy", 0, "\x93NUMPY"),           MARK("zip or .npz", 0, "PK\3\4?\0"),
    MARK("tar", 256, "\0ustar"),            MARK("MATLAB", 0, "MATLAB "),
    MARK("HDF5", 0, "\x89HDF\r\n"),         MARK("netCDF", 0, "CDF\1"),
    MARK("netCDF", 0, "CDF\2"),             MARK("FITS", 0, "SIMPLE  ="),
    MARK("Parquet", 0, "PAR1\x15?"),        MARK("Arrow", 0, "ARROW1"),
    MARK("SQLite", 0, "SQLite "),           MARK("TDMS", 0, "TDSm"),
    MARK("xz", 0, "\xfd\x37zXZ\0"),         MARK("bzip2", 0, "BZh?1AY&SY"),
    MARK("pickle", 0, "\x80?cnumpy"),       MARK("pickle", 0, "\x80\4\x95????\0\0\0\0"),
    MARK("pickle", 0, "\x80?]q\0("),        MARK("pickle", 0, "\x80\5\x95????\0\0\0\0"),
    MARK("Python's repr", 0, "b'\\x??\\x"), MARK("Matrix Market", 0, "%%MatrixMarket"),
    /* clang-format on */
};

const char *mc_samples_find_mark(const char *bytes, size_t size_bytes, size_t shortest_bytes)
{
    for (const struct mark *mark = marks; mark < marks + MC_COUNT(marks); mark++) {
        bool fits =
            mark->size_bytes >= shortest_bytes && mark->offset + mark->size_bytes <= size_bytes;
        for (size_t i = 0; fits && i < mark->size_bytes; i++)
            fits = mark->bytes[i] == '?' || mark->bytes[i] == bytes[mark->offset + i];
        if (fits)
            return mark->name;
    }
    return NULL;
}

/* Nothing but text, with two numbers or more among its words. */
static bool is_numeric_text(struct mc_span text, size_t shortest_number)
{
    size_t numbers = 0;
    text.at += mc_span_starts(text, "\xef\xbb\xbf") ? 3 : 0;
    for (const char *at = text.at, *word = at; at < text.end; at++) {
        if (!isprint((unsigned char)*at) && *at != '\t' && !mc_is_line_end(*at))
            return false;
        if (strchr(" \t\r\n,;\"[]()", *at)) {
            numbers +=
                (size_t)(at - word) >= shortest_number && mc_is_real((struct mc_span){word, at});
            word = at + 1;
        }
    }
    return numbers >= 2;
}

bool mc_source_is_text(const struct mc_source *source)
{
    /* A steady 16-bit signal can spell "1\n1\n", so there a name that gives the type prevails. */
    return is_numeric_text(source->peeked, mc_path_names_samples(source->name) ? 2 : 1);
}

int mc_source_check_raw(const struct mc_source *source, struct mc_error *err)
{
    const char *codec = mc_load_compression(source->peeked);
    /* gzip's own mark is short, so its method must follow. */
    if (codec && (strcmp(codec, "gzip") != 0 || mc_span_has_at(source->peeked, 2, "\b", 1)))
        return mc_source_fail(source, err, "it is compressed; pipe it in through %s -dc", codec);
    const char *name = mc_samples_find_mark(source->peeked.at, mc_span_size(source->peeked), 0);
    if (name)
        return mc_source_fail(source, err, "its format is %s; %sconvert it to WAV or .npy", name,
                              strstr(name, "zip or") ? "unzip it, or " : "");
    if (mc_source_is_text(source))
        return mc_source_fail(source, err, "it is text; read it with format = text");
    struct mc_span ending = mc_span_ending(mc_span_of(source->name));
    if (mc_span_is(ending, "wav|npy"))
        return mc_source_fail(source, err,
                              "it does not start as a .%s file does; if it is raw, rename it",
                              ending.at);
    if (mc_span_is(ending, "sigmf-collection"))
        return mc_source_fail(source, err,
                              "it only lists recordings; name their .sigmf-meta files");
    if (mc_path_names_format(source->name))
        return mc_source_fail(source, err,
                              ".%s files are not read; convert it to WAV or .npy or, if it is raw, "
                              "rename it",
                              ending.at);
    return 0;
}

/* The signs below are weighed only in so many numbers, and no real signal shows them. */
enum { EVIDENCE = 96 };

/* Integers that are read as floats: some vanishingly small, and others vast or not numbers. */
static bool floats_are_wild(struct mc_span bytes)
{
    size_t count = mc_span_size(bytes) / 4, tiny = 0, vast = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t size = mc_decode_unsigned(bytes.at + 4 * i, 4, false) & INT32_MAX;
        tiny += size && size >> 23 < 48;
        /* But for infinity, the usual NaN and the largest float, which mark missing values. */
        vast += size >> 23 > 206 && size != 0x7f800000 && size != 0x7fc00000 && size != 0x7f7fffff;
    }
    return count >= EVIDENCE && tiny > count / 16 && vast > count / 16;
}

/* Floats that are read as pairs of integers: one holds a moderate exponent, and one is noise. */
static bool shorts_are_floats(struct mc_span bytes)
{
    size_t count = mc_span_size(bytes) / 4, moderate = 0, kinds = 0;
    bool seen[256] = {0};
    for (const unsigned char *at = (const unsigned char *)bytes.at;
         at + 4 <= (const unsigned char *)bytes.end; at += 4) {
        moderate += (at[3] & 127) >= 0x30 && (at[3] & 127) < 0x4a;
        kinds += !seen[at[1]];
        seen[at[1]] = true;
    }
    return count >= EVIDENCE && moderate + 4 >= count && kinds > count / 2;
}

/* With the wrong sign, quiet noise lies at both ends of the range, and nowhere between. */
static bool bytes_have_wrong_sign(struct mc_span bytes, struct mc_coding coding)
{
    size_t count = mc_span_size(bytes), outer = 0, rails = 0;
    for (size_t i = 0; i < count; i++) {
        double value;
        mc_coding_load(coding, bytes.at + i, 1, &value);
        outer += fabs(value) > 96;
        rails += fabs(value) >= 127;
    }
    return count >= EVIDENCE && outer == count && rails < count - count / 8 && rails > count / 64;
}

int mc_source_check_coding(const struct mc_source *source, struct mc_coding coding,
                           struct mc_error *err)
{
    const char *likely = NULL;
    if (coding.big_endian)
        return 0;
    if (coding.kind == MC_FLOAT && coding.bytes == 4 && floats_are_wild(source->peeked))
        likely = coding.is_complex ? "ci16, ci8, cu8 or cf64" : "i16, i8 or f64";
    if (coding.kind == MC_SIGNED && coding.bytes == 2 && shorts_are_floats(source->peeked))
        likely = coding.is_complex ? "cf32" : "f32";
    if (coding.is_complex && coding.bytes == 1 && bytes_have_wrong_sign(source->peeked, coding))
        likely = coding.kind == MC_SIGNED ? "cu8" : "ci8";
    struct mc_text name = mc_coding_name(coding);
    return likely ? mc_source_fail(source, err,
                                   "its first samples make no sense as %s, and may be %s; set "
                                   "format so or, to insist, end the file's name in .%s",
                                   name.text, likely, name.text)
                  : 0;
}
