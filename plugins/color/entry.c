/* The declaration of color.graph. docs/coloring.md is its manual. */
#include "algorithms.h"
#include "bundled.h"

#define ROWS "max(offsets - 1, 0)"
#define COLUMNS "(max(columns, 0) + (columns < 0) * " ROWS ")"
#define VERTICES "((partial == 2) * " COLUMNS " + (partial < 2) * " ROWS ")"
#define TWO_ARCS_AWAY "((partial > 0) + (distance > 1) > 0)"
#define TEXT_OF(value) #value
#define NUMBER(name) TEXT_OF(name)
#define SQUARE_PATHS                                                                               \
    "min(" NUMBER(COLOR_SQUARE_PATHS_PER_ARC) " * neighbors, " NUMBER(COLOR_SQUARE_PATHS) ")"
#define HAS_GHOSTS "(partial == 0) * (columns > " ROWS ")"

/* All have what `fast` needs, which also holds a transpose and first fit. `two-stage` adds its
 * oriented graph and tail, `fewest` its trial colouring, two arcs' reach the weights and the
 * square, ghosts what stands in for them, and a Hessian's kinds the tables of their check. */
#define SCRATCH_BYTES                                                                              \
    "max(neighbors.bytes + offsets.bytes + 20 * max(offsets - 1, 5120), 262144)"                   \
    " + (algorithm == 1) * ((2 + balance) * neighbors.bytes + 28 * offsets + 1048576)"             \
    " + (algorithm > 1) * (16 * offsets + 65536) + balance * (18 * offsets + 1048576)"             \
    " + (partial > 0) * (9 + (partial == 2) * (24 + 18 * balance)) * max(columns, 0)"              \
    " + " TWO_ARCS_AWAY " * (327680 + 24 * " VERTICES ")"                                          \
    " + " HAS_GHOSTS " * (neighbors.bytes + 64 * columns + 4096)"                                  \
    " + (kind > 0) * (4 * kind + 1) * neighbors.bytes"

/* On the device, `search` adds room for its core and for its walks, of which a long one has more.
 */
#define SEARCH_BYTES                                                                               \
    "(algorithm == 3) * min(4 * " VERTICES " * " VERTICES                                          \
    " + 65536, 2097152) * (24 + 120 * (seconds + (effort > 32) > 0))"

static const struct mc_port *const ports[] = {
    [COLOR_PORT_OFFSETS] =
        PORT("offsets", .kind = MC_KIND_GRAPH, .types = MC_TYPE_BIT(MC_I32) | MC_TYPE_BIT(MC_I64),
             .help = "where each row starts among the neighbors, and where the last one ends"),
    [COLOR_PORT_NEIGHBORS] = PORT("neighbors", .kind = MC_KIND_GRAPH, .types = MC_TYPE_BIT(MC_I32),
                                  .help = "each row's neighbours or columns, from 0, in any order"),
    [COLOR_PORT_COLORS] = PORT("colors", .kind = MC_KIND_COLORS, .flags = MC_PORT_OUTPUT,
                               .types = MC_TYPE_BIT(MC_I32), .max_length = VERTICES,
                               .help = "a colour from 0 for each vertex"),
    [COLOR_PORT_PRESET] = PORT("preset", .flags = MC_PORT_OPTIONAL, .types = MC_TYPE_BIT(MC_I32),
                               .help = "for each vertex a colour that it keeps, or -1"),
    [COLOR_PORT_SEQUENCE] =
        PORT("sequence", .flags = MC_PORT_OPTIONAL, .types = MC_TYPE_BIT(MC_I32),
             .help = "the vertices in the order in which first fit takes them"),
    NULL,
};

static_assert(sizeof(union mc_value) == sizeof(int64_t), "an option is a parameter's value");
#define OPTION(name) (offsetof(struct color_options, name) / sizeof(union mc_value))

static const struct mc_param *const params[] = {
    [OPTION(algorithm)] = PARAM(
        CHOICE, "algorithm", "fast", .choices = "fast|two-stage|fewest|search",
        .help = "the quickest, the two-stage one, few colours, or seconds of search for fewer"),
    [OPTION(order)] = PARAM(CHOICE, "order", "degree", .choices = "degree|hashed|natural",
                            .help = "how vertices are numbered, for two-stage and for distance 2"),
    [OPTION(serial_below)] = PARAM(
        REAL, "serial_below", "0.0001", .max = 1,
        .help = "two-stage turns serial once the active vertices hold this share of the arcs"),
    [OPTION(seed)] = PARAM(INTEGER, "seed", "0", .max = UINT32_MAX,
                           .help = "breaks ties; one seed, one colouring"),
    [OPTION(passes)] =
        PARAM(INTEGER, "passes", "8", .max = 1000000, .help = "passes of recolouring, for fewest"),
    [OPTION(distance)] =
        PARAM(INTEGER, "distance", "1", .min = 1, .max = 2,
              .help = "vertices up to this many edges apart get different colours"),
    [OPTION(partial)] =
        PARAM(CHOICE, "partial", "none", .choices = "none|rows|columns",
              .help = "colour a matrix's rows that share a column, or columns that share a row"),
    [OPTION(columns)] =
        PARAM(INTEGER, "columns", "-1", .min = -1, .max = INT32_MAX - 1,
              .help = "the matrix's count of columns, ghosts included; -1 if it is square"),
    [OPTION(balance)] =
        PARAM(BOOLEAN, "balance", "no", .help = "even out the classes without adding colours"),
    [OPTION(verbose)] = PARAM(BOOLEAN, "verbose", "no", .help = "report each round"),
    [OPTION(validate)] =
        PARAM(BOOLEAN, "validate", "yes",
              .help = "check the colours against the graph before giving them out"),
    [OPTION(kind)] = PARAM(CHOICE, "kind", "plain", .choices = "plain|star|acyclic",
                           .help = "for a Hessian: any two colours form only stars, or only trees"),
    [OPTION(effort)] =
        PARAM(REAL, "effort", "10", .max = 1e9,
              .help = "the work that search may do; 1 is about a second of one core"),
    [OPTION(seconds)] = PARAM(REAL, "seconds", "0", .max = 1e9,
                              .help = "above 0, search goes on for this long, whatever the effort"),
    [OPTION(colors)] = PARAM(INTEGER, "colors", "0", .max = INT32_MAX,
                             .help = "search ends once it has no more colours than this"),
    NULL,
};

static int run_on(const struct mc_call *call, const struct color_engine *engine)
{
    struct color_options options;
    memcpy(&options, call->params, sizeof options);
    return color_task(call, &options, engine);
}

static int run_on_cpu(const struct mc_call *call)
{
    return run_on(call, &color_cpu_engine);
}

#ifdef MC_HAVE_CUDA
static int run_on_cuda(const struct mc_call *call)
{
    return run_on(call, &color_cuda_engine);
}
#endif

static const struct mc_function graph = {
    .size = sizeof graph,
    .flags = MC_FUNCTION_BLOCKING,
    .name = "graph",
    .help = "Colour a graph so that neighbours differ, or a sparse matrix's rows or columns",
    .ports = ports,
    .params = params,
    .cuda = IF_CUDA(run_on_cuda),
    .cpu = run_on_cpu,
    .scratch_bytes = SCRATCH_BYTES " + " SEARCH_BYTES " + " TWO_ARCS_AWAY " * 4 * " SQUARE_PATHS,
    .cpu_scratch_bytes = SCRATCH_BYTES,
    .pinned_bytes = "4096 + 65536 + (algorithm == 1) * min(neighbors.bytes, 1048576)",
};

const struct mc_plugin mc_plugin_entry = {
    .size = sizeof mc_plugin_entry,
    .abi = MC_PLUGIN_ABI,
    .name = "color",
    .version = MC_VERSION,
    .help = "Graph colouring",
    .functions = (const struct mc_function *const[]){&graph, NULL},
};
