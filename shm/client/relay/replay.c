/* The steps' state goes with their daemon. So a lane keeps a copy from some time ago, and the
 * batches since, which a new daemon runs again for nothing but the state. */
#include "shm/client/relay/lane.h"

/* A new copy is fetched after so much input, where a batch counts as a little more than it is. */
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
#define STRIDE_BYTES (128 * MC_KIB)
#else
#define STRIDE_BYTES (8 * MC_MIB)
#endif
#define BATCH_BYTES (64 * MC_KIB)

static uint64_t cost_of(const struct mc_parcel *batch)
{
    return BATCH_BYTES + mc_payload_bytes(mc_parcel_port(batch, batch->signatures[0]->first_input));
}

void mc_replay_hold(struct mc_lane *lane, struct mc_parcel *batch)
{
    mc_list_append(&lane->held, &batch->link);
    lane->held_bytes += cost_of(batch);
    lane->answered = batch->number + 1;
}

void mc_replay_trim(struct mc_lane *lane)
{
    if (lane->next_state.bytes && lane->next_state.count <= lane->answered) {
        free(lane->state.bytes);
        lane->state = lane->next_state;
        lane->next_state.bytes = NULL;
    }
    uint64_t covered = lane->has_state && lane->may_replay ? lane->state.count : lane->answered;
    MC_LIST_EACH (struct mc_parcel, batch, &lane->held, link) {
        if (batch->number >= covered || !mc_list_is_empty(&batch->backlog))
            break;
        lane->released = batch->number + 1;
        lane->held_bytes -= cost_of(batch);
        lane->ask_bytes = 0;
        mc_parcel_destroy(lane, batch);
    }
}

void mc_replay_rewind(struct mc_lane *lane)
{
    struct mc_link *first = lane->waiting.next;
    free(lane->next_state.bytes);
    lane->next_state.bytes = NULL;
    lane->ask_bytes = 0;
    lane->answered = lane->has_state ? lane->state.count : lane->answered;
    MC_LIST_EACH (struct mc_parcel, batch, &lane->held, link) {
        if (batch->number < lane->answered)
            continue;
        lane->held_bytes -= cost_of(batch);
        mc_list_remove(&batch->link);
        mc_list_append(first, &batch->link);
    }
}

struct iovec mc_replay_begin(struct mc_lane *lane)
{
    lane->first_number = lane->answered;
    if (lane->has_state)
        return (struct iovec){lane->state.bytes, lane->state.size_bytes};
    /* Steps without state are still told which batch is next. */
    lane->bare_state.sequence = lane->answered;
    return (struct iovec){&lane->bare_state, lane->answered ? sizeof lane->bare_state : 0};
}

bool mc_replay_wants_state(struct mc_lane *lane)
{
    uint64_t stride_bytes = mc_max(STRIDE_BYTES, 2 * lane->state.size_bytes);
    if (!lane->has_state || !lane->may_replay || lane->next_state.bytes ||
        lane->held_bytes < lane->ask_bytes + stride_bytes)
        return false;
    lane->ask_bytes = lane->held_bytes;
    return true;
}

void mc_replay_take_state(struct mc_lane *lane, struct mc_state state)
{
    state.count += lane->first_number;
    if (state.count > lane->state.count && state.count <= lane->taken)
        lane->next_state = state;
    else
        free(state.bytes);
}
