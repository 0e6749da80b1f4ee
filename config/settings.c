#include "config/settings.h"

#include "config/ini.h"
#include "shm/base/machine.h"
#include "shm/base/value.h"

#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ADVICE "; see manycored --help"

/* In the order in which they apply. */
enum scope { EVERYONE, GROUP, USER, SCOPE_COUNT };

/* One key of [users], [group NAME] or [user NAME]. The list is in the file's order. */
struct mc_limit_rule {
    struct mc_limit_rule *next;
    enum scope scope;
    id_t id;
    const struct mc_key *setting;
    struct mc_limits limits; /* only the setting's field counts */
};

static bool is_limit(const struct mc_key *setting)
{
    return strcmp(setting->section, MC_LIMITS_SECTION) == 0;
}

static int find_id(const struct mc_ini_section *section, struct mc_limit_rule *rule,
                   struct mc_error *err)
{
    const struct passwd *user = rule->scope == USER ? getpwnam(section->name) : NULL;
    const struct group *group = rule->scope == GROUP ? getgrnam(section->name) : NULL;
    int64_t number = 0;
    if (user || group)
        number = user ? user->pw_uid : group->gr_gid;
    else if (mc_value_integer("", section->name, 0, UINT32_MAX - 1, &number, NULL))
        return mc_fail(err, MC_ERR_INVALID, "there is no %s '%s'; write [%s NAME] or its number",
                       section->kind, section->name, section->kind);
    rule->id = (id_t)number;
    return 0;
}

/* Gives the table's name for the section and, for limits, whom they are for. */
static int classify(const struct mc_ini_section *section, const char **name_out,
                    struct mc_limit_rule *rule, struct mc_error *err)
{
    bool is_user = strcmp(section->kind, "user") == 0;
    if (is_user || strcmp(section->kind, "group") == 0) {
        *name_out = MC_LIMITS_SECTION;
        rule->scope = is_user ? USER : GROUP;
        return find_id(section, rule, err);
    }
    struct mc_nearest nearest = {.word = section->kind};
    mc_nearest_offer(&nearest, "user");
    mc_nearest_offer(&nearest, "group");
    for (const struct mc_key *row = mc_settings_keys; row->name; row++) {
        if (strcmp(row->section, section->kind) == 0) {
            *name_out = row->section;
            return *section->name ? mc_fail(err, MC_ERR_INVALID, "[%s] takes no name", row->section)
                                  : 0;
        }
        mc_nearest_offer(&nearest, row->section);
    }
    return mc_fail(err, MC_ERR_INVALID, "unknown section [%s]%s", section->kind,
                   nearest.best ? mc_nearest_hint(&nearest).text : ADVICE);
}

static int add_rule(struct mc_settings *settings, const struct mc_limit_rule *rule,
                    struct mc_error *err)
{
    struct mc_limit_rule **end = &settings->rules;
    while (*end)
        end = &(*end)->next;
    if (!(*end = malloc(sizeof **end)))
        return mc_fail_memory(err);
    **end = *rule;
    return 0;
}

static int apply_section(const struct mc_ini_section *section, const char *file,
                         struct mc_settings *settings, struct mc_error *err)
{
    struct mc_limit_rule rule = {.scope = EVERYONE};
    const char *name = "", *place = section->place;
    int rc = classify(section, &name, &rule, err);
    for (size_t i = 0; !rc && i < section->count; i++) {
        const struct mc_ini_entry *entry = &section->entries[i];
        place = entry->place;
        if (!(rule.setting = mc_key_find(mc_settings_keys, name, entry->key, ADVICE, err)))
            return mc_ini_blame(MC_ERR_INVALID, place, err);
        rc = mc_key_store(rule.setting, entry->value, file,
                          is_limit(rule.setting) ? (void *)&rule.limits : settings, err);
        if (!rc && is_limit(rule.setting))
            rc = add_rule(settings, &rule, err);
    }
    return mc_ini_blame(rc, place, err);
}

int mc_settings_read(const char *path, struct mc_settings *settings, struct mc_error *err)
{
    *settings = (struct mc_settings){.machine_memory = mc_machine_memory_bytes()};
    int rc = 0;
    for (const struct mc_key *row = mc_settings_keys; !rc && row->name; row++)
        rc = mc_key_store(row, row->default_value, "",
                          is_limit(row) ? (void *)&settings->default_limits : settings, err);
    struct mc_ini ini = {0};
    if (!rc && path)
        rc = mc_ini_read(path, NULL, 0, &ini, err);
    for (size_t i = 0; !rc && i < ini.count; i++)
        rc = apply_section(&ini.sections[i], path, settings, err);
    mc_ini_free(&ini);
    if (rc)
        mc_settings_free(settings);
    else if (!settings->pool_memory)
        settings->pool_memory = settings->machine_memory / 2;
    return rc;
}

void mc_settings_free(struct mc_settings *settings)
{
    while (settings->rules) {
        struct mc_limit_rule *rule = settings->rules;
        settings->rules = rule->next;
        free(rule);
    }
}

static bool applies(const struct mc_limit_rule *rule, uid_t user, const gid_t *groups,
                    size_t group_count)
{
    for (size_t i = 0; rule->scope == GROUP && i < group_count; i++)
        if (groups[i] == rule->id)
            return true;
    return rule->scope == EVERYONE || (rule->scope == USER && rule->id == user);
}

struct mc_limits mc_settings_limits(const struct mc_settings *settings, uid_t user,
                                    const gid_t *groups, size_t group_count)
{
    struct mc_limits limits = settings->default_limits;
    if (user == geteuid())
        limits.max_priority = MC_URGENT;
    for (enum scope scope = EVERYONE; scope < SCOPE_COUNT; scope++) {
        for (const struct mc_limit_rule *rule = settings->rules; rule; rule = rule->next) {
            size_t offset = rule->setting->offset;
            if (rule->scope == scope && applies(rule, user, groups, group_count))
                memcpy((char *)&limits + offset, (const char *)&rule->limits + offset,
                       rule->setting->size);
        }
    }
    if (!limits.max_memory)
        limits.max_memory = settings->machine_memory / 4;
    limits.max_memory = mc_min(limits.max_memory, settings->pool_memory);
    return limits;
}

uint64_t mc_settings_most_memory(const struct mc_settings *settings, uid_t user)
{
    uint64_t most = mc_settings_limits(settings, user, NULL, 0).max_memory;
    for (const struct mc_limit_rule *rule = settings->rules; rule; rule = rule->next)
        if (rule->scope == GROUP)
            most = mc_max(most, mc_settings_limits(settings, user, &rule->id, 1).max_memory);
    return most;
}
