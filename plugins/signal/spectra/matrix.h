/* signal.matrix: each row times a matrix, which is given or is a bank of mel filters. */
#ifndef SIGNAL_MATRIX_H
#define SIGNAL_MATRIX_H

#include "signal/base/tape.h"

struct mel_bank {
    bool is_htk;
    double spacing;   /* Hz from one bin to the next */
    double low, step; /* of the bands' edges, in mels */
};

struct matrix_job {
    struct tape in;
    int64_t rows, terms;    /* of the input */
    struct divisor columns; /* of the matrix and the output */
    float *re, *im;         /* the matrix as floats, in the scratch */
    enum arithmetic kind;
    const void *weights;
    uint32_t weight_type;
    struct mel_bank mel;
    struct sink out;
};

/* Slaney's scale is linear up to 1 kHz, which is 15 mels, and then has 27 mels to a factor of 6.4.
 */
SHARED double mel_of_hz(bool is_htk, double hz)
{
    if (is_htk)
        return 2595 * log10(1 + hz / 700);
    return hz < 1000 ? hz * 15 / 1000 : 15 + 27 * log(hz / 1000) / log(6.4);
}

SHARED double hz_of_mel(bool is_htk, double mel)
{
    if (is_htk)
        return 700 * (pow(10, mel / 2595) - 1);
    return mel < 15 ? mel * 1000 / 15 : 1000 * pow(6.4, (mel - 15) / 27);
}

/* A triangle between its neighbours' centres: of area 1 for Slaney, and of height 1 for HTK. */
SHARED void matrix_design_band(const struct matrix_job *job, int64_t band)
{
    const struct mel_bank *mel = &job->mel;
    double edges[3];
    for (int i = 0; i < 3; i++)
        edges[i] = hz_of_mel(mel->is_htk, mel->low + (double)(band + i) * mel->step);
    double height = mel->is_htk ? 1 : 2 / (edges[2] - edges[0]);
    double rise = height / (edges[1] - edges[0]), fall = height / (edges[2] - edges[1]);
    for (int64_t bin = 0; bin < job->terms; bin++) {
        double hz = (double)bin * mel->spacing;
        double weight = hz < edges[1] ? (hz - edges[0]) * rise : (edges[2] - hz) * fall;
        job->re[bin * job->columns.by + band] = weight > 0 ? (float)weight : 0;
    }
}
EACH(matrix_design_band, struct matrix_job);

SHARED void matrix_load(const struct matrix_job *job, int64_t index)
{
    struct sample weight = sample_load_wide(job->weights, job->weight_type, index);
    job->re[index] = weight.re;
    job->im[index] = weight.im;
}
EACH(matrix_load, struct matrix_job);

SIGNAL_C int matrix_multiply_cuda(const struct mc_call *call, const struct matrix_job *job);

#endif
