/* Files that are no edge lists, though their first two columns would pass for one. */
#ifndef MC_FORMATS_LOOKALIKES_H
#define MC_FORMATS_LOOKALIKES_H

#include "tools/formats/graph/sample.h"

/* Judges the sample from its row `first` on. 0 if nothing speaks against an edge list. */
int mc_lookalikes_refuse(const struct mc_job *job, const struct mc_sample *sample, size_t first,
                         bool has_header, struct mc_error *err);

#endif
