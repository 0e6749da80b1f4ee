#include "tools/cli/interrupt.h"

#include <signal.h>
#include <stdatomic.h>

static atomic_bool interrupted;

static void raise_flag(int number)
{
    (void)number;
    atomic_store(&interrupted, true);
}

void cli_interrupt_catch(void)
{
    struct sigaction action = {.sa_handler = raise_flag, .sa_flags = SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

bool cli_interrupted(void)
{
    return atomic_load(&interrupted);
}
