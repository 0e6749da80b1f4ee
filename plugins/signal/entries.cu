/* All kernels are in this one unit, since the resident kernel calls them. */
#include "base/kernels.cuh"
#include "detection/kernels.cuh"
#include "filters/kernels.cuh"
#include "radio/kernels.cuh"
#include "spectra/kernels.cuh"

static_assert(sizeof(exchange) <= TILE_ROOM * sizeof(sample));

/* The most common come first. What is left out always has a launch of its own. */
MC_DEVICE_ENTRIES(TILE_ROOM * sizeof(sample), BY_TYPE(power_entry), BY_TYPE(copy_sample_entry),
                  tape_keep_entry, taper_weigh_entry, taps_load_entry, transform_entry<1024>,
                  BY_KIND(filter_tiles), BY_KIND(filter_results), transform_entry<64>,
                  transform_entry<128>, transform_entry<256>, transform_entry<512>,
                  transform_entry<2048>, transform_entry<4096>, BY_TYPE(demodulate_entry),
                  BY_TYPE(shift_mix_entry), branch_sum_entry, average_part_entry,
                  average_fold_entry, average_finish_entry, matrix_design_band_entry,
                  matrix_load_entry, BY_KIND(multiply_entry), BY_TYPE(cfar_measure_entry),
                  cfar_sum_row_entry, cfar_test_entry, iir_join_entry, iir_run_entry,
                  iir_spread_entry)
