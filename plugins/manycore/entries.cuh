/* Device entries: kernels that need no launch of their own. See docs/plugins.md.
 *
 * An entry is a struct that holds a kernel's arguments, and whose call operator does the work of
 * one block of MC_BLOCK_THREADS threads:
 *
 *     struct scale {
 *         const float *in;
 *         ...
 *         __device__ void operator()(uint32_t block) const;
 *     };
 *     ... mc_launch(call, blocks, scale{...}); ...
 *     MC_DEVICE_ENTRIES(0, scale)
 *
 * It takes its block's number from that argument, never from blockIdx or gridDim. Its shared memory
 * is mc_shared(). It does not read through __ldg(), since no launch lies between it and the entry
 * that wrote the data. No thread returns while others have a barrier ahead. */
#ifndef MANYCORE_ENTRIES_CUH
#define MANYCORE_ENTRIES_CUH

#include <manycore/plugin.h>
#include <manycore/script.h>

#include <cstddef>
#include <cuda/atomic>
#include <cuda_runtime.h>
#include <type_traits>

/* For any other CUDA call of a function that has MC_FUNCTION_ENTRIES, in place of call->stream. */
static inline cudaStream_t mc_stream_of(const mc_call *call)
{
    return static_cast<cudaStream_t>(call->host->stream(call));
}

/* The block's shared memory, not cleared. */
template <class T> __device__ __forceinline__ T *mc_shared()
{
    extern __shared__ uint4 mc_shared_words[];
    return reinterpret_cast<T *>(mc_shared_words);
}

namespace mc_entries
{

/* MC_DEVICE_ENTRIES() defines these two, so an error here says that it is missing. An entry has the
 * number 0 if it is not listed, or needs more shared memory than the list has. */
#pragma nv_diag_error 114
template <class ENTRY> static uint8_t number_of(size_t shared_needed);
template <class> static int launch_grid(const mc_grid *grid, void *stream);

template <class ENTRY, class... LIST> constexpr uint8_t find()
{
    uint8_t number = 0, found = 0;
    ((number++, found = std::is_same_v<ENTRY, LIST> ? number : found), ...);
    return found;
}

template <class ENTRY, int MIN_BLOCKS>
static __global__ void __launch_bounds__(MC_BLOCK_THREADS, MIN_BLOCKS)
    alone(const __grid_constant__ ENTRY entry)
{
    entry(blockIdx.x);
}

template <cuda::thread_scope SCOPE> using word = cuda::atomic_ref<uint32_t, SCOPE>;
using device_word = word<cuda::thread_scope_device>;
using host_word = word<cuda::thread_scope_system>;

/* A block's copy of its script, and what its first thread tells the others. */
struct desk {
    uint4 script[MC_SCRIPT_BYTES_MAX / sizeof(uint4)];
    mc_script_place place;
    uint32_t ticket;
};

__device__ inline uint64_t clock_ns()
{
    uint64_t now_ns;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now_ns));
    return now_ns;
}

/* Acquire: pairs with the store of the tag, so that no older copy of the task's input is read. */
__device__ inline mc_mailbox_cell read_cell(const mc_mailbox_cell *from)
{
    mc_mailbox_cell cell;
    asm volatile("ld.acquire.sys.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(cell.tag), "=r"(cell.words[0]), "=r"(cell.words[1]), "=r"(cell.words[2])
                 : "l"(from)
                 : "memory");
    return cell;
}

/* The first warp polls, with a lane for each cell. It leaves a size of 0 if the block is to end. */
__device__ inline void await_script(const mc_mailbox &mailbox, uint32_t tag, uint64_t end_ns,
                                    desk &own)
{
    const unsigned lane = threadIdx.x;
    for (bool leaves = false; !__shfl_sync(~0u, leaves || clock_ns() >= end_ns, 0);) {
        mc_mailbox_cell cell = {};
        if (lane < MC_MAILBOX_CELLS)
            cell = read_cell(&mailbox.cells[lane]);
        uint32_t size_bytes = __shfl_sync(~0u, cell.words[MC_MAIL_BYTES], 0);
        bool holds_part =
            lane && size_bytes <= MC_INLINE_BYTES && (lane - 1) * sizeof cell.words < size_bytes;
        if (__all_sync(~0u, cell.tag == tag || (lane && !holds_part))) {
            for (int i = 0; holds_part && i < MC_CELL_WORDS; i++)
                reinterpret_cast<uint32_t *>(own.script)[(lane - 1) * MC_CELL_WORDS + i] =
                    cell.words[i];
            if (!lane)
                own.place = {cell.words[MC_MAIL_AT], size_bytes};
            return;
        }
        leaves = cell.words[MC_MAIL_LEAVE];
    }
    if (!lane)
        own.place = {};
}

__device__ inline void fetch_script(const mc_grid &grid, mc_script_place place, desk &own)
{
    const void *from = grid.scripts ? grid.scripts + place.at : grid.given.script;
    if (threadIdx.x * sizeof(uint4) < place.size_bytes)
        own.script[threadIdx.x] = static_cast<const uint4 *>(from)[threadIdx.x];
    __syncthreads();
}

__device__ inline void clear(const mc_clearing &clearing)
{
    for (uint64_t i = threadIdx.x; i * sizeof(uint4) < clearing.size_bytes; i += MC_BLOCK_THREADS)
        static_cast<uint4 *>(clearing.data)[i] = {};
}

template <class... LIST> __device__ __forceinline__ void run_block(const mc_op *op, uint32_t block)
{
    uint8_t number = 0;
    if (op->entry == MC_OP_CLEAR)
        clear(*reinterpret_cast<const mc_clearing *>(op + 1));
    else
        (void)((op->entry == ++number &&
                ((*reinterpret_cast<const LIST *>(op + 1))(block), true)) ||
               ...);
}

/* By one thread, after a barrier. Whoever ends the last of `count` tickets tells the host. */
__device__ inline void end_ticket(const mc_grid &grid, uint32_t count)
{
    uint32_t ended =
        device_word(grid.counts[MC_TICKETS_ENDED]).fetch_add(1, cuda::memory_order_acq_rel) + 1;
    if (ended - grid.counted[MC_TICKETS_ENDED] == count && grid.done)
        host_word(*grid.done).store(1, cuda::memory_order_release);
}

__device__ inline uint32_t draw_ticket(const mc_grid &grid)
{
    return atomicAdd(&grid.counts[MC_TICKETS_DRAWN], 1) - grid.counted[MC_TICKETS_DRAWN];
}

/* Tickets are drawn in order by blocks that are running, and a block waits only for earlier ones.
 * So it cannot deadlock, however few blocks find room on the GPU. */
__device__ inline void await_tickets(const mc_grid &grid, uint32_t count)
{
    device_word ended(grid.counts[MC_TICKETS_ENDED]);
    while (!threadIdx.x && count &&
           ended.load(cuda::memory_order_acquire) - grid.counted[MC_TICKETS_ENDED] < count)
        continue;
    __syncthreads();
}

/* A block does all blocks of all calls in turn, or else those whose tickets it draws. */
template <class... LIST>
__device__ __forceinline__ void run_script(const mc_grid &grid, uint32_t size_bytes, desk &own)
{
    const uint32_t shared = grid.shared_blocks;
    const mc_op *op = reinterpret_cast<const mc_op *>(own.script);
    const mc_op *end = op + size_bytes / sizeof *op;
    for (uint32_t first = 0, ticket = shared ? own.ticket : 0; !shared || ticket < shared;) {
        for (; op < end && ticket >= first + op->blocks; op += 1 + op->words)
            first += op->blocks;
        if (op == end)
            return;
        if (shared)
            await_tickets(grid, op->after);
        run_block<LIST...>(op, ticket - first);
        __syncthreads();
        if (shared && !threadIdx.x) {
            end_ticket(grid, shared);
            own.ticket = draw_ticket(grid);
        }
        if (shared)
            __syncthreads();
        ticket = shared ? own.ticket : ticket + 1;
    }
}

/* The resident kernel and the batch kernel are one, so that each entry is compiled into it once. */
template <class... LIST>
static __global__ void __launch_bounds__(MC_BLOCK_THREADS, 2)
    serve(const __grid_constant__ mc_grid grid)
{
    __shared__ desk own;
    mc_mailbox *mailbox = grid.mailboxes ? &grid.mailboxes[blockIdx.x] : nullptr;
    const uint64_t end_ns = mailbox ? clock_ns() + grid.life_ns : 0;
    for (uint32_t tag = 1;; tag++) {
        mc_script_place place = grid.scripts ? grid.given.places[blockIdx.x]
                                             : mc_script_place{0, uint32_t(grid.script_bytes)};
        if (mailbox) {
            if (threadIdx.x < warpSize)
                await_script(*mailbox, tag, end_ns, own);
            __syncthreads();
            place = own.place;
        } else if (grid.shared_blocks && threadIdx.x == MC_BLOCK_THREADS - 1) {
            own.ticket = draw_ticket(grid);
        }
        if (!mailbox || place.size_bytes > MC_INLINE_BYTES)
            fetch_script(grid, place, own);
        run_script<LIST...>(grid, place.size_bytes, own);
        if (!threadIdx.x && !mailbox && !grid.shared_blocks)
            end_ticket(grid, grid.blocks);
        if (!mailbox)
            return;
        __syncthreads(); /* before the next script takes this one's place */
        if (!threadIdx.x)
            host_word(mailbox->answer)
                .store(place.size_bytes ? tag : (tag - 1) | MC_ANSWER_LEFT,
                       cuda::memory_order_release);
        if (!place.size_bytes)
            return;
    }
}

} // namespace mc_entries

/* Have `blocks` blocks run the entry, behind the call's work so far. The host notices a failure.
 * MIN_BLOCKS is as for __launch_bounds__. */
template <int MIN_BLOCKS = 0, class ENTRY>
static void mc_launch(const mc_call *call, uint64_t blocks, const ENTRY &entry,
                      size_t shared_bytes = 0)
{
    static_assert(std::is_trivially_copyable_v<ENTRY> && alignof(ENTRY) <= sizeof(mc_op));
    using nothing = std::conditional_t<true, void, ENTRY>; /* so only a caller needs the macro */
    uint8_t number = mc_entries::number_of<ENTRY>(shared_bytes);
    if (blocks && !(number && call->host->post(call, mc_entries::launch_grid<nothing>, number,
                                               blocks, &entry, sizeof entry)))
        mc_entries::alone<ENTRY, MIN_BLOCKS>
            <<<blocks, MC_BLOCK_THREADS, shared_bytes, mc_stream_of(call)>>>(entry);
}

/* Once in the file that calls mc_launch(): the most shared memory that any entry takes, up to 43
 * KiB, and the entries. */
#define MC_DEVICE_ENTRIES(shared_bytes, ...)                                                       \
    static_assert((shared_bytes) + sizeof(mc_entries::desk) <= 48 * 1024);                         \
    template <class ENTRY> uint8_t mc_entries::number_of(size_t shared_needed)                     \
    {                                                                                              \
        return shared_needed <= size_t{shared_bytes} ? find<ENTRY, __VA_ARGS__>() : 0;             \
    }                                                                                              \
    template <class> int mc_entries::launch_grid(const mc_grid *grid, void *stream)                \
    {                                                                                              \
        void *arguments[] = {const_cast<mc_grid *>(grid)};                                         \
        return cudaLaunchKernel(reinterpret_cast<const void *>(serve<__VA_ARGS__>), grid->blocks,  \
                                MC_BLOCK_THREADS, arguments, shared_bytes,                         \
                                static_cast<cudaStream_t>(stream));                                \
    }

#endif
