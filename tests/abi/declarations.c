/* Compiles only while every released call is still declared as it was. */
#include <manycore/taskfile.h>

#undef MANYCORE_CLIENT_H
#undef MANYCORE_TASKFILE_H
#include "v1/manycore/client.h"
#include "v1/manycore/taskfile.h"
