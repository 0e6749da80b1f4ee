#include "shm/client/connection/options.h"

#include "shm/base/clock.h"
#include "shm/base/key.h"
#include "shm/base/terms.h"
#include "shm/base/value.h"

#include <string.h>

int mc_option_split(const char *text, struct mc_option *option, struct mc_error *err)
{
    size_t length = strcspn(text, "=");
    if (!text[length])
        return mc_fail(err, MC_ERR_INVALID, "the option '%.200s' has no value; use KEY=VALUE",
                       text);
    mc_text_copy(option->key, mc_min(length + 1, sizeof option->key), text);
    option->value = text + length + 1;
    return 0;
}

int mc_options_check(const char *const *options, const char *keys, struct mc_error *err)
{
    int rc = 0;
    for (; rc == 0 && options && *options; options++) {
        struct mc_option option;
        if ((rc = mc_option_split(*options, &option, err)) == 0)
            rc = mc_value_choice("option", option.key, keys, &(uint32_t){0}, err);
    }
    return rc;
}

const char *mc_options_find(const char *const *options, const char *key, const char *fallback)
{
    size_t length = strlen(key);
    for (; options && *options; options++)
        if (strncmp(*options, key, length) == 0 && (*options)[length] == '=')
            fallback = *options + length + 1;
    return fallback;
}

static int check_tenant(const char *tenant, struct mc_error *err)
{
    char label[MC_LABEL_MAX];
    mc_text_copy(label, sizeof label, tenant);
    mc_text_make_printable(label);
    if (strcmp(label, tenant) == 0)
        return 0;
    return mc_fail(err, MC_ERR_INVALID, "tenant = %s; use at most %d bytes of printable UTF-8",
                   label, MC_LABEL_MAX - 1);
}

/* `key` is one of MC_TERM_KEYS. Without a text, nothing changes. */
static int store(const char *key, const char *text, struct mc_term_values *values,
                 struct mc_error *err)
{
    static const struct mc_key keys[] = {MC_TERM_KEYS(0, 0, 0), {0}};
    return text ? mc_key_store(mc_key_find(keys, "", key, "", NULL), text, "", values, err) : 0;
}

int mc_options_read_queue(const char *const *options, struct mc_queue_options *out,
                          struct mc_error *err)
{
    struct mc_term_values values = {.depth = out->depth, .max_memory = out->max_memory};
    const char *tenant = mc_options_find(options, "tenant", "");
    int rc = check_tenant(tenant, err);
    if (rc == 0 &&
        (rc = store("depth", mc_options_find(options, "depth", NULL), &values, err)) == 0)
        rc = store("max_memory", mc_options_find(options, "max_memory", NULL), &values, err);
    int64_t weight = 0;
    if (rc == 0 && mc_options_find(options, "weight", NULL))
        rc = mc_value_integer("weight", mc_options_find(options, "weight", NULL), 1, MC_WEIGHT_MAX,
                              &weight, err);
    *out =
        (struct mc_queue_options){values.depth, tenant, values.max_memory, (uint32_t)weight, false};
    return rc
               ?: mc_value_boolean("essential", mc_options_find(options, "essential", "no"),
                                   &out->is_essential, err);
}

struct mc_terms mc_terms_default(uint32_t max_priority)
{
    return (struct mc_terms){.timeout_ns = MC_NEVER,
                             .mode = MC_DEFAULT_MODE,
                             .priority = mc_min(MC_NORMAL, max_priority)};
}

int mc_terms_set(struct mc_terms *terms, uint32_t max_priority, const char *key, const char *value,
                 struct mc_error *err)
{
    struct mc_term_values values = {.mode = terms->mode,
                                    .slots = terms->slots,
                                    .priority = terms->priority,
                                    .preempts_equal = terms->flags & MC_PREEMPT_EQUAL,
                                    .restart = !(terms->flags & MC_NO_RESTART),
                                    .timeout_ns = terms->timeout_ns};
    int rc = mc_value_choice("key", key, MC_WORK_KEYS "|mode|slots", &(uint32_t){0}, err);
    if (rc < 0 || (rc = store(key, value, &values, err)) < 0)
        return rc;
    if (strcmp(key, "mode") == 0 && values.mode == MC_MODE_STREAM)
        return mc_fail(err, MC_ERR_INVALID, "mode = stream is for pipelines; use single or multi");
    if (values.priority > max_priority)
        return mc_fail(err, MC_ERR_DENIED, "priority = %s, but this user's max_priority is %s",
                       value, mc_priority_name(max_priority));
    terms->mode = values.mode;
    terms->slots = values.slots;
    terms->priority = values.priority;
    terms->timeout_ns = values.timeout_ns;
    terms->flags &= ~(MC_NO_RESTART | MC_PREEMPT_EQUAL);
    terms->flags |=
        (values.restart ? 0 : MC_NO_RESTART) | (values.preempts_equal ? MC_PREEMPT_EQUAL : 0);
    return 0;
}
