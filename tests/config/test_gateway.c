/* The gateway's settings. Nothing here opens a socket. */
#include "tests/config/files.h"
#include "tools/gateway/tenants/settings.h"

#define TENANT "[tenant a]\ntoken = 0123456789abcdef\n"
#define TLS "[gateway]\ntls_certificate = /dev/null\ntls_key = /dev/null\n"

static struct gw_settings settings;

static int read_text(const char *text, const char *listen)
{
    gw_settings_free(&settings);
    return gw_settings_read(test_text_file(text), listen, &settings, ERR);
}

TEST(shipped_file_keeps_to_loopback)
{
    char *text = test_source_text("config/gateway.conf");
    assert_ok(read_text(text, NULL));
    assert_int_equal(settings.address.v4.sin_addr.s_addr, htonl(INADDR_LOOPBACK));
    assert_true(settings.max_body == MC_GIB && settings.min_rate == 64 * MC_KIB);
    assert_true(settings.max_connections == 256 && settings.max_connections_per_address == 64);
    assert_true(settings.client_timeout_ns == 30 * MC_SECOND && settings.keep_ns == 60 * MC_SECOND);
    const struct gw_tenant *everyone = gw_settings_tenant(&settings, NULL);
    assert_true(everyone && everyone->max_memory == 4 * MC_GIB && everyone->max_tasks == 64);
    free(text);
}

TEST(other_addresses_need_both_tls_and_tokens)
{
    static const char *const wanting[] = {"", TLS, TENANT};
    for (size_t i = 0; i < MC_COUNT(wanting); i++) {
        assert_fails(read_text(wanting[i], "0.0.0.0:1"), MC_ERR_DENIED, "not loopback");
        assert_fails(read_text(wanting[i], "[::]:1"), MC_ERR_DENIED, "not loopback");
        assert_ok(read_text(wanting[i], "[::1]:1"));
    }
    assert_ok(read_text(TLS TENANT, "0.0.0.0:1"));
    assert_null(gw_settings_tenant(&settings, NULL));
    assert_null(gw_settings_tenant(&settings, "Bearer "));
    assert_ptr_equal(gw_settings_tenant(&settings, "bearer 0123456789abcdef"), settings.tenants);
}

TEST(mistakes_get_their_line_and_never_show_a_token)
{
    static const char *const cases[][2] = {
        {"[tenant a]\ntoken = 0123456789\n", ":2: a token is 16 to 256"},
        {"[tenant a]\nmax_tasks = 4\n", ":1: add a token"},
        {TENANT "[tenant b]\ntoken = 0123456789abcdef\n", ":3: a has this token too"},
        {TENANT "keep = 1s\n", ":3: keep belongs under [gateway]"},
        {"[tenant a\"b]\n", ":1: write [tenant NAME]"},
        {"[gateway]\nlisten = 7470\n", ":2: listen = 7470; use ADDRESS:PORT"},
        {"[gateway]\nmin_rate = 0\n", ":2: min_rate = 0"},
        {"[gateway]\ntls_key = /dev/null\n", "both tls_certificate and tls_key"},
    };
    for (size_t i = 0; i < MC_COUNT(cases); i++) {
        assert_fails(read_text(cases[i][0], NULL), MC_ERR_INVALID, cases[i][1]);
        assert_null(strstr(ERR->message, "0123456789"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shipped_file_keeps_to_loopback),
        cmocka_unit_test(other_addresses_need_both_tls_and_tokens),
        cmocka_unit_test(mistakes_get_their_line_and_never_show_a_token),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
