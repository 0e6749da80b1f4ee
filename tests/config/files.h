/* Files for the readers under test. */
#ifndef MC_TESTS_CONFIG_FILES_H
#define MC_TESTS_CONFIG_FILES_H

#include "tests/support/daemon.h"

#include <stdlib.h>
#include <string.h>

/* The path of a file that holds this text until the next call. */
const char *test_text_file(const char *text);

/* A file of the source tree, for the caller to free. */
char *test_source_text(const char *relative);

#endif
