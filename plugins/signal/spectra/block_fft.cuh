/* The forward transform of a power of two, within one block, by Stockham's passes of radix 16.
 * SIZE / POINTS threads share a row. Before and after, thread t of them holds its elements t,
 * t + SIZE / POINTS and so on in registers, so a kernel can read, multiply and write those as it
 * likes. */
#ifndef SIGNAL_BLOCK_FFT_CUH
#define SIGNAL_BLOCK_FFT_CUH

#include "signal/base/launch.cuh"

constexpr int POINTS = 16, BLOCK_POINTS = BLOCK * POINTS;

/* Where the block's threads trade elements. The gaps spread each pass's stores over all banks. */
struct exchange {
    sample places[BLOCK_POINTS + BLOCK_POINTS / POINTS];
    __device__ sample &operator[](unsigned index)
    {
        return places[index + index / POINTS];
    }
};

/* value * exp(-2 pi i k / 16), for a k below 8 that is known once loops are unrolled. */
__device__ __forceinline__ static sample turn_by_16ths(sample value, int k)
{
    constexpr float NEAR = 0.92387953251f, HALF = 0.70710678119f, FAR = 0.38268343237f;
    if (k >= 4)
        value = sample_of(value.im, -value.re);
    k %= 4;
    return k == 0 ? value
                  : sample_multiply(value, k == 1   ? sample_of(NEAR, -FAR)
                                           : k == 2 ? sample_of(HALF, -HALF)
                                                    : sample_of(FAR, -NEAR));
}

template <int RADIX> __device__ __forceinline__ static void butterfly(sample (&values)[RADIX])
{
    if constexpr (RADIX > 1) {
        sample even[RADIX / 2], odd[RADIX / 2];
#pragma unroll
        for (int k = 0; k < RADIX / 2; k++) {
            even[k] = values[2 * k];
            odd[k] = values[2 * k + 1];
        }
        butterfly(even);
        butterfly(odd);
#pragma unroll
        for (int k = 0; k < RADIX / 2; k++) {
            sample turned = turn_by_16ths(odd[k], k * POINTS / RADIX);
            values[k] = sample_add(even[k], turned);
            values[k + RADIX / 2] = sample_add(even[k], sample_scale(turned, -1));
        }
    }
}

/* exp(-2 pi i turns) */
__device__ __forceinline__ static sample root_at(float turns)
{
    sample root;
    sincospif(-2 * turns, &root.im, &root.re);
    return root;
}

/* values[r] *= root^r. The fourth power is given too, so that rounding errors grow less. */
template <int RADIX>
__device__ __forceinline__ static void twiddle(sample (&values)[RADIX], sample root, sample fourth)
{
    sample powers[RADIX];
#pragma unroll
    for (int r = 1; r < RADIX; r++) {
        powers[r] = r == 1   ? root
                    : r == 4 ? fourth
                    : r < 4  ? sample_multiply(powers[r - 1], root)
                             : sample_multiply(powers[r - 4], fourth);
        values[r] = sample_multiply(values[r], powers[r]);
    }
}

/* All threads of the block call it. Earlier passes have made transforms of DONE points. */
template <int SIZE, int DONE = 1>
__device__ __forceinline__ static void block_fft(sample (&values)[POINTS], exchange &shared)
{
    constexpr int THREADS = SIZE / POINTS, RADIX = SIZE / DONE < POINTS ? SIZE / DONE : POINTS;
    constexpr int EACH_THREAD = POINTS / RADIX; /* butterflies; several only in the last pass */
    unsigned own = threadIdx.x % THREADS, row = threadIdx.x / THREADS * SIZE, bin = own % DONE;
    float turns = static_cast<float>(bin) / (DONE * RADIX);
    sample root = root_at(turns), fourth = root_at(4 * turns);
#pragma unroll
    for (int b = 0; b < EACH_THREAD; b++) {
        sample taken[RADIX];
#pragma unroll
        for (int r = 0; r < RADIX; r++)
            taken[r] = values[b + r * EACH_THREAD];
        if constexpr (DONE > 1)
            twiddle(taken, turn_by_16ths(root, b), turn_by_16ths(fourth, 4 * b % 8));
        butterfly(taken);
#pragma unroll
        for (int r = 0; r < RADIX; r++)
            values[b + r * EACH_THREAD] = taken[r];
    }
    if constexpr (DONE * RADIX < SIZE) {
        __syncthreads();
#pragma unroll
        for (int r = 0; r < POINTS; r++)
            shared[row + (own - bin) * POINTS + bin + r * DONE] = values[r];
        __syncthreads();
#pragma unroll
        for (int i = 0; i < POINTS; i++)
            values[i] = shared[row + own + i * THREADS];
        block_fft<SIZE, DONE * RADIX>(values, shared);
    }
}

/* values[i] = take(i) for a `take` that is too long to unroll. It passes through places that are
 * the thread's own, so no other may still be reading the exchange. */
template <class TAKE>
__device__ __forceinline__ static void take_slowly(sample (&values)[POINTS], exchange &shared,
                                                   TAKE take)
{
#pragma unroll 1
    for (int i = 0; i < POINTS; i++)
        shared[threadIdx.x + i * BLOCK] = take(i);
#pragma unroll
    for (int i = 0; i < POINTS; i++)
        values[i] = shared[threadIdx.x + i * BLOCK];
}

#endif
