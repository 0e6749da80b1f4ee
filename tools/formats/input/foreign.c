/* Formats of graphs that are not read. Any two words make an edge, so some would pass for lists. */
#include "tools/formats/input/load.h"

enum { SAMPLE_LINES = 1024 };

struct foreign {
    const char *start, *inside; /* the first line starts with one of "a|b"; `inside` is near it */
    const char *name;
    const char *call; /* what Python's manycore.color() takes, or NULL */
};

static const struct foreign binaries[] = {
    {"\x93NUMPY", "", "a NumPy array (.npy)", "numpy.load(path)"},
    {"PK\3\4", "indices.npy", "a SciPy sparse matrix (.npz)", "scipy.sparse.load_npz(path)"},
    {"PK\3\4", "format.npy", "a SciPy sparse matrix (.npz)", "scipy.sparse.load_npz(path)"},
    {"PK\3\4", ".npy", "a set of NumPy arrays (.npz)", "next(iter(numpy.load(path).values()))"},
    {"PAR1\x15", "", "a Parquet table", "pandas.read_parquet(path)"},
    {"ARROW1", "\xff\xff", "an Arrow or Feather table", "pandas.read_feather(path)"},
    {"MATLAB 5.0 MAT-file", "", "a MATLAB file", "scipy.io.loadmat(path)[NAME]"},
    {"MATLAB 7.3 MAT-file", "", "a MATLAB file in HDF5", NULL},
    {"\x89HDF", "", "HDF5", NULL},
    {"SQLite format 3", "", "an SQLite database", NULL},
    {"\x80\4\x95|\x80\5\x95", "", "a Python pickle", NULL},
    {0},
};

static const struct foreign texts[] = {
    {"<", "<graphml", "GraphML", "networkx.read_graphml(path)"},
    {"<", "<gexf", "GEXF", "networkx.read_gexf(path)"},
    {"<?xml", "", "XML", NULL},
    {"<!doctype|<html", "", "a web page", NULL},
    {"{|[{|[[|[ |[\n|[\r", "", "JSON", NULL},
    {"graph [|creator \"", "", "GML", "networkx.read_gml(path, label=None)"},
    {"graph\n|graph\r", "[", "GML", "networkx.read_gml(path, label=None)"},
    {"graph ", "{\n", "DOT", NULL},
    {"graph ", "--", "DOT", NULL},
    {"graph{", "", "DOT", NULL},
    {"/*|strict ", "graph", "DOT", NULL},
    {"digraph", "{", "DOT", NULL},
    {"*vertices|*network", "", "Pajek", "networkx.read_pajek(path)"},
    {"leda.graph", "", "LEDA", "networkx.read_leda(path)"},
    {"nodedef>", "", "GDF", NULL},
    {"dl n=", "", "UCINET's DL", NULL},
    {"version https://git-lfs", "", "a Git LFS pointer", NULL},
    {0},
};

static bool matches(const struct foreign *format, struct mc_span text)
{
    enum { NEAR_BYTES = 1024 };
    size_t near = mc_min(mc_span_size(text), NEAR_BYTES), length = strlen(format->inside);
    /* A zip archive lists its files at its end. */
    return mc_span_starts(text, format->start) &&
           (memmem(text.at, near, format->inside, length) ||
            (*text.at == 'P' && memmem(text.end - near, near, format->inside, length)));
}

/* In LGL, a line "# NAME" stands above each vertex's neighbours, which may have a weight. */
static bool is_lgl(struct mc_job *job)
{
    size_t heads = 0, rows = 0;
    bool sure = mc_span_is(mc_span_ending(mc_span_of(job->name)), "lgl");
    for (struct mc_span text = job->text; heads + rows < SAMPLE_LINES && !mc_span_is_empty(text);) {
        struct mc_span line = mc_take_line(&text);
        bool head = mc_span_starts(line, "# ");
        uint64_t words = mc_count_words(line);
        if (head ? words != 2 : words > 2 || (words && !heads))
            return false;
        sure |= head && rows;
        heads += head;
        rows += !head && words;
    }
    return sure;
}

/* The third line is such as "rsa 5 5 13 0", and the fourth has Fortran formats: "(10I8)". */
static bool is_rutherford_boeing(struct mc_span text)
{
    int64_t counts[5];
    mc_take_line(&text);
    bool counted = mc_parse_counts(mc_take_line(&text), counts, 5) >= 4;
    struct mc_span line = mc_take_line(&text);
    return counted && mc_span_size(mc_take_word(&line)) == 3 &&
           mc_span_starts(mc_span_trim(text), "(");
}

static const char rutherford_boeing_to_mtx[] =
    "awk 'NR==2{h=4+($5>0);p=h+$2;q=p+$3} NR==3{print \"%%MatrixMarket matrix coordinate pattern\","
    "$1~/^.[sShHzZ]/?\"symmetric\":\"general\";print $2,$3,$4} NR>h&&NR>4&&NR<=q{for(i=1;i<=NF;i++)"
    "if(NR<=p)s[n++]=$i;else{for(k++;j<n&&k>=s[j+0];)j++;print $i,j}}'";

int mc_load_refuse_foreign(struct mc_job *job, bool binary)
{
    struct mc_span rest = job->text, line = rest;
    if (!binary && !mc_take_filled_line(&rest, &line))
        return memchr(job->text.at, '#', mc_span_size(job->text))
                   ? 0
                   : mc_job_fail(job, rest.end,
                                 "the file is empty; for a graph of no vertices, use --format "
                                 "edgelist");
    if (!binary && is_lgl(job))
        return mc_job_fail(
            job, job->text.at,
            "this looks like LGL, where '# NAME' heads a vertex's neighbours; convert "
            "it with awk '/^#/{v=$1=$2} NF{print v,$1}', or use --format edgelist if "
            "those lines are comments");
    if (!binary && is_rutherford_boeing(job->text))
        return mc_job_fail(
            job, job->text.at,
            "this looks like Rutherford-Boeing, which is not read; get the matrix as "
            "Matrix Market, or convert it with %s",
            rutherford_boeing_to_mtx);
    const struct foreign *format = binary ? binaries : texts;
    while (format->start && !matches(format, (struct mc_span){line.at, job->text.end}))
        format++;
    uint64_t place = binary || !format->start ? 0 : mc_job_line(job, line.at);
    if (format->call)
        return mc_job_fail_line(job, place,
                                "this looks like %s, which is not read; in Python, use "
                                "manycore.color(%s)",
                                format->name, format->call);
    if (format->start)
        return mc_job_fail_line(job, place,
                                "this looks like %s, which is not read; save it as CSV, a row an "
                                "edge%s",
                                format->name,
                                binary ? "" : ", or use --format edgelist if it is that already");
    return 0;
}
