/* What the axes of an array mean. Time runs along the first, and the others are channels. A step
 * that may work along the last axis too has the parameter `along`. */
#ifndef SIGNAL_AXES_H
#define SIGNAL_AXES_H

#include "sample.h"

enum along { ALONG_AUTO, ALONG_TIME, ALONG_ROWS };
#define ALONG_PARAM                                                                                \
    PARAM(CHOICE, "along", "auto", .choices = "auto|time|rows",                                    \
          .help = "Work down the first axis for each channel, or within each row")

/* Rows of at most this many columns are more likely channels than frames. Formulas say `< 9`. */
enum { NARROW = 8 };

/* Of the call's first input: 1 or more, and the samples of each. */
int64_t axes_channels(const struct mc_call *call);
int64_t axes_steps(const struct mc_call *call);

/* Refuse what is plainly (channels, samples), as some audio libraries have it. */
int axes_check_time(const struct mc_call *call);

/* Memory is set aside by shapes alone, so those decide `along = auto`. Refuse their choice if the
 * input's legend speaks against it. */
int axes_check_guess(const struct mc_call *call, enum along along, bool takes_rows);

/* Give the output `steps` samples of the input's channels, and its legend with the rate times up /
 * down. */
void axes_keep_channels(const struct mc_call *call, int64_t steps, int64_t up, int64_t down);

/* The same with a last axis of `width` added, whose legend is left to the caller. */
int axes_add_last(const struct mc_call *call, int64_t steps, int64_t down, int64_t width);

/* Give the output the input's shape and legend, with rows of `width`. */
void axes_keep_rows(const struct mc_call *call, int64_t width);

/* A text parameter that holds a frequency, such as "-2500", "100 kHz" or "1.2M". */
struct frequency {
    bool is_given;
    bool is_bare; /* it has no unit and no prefix */
    double hz;
};

int frequency_read(const struct mc_call *call, const char *name, const char *text,
                   struct frequency *frequency);

/* The input's rate, which parameter `name` needs. */
int frequency_need_rate(const struct mc_call *call, const char *name, double *rate_out);

/* A filter's edge as a part of half the rate, above 0 and below 1; or 0 if it is not given. */
int frequency_read_edge(const struct mc_call *call, const char *name, const char *text,
                        double *edge_out);

static inline bool axes_are_channels(const struct mc_legend *legend)
{
    return legend->columns == MC_COLUMNS_CHANNELS ||
           legend->columns == MC_COLUMNS_CENTERED_CHANNELS;
}

/* Whether the columns divide a whole band, so that the last lies next to the first. */
static inline bool axes_form_ring(const struct mc_legend *legend)
{
    return legend->columns == MC_COLUMNS_BINS || legend->columns == MC_COLUMNS_CENTERED_BINS ||
           (axes_are_channels(legend) && legend->spacing != 0);
}

#endif
