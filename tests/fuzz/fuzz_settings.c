/* What an operator or a user types. The first byte chooses how the rest is read: as the daemon's
 * settings, the gateway's, or, with a word on each line, a command line or an input's options. */
#include "config/settings.h"
#include "shm/base/flags.h"
#include "tests/fuzz/support.h"
#include "tools/formats/samples.h"
#include "tools/gateway/tenants/settings.h"

enum { WORDS_MAX = 2 * MC_OPERANDS_MAX };

static int read_daemons(const char *path, struct mc_error *err)
{
    static struct mc_settings settings;
    int rc = mc_settings_read(path, &settings, err);
    if (rc)
        return rc;
    struct mc_limits limits = mc_settings_limits(&settings, 1, (gid_t[]){1, 2}, 2);
    REQUIRE(settings.slots >= 1 && settings.slots <= MC_SLOTS_MAX);
    REQUIRE(limits.weight >= 1 && limits.max_memory <= mc_settings_most_memory(&settings, 1));
    mc_settings_free(&settings);
    return 0;
}

/* Those keys would open any file that the input names. */
static bool names_a_file(const char *path)
{
    struct mc_ini ini;
    bool names = false;
    if (mc_ini_read(path, NULL, 0, &ini, NULL))
        return false;
    for (const struct mc_ini_section *at = ini.sections; at && at < ini.sections + ini.count; at++)
        for (size_t i = 0; i < at->count; i++)
            names |=
                strcasestr(at->entries[i].key, "file") || strcasestr(at->entries[i].key, "tls");
    mc_ini_free(&ini);
    return names;
}

static int read_gateways(const char *path, struct mc_error *err)
{
    static struct gw_settings settings;
    if (names_a_file(path))
        return 0;
    int rc = gw_settings_read(path, NULL, &settings, err);
    REQUIRE(rc ||
            (settings.tenant_count && mc_host_is_loopback(gw_settings_endpoint(&settings).name)));
    for (size_t i = 0; !rc && settings.has_tokens && i < settings.tenant_count; i++)
        REQUIRE(strlen(settings.tenants[i].token) >= GW_TOKEN_MIN && settings.tenants[i].weight);
    gw_settings_free(&settings);
    return rc;
}

static int read_flags(char **words, bool strict, struct mc_error *err)
{
    const char *values[4] = {0}, *list[WORDS_MAX + 1] = {0};
    const struct mc_flag common[] = {{"socket", "PATH", "", .value = &values[0], .letter = 's'},
                                     {"json", NULL, "", .value = &values[1], .letter = 'j'},
                                     {0}};
    const struct mc_flag own[] = {{"full_scale", NULL, "", .value = &values[2], .boolean = true},
                                  {"partial", "SIDE", "", .value = &values[3], .implied = "rows"},
                                  {"set", "KEY=VALUE", "", .value = list, .repeats = true},
                                  {0}};
    struct mc_operands operands = {0};
    mc_flags_take_word(words, common);
    int rc = mc_flags_read(words, common, own, strict, &operands, err);
    REQUIRE(operands.count <= MC_OPERANDS_MAX && !(strict && operands.unknown_count));
    return rc;
}

static int read_words(const uint8_t *data, size_t size, uint8_t choice, struct mc_error *err)
{
    char *text = strndup((const char *)data, size), *rest = text, *words[WORDS_MAX + 1] = {0};
    for (size_t i = 0; i < WORDS_MAX; i++)
        words[i] = strsep(&rest, "\n");
    struct mc_sample_options options = {words[0], words[1], words[2], words[3], words[4], MC_U8};
    int rc =
        choice % 2 ? mc_sample_options_check(&options, err) : read_flags(words, choice & 4, err);
    free(text);
    return rc;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    struct mc_error err = {0};
    int rc = *data & 2
                 ? read_words(data + 1, size - 1, *data, &err)
                 : (*data % 2 ? read_gateways : read_daemons)(fuzz_file(data + 1, size - 1), &err);
    REQUIRE(!rc || (rc < 0 && err.code == rc && err.message[0]));
    return 0;
}
