#include "tests/end_to_end/sample_client.h"

#include <string.h>

struct test_path sample_path(const char *variant)
{
    char relative[64];
    snprintf(relative, sizeof relative, "tests/sample_%s.so", variant);
    return test_built(relative);
}

void sample_load(const char *variant)
{
    assert_ok(mc_client_load_plugin(test_client, sample_path(variant).text, NULL, ERR));
}

bool sample_is_whole(const struct mc_result *result)
{
    char words[64];
    const char *version = mc_result_version(result);
    snprintf(words, sizeof words, "\"%.*s\"", (int)strcspn(version, "+"), version);
    return strstr(mc_result_report(result), words);
}

void sample_expect_told(const char *variant, const char *side)
{
    struct mc_result *result = test_result(test_queue, MC_OK);
    require(sample_is_whole(result));
    assert_contains(mc_result_version(result), variant);
    assert_contains(mc_result_report(result), side);
    mc_result_release(result);
}

void sample_expect_serving(const char *variant)
{
    test_launch(test_queue, "sample.tell", "");
    sample_expect_told(variant, "left");
}
