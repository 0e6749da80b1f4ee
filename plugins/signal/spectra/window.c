#include "window.h"

#include "signal/base/axes.h"
#include "signal/base/declare.h"
#include "signal/base/frames.h"

#include <inttypes.h>
#include <string.h>

enum { SIZE, HOP, SHAPE, PARTIAL, SCALING, ALONG };
enum { SCALING_NONE, SCALING_SPECTRUM, SCALING_DENSITY };

#define SHAPE_NAMES "hann|hamming|blackman|blackmanharris|boxcar"
static const double shapes[][WINDOW_TERMS] = {
    {0.5, -0.5}, {0.54, -0.46}, {0.42, -0.5, 0.08}, {0.35875, -0.48829, 0.14128, -0.01168}, {1},
};

struct window_state {
    struct framer framer;
    int64_t size, channels, shape, scaling; /* of the weights */
    double rate;
};

/* What makes the power of a frame's transform a tone's power, or a power for each Hz. */
static double find_gain(const struct taper *taper, int64_t scaling, double rate)
{
    double sum = 0, squares = 0;
    for (int64_t i = 0; scaling && i < taper->size; i++) {
        double weight = taper_weight(taper, i);
        sum += weight;
        squares += weight * weight;
    }
    return !scaling ? 1 : scaling == SCALING_SPECTRUM ? 1 / sum : 1 / sqrt(squares * rate);
}

static const float *weigh(const struct mc_call *call, int64_t channels, double rate)
{
    struct window_state *state = call->host_state;
    int64_t size = call->params[SIZE].integer, shape = call->params[SHAPE].integer;
    int64_t scaling = call->params[SCALING].integer;
    struct taper taper = {.size = size,
                          .weights = (float *)((struct sample *)call->state + size * channels)};
    if (state->size == size && state->channels == channels && state->shape == shape &&
        state->scaling == scaling && state->rate == rate)
        return taper.weights;
    *state = (struct window_state){state->framer, size, channels, shape, scaling, rate};
    memcpy(taper.terms, shapes[shape], sizeof taper.terms);
    taper.gain = find_gain(&taper, scaling, rate);
    RUN(taper_weigh, call, &taper, size, 30);
    return taper.weights;
}

/* Rows that are frames already run together, as the stream that they were cut from. */
static int shape_rows(const struct mc_call *call, const struct frames *frames)
{
    const struct mc_array *in = call->ports[PORT_IN];
    struct mc_array *out = call->ports[PORT_OUT];
    if (in->width != (uint64_t)frames->size)
        return REFUSE(call,
                      "size = %" PRId64 ", but the input has rows of %" PRIu64 "; make them equal",
                      frames->size, in->width);
    if (in->rank > 2 && frames->stride != frames->size)
        return REFUSE(call, "a hop would run the rows of several channels together; leave it out");
    axes_keep_rows(call, frames->size);
    out->shape[0] = frames->count * frames->size / axes_channels(call);
    out->legend.rate *= (double)frames->size / (double)frames->stride;
    return 0;
}

static int shape_frames(const struct mc_call *call, const struct frames *frames, int64_t hop)
{
    const struct mc_array *in = call->ports[PORT_IN];
    if (!call->params[ALONG].integer && in->width > 1 && in->legend.columns &&
        !axes_are_channels(&in->legend))
        return REFUSE(call,
                      "size = %" PRId64 ", but the input has rows of %" PRIu64
                      "; make them equal, or set along = time to work on each column by itself",
                      frames->size, in->width);
    double rate = in->legend.rate;
    int rc = axes_check_time(call) ?: axes_add_last(call, frames->count, 1, frames->size);
    struct mc_legend *legend = &call->ports[PORT_OUT]->legend;
    *legend = (struct mc_legend){rate / (double)hop, rate > 0 ? 1 / rate : 0, legend->unit,
                                 MC_COLUMNS_SAMPLES, in->legend.center};
    return rc;
}

static int window(const struct mc_call *call)
{
    struct window_state *state = call->host_state;
    const struct mc_legend *legend = &call->ports[PORT_OUT]->legend;
    int64_t size = call->params[SIZE].integer, hop = call->params[HOP].integer ?: size;
    enum along along = (enum along)call->params[ALONG].integer;
    bool takes_rows = along ? along == ALONG_ROWS : call->ports[PORT_IN]->width == (uint64_t)size;
    int64_t channels = takes_rows ? 1 : axes_channels(call);
    struct tape tape;
    struct frames frames = frames_cut(call, &state->framer, &tape, size, hop, channels,
                                      (enum partial)call->params[PARTIAL].integer);
    int rc = takes_rows ? axes_check_guess(call, along, true) ?: shape_rows(call, &frames)
                        : shape_frames(call, &frames, hop);
    if (rc < 0)
        return rc;
    bool is_density = call->params[SCALING].integer == SCALING_DENSITY;
    if (is_density && legend->spacing == 0)
        return REFUSE(call, "scaling = density needs the sample rate, which is unknown; set the "
                            "task's rate, and give samples that are not yet in rows");
    frames_copy(call, &tape, &frames, weigh(call, channels, is_density ? 1 / legend->spacing : 0));
    frames_close(call, &state->framer, &tape);
    return 0;
}

/* 1 where it works along time, and the channels that it then has. */
#define IN_TIME "((along == 1) + (along == 0) * (1 - (in.width == size)))"
#define CHANNELS "max(1, " IN_TIME " * in.channels)"

static const struct mc_port *const ports[] = {
    INPUT("Samples of any channels, or rows of size samples"),
    OUTPUT(.help = "A row for each frame and channel", .types = FLOAT_TYPES, .width = "size",
           .max_length = "(in / (hop + (hop == 0) * size) + 2 * " CHANNELS ") * size",
           .channels = "in.channels * max(1, " IN_TIME " * size)"),
    NULL,
};

static const struct mc_param *const params[] = {
    [SIZE] =
        PARAM(INTEGER, "size", "1024", .min = 2, .max = FRAME_MAX, .help = "Samples in a frame"),
    [HOP] = PARAM(INTEGER, "hop", "0", .max = INT32_MAX,
                  .help = "Samples from one frame's start to the next; 0 for size"),
    [SHAPE] = PARAM(CHOICE, "shape", "hann", .choices = SHAPE_NAMES, .help = "The taper"),
    [PARTIAL] = PARTIAL_PARAM,
    [SCALING] =
        PARAM(CHOICE, "scaling", "none", .choices = "none|spectrum|density",
              .help = "Scale the taper so that a spectrum's power is a tone's, or for each Hz"),
    [ALONG] = ALONG_PARAM,
    NULL,
};

const struct mc_function window_function = FUNCTION(
    "window", window, 0, .help = "Cut samples into frames, which may overlap, and taper each",
    .ports = ports, .params = params, .state_bytes = "(8 * " CHANNELS " + 4) * size",
    .host_state_bytes = sizeof(struct window_state), .state_version = 2);
