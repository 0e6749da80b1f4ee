/* One row for each setting. It feeds the reader, --help, and the test that checks the docs. */
#ifndef MC_CONFIG_SETTINGS_TABLE_H
#define MC_CONFIG_SETTINGS_TABLE_H

#include "shm/base/text.h"

#include <stdbool.h>

/* The rows of this section are fields of struct mc_limits; all others, of struct mc_settings. */
#define MC_LIMITS_SECTION "users"

enum mc_setting_type {
    MC_SETTING_NAME,     /* char[] */
    MC_SETTING_PATH,     /* char[], from the file's folder */
    MC_SETTING_CHOICE,   /* uint32_t */
    MC_SETTING_INTEGER,  /* uint32_t */
    MC_SETTING_DURATION, /* uint64_t */
    MC_SETTING_SIZE,     /* uint64_t */
};

struct mc_setting {
    const char *section;
    const char *key;
    size_t offset, size; /* of its field */
    enum mc_setting_type type;
    uint64_t min, max;
    const char *choices;
    const char *default_value; /* as a user would type it */
    const char *help;
};

/* Grouped by section, and ended by a row without a key. */
extern const struct mc_setting mc_setting_table[];

/* The allowed values in words, such as "3 to 32". */
struct mc_text mc_setting_range(const struct mc_setting *setting);

#endif
