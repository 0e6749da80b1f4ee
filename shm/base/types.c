#include "manycore/types.h"

#include "shm/base/numbers.h"

#include <string.h>

#define TYPE_NAME(name, text, size) text,
static const char *const names[] = {"none", MC_TYPES(TYPE_NAME)};

const char *mc_type_name(uint32_t type)
{
    return names[type < MC_COUNT(names) ? type : 0];
}

enum mc_type mc_type_from_name(const char *name)
{
    for (size_t i = 1; name && i < MC_COUNT(names); i++)
        if (strcmp(names[i], name) == 0)
            return (enum mc_type)i;
    return MC_NO_TYPE;
}
