/* A request to the gateway, a line each: method, target, the body's size, and Authorization. */
#include "config/host.h"
#include "tests/fuzz/support.h"
#include "tools/gateway/parse/wrapper.h"
#include "tools/gateway/server.h"
#include "tools/gateway/tenants/settings.h"
#include "tools/gateway/v1/v1.h"

#define TOKEN "0123456789abcdef"

static uint64_t check_input(const struct gw_array *input, uint64_t left_bytes)
{
    uint64_t product = 1, size = mc_type_size(input->type);
    REQUIRE(size && input->rank <= MC_RANK_MAX && input->length <= left_bytes / size);
    for (uint32_t i = 0; i < input->rank; i++)
        REQUIRE(!__builtin_mul_overflow(product, input->shape[i], &product));
    REQUIRE(!input->rank || product == input->length);
    return input->length * size;
}

static void check_fields(const struct gw_request *request)
{
    uint64_t bytes = request->state_bytes, inputs = 0;
    REQUIRE(bytes <= request->body_bytes);
    for (uint32_t i = 0; i < request->field_count; i++) {
        const struct gw_field *field = &request->fields[i];
        REQUIRE(field->name || field->kind == GW_LINK || field->kind == GW_OUTPUT);
        REQUIRE(field->value && field->step < MC_TASKFILE_STEPS_MAX);
        REQUIRE(field->kind != GW_TERM || strcmp(field->name, "tenant") != 0);
        inputs += field->kind == GW_INPUT;
        if (field->kind == GW_INPUT)
            bytes += check_input(&field->input, request->body_bytes - bytes);
    }
    REQUIRE(inputs == request->input_count && inputs <= GW_INPUTS_MAX);
    REQUIRE(request->route->is_document || request->route->finish == gw_batch_push
                ? !inputs
                : bytes == request->body_bytes);
    for (uint32_t i = 0; i < request->step_count; i++) {
        json_t *name = json_string(request->names[i].text);
        REQUIRE(request->functions[i] && name);
        json_decref(name);
    }
}

static void check_authorization(const char *header)
{
    struct gw_tenant tenant = {.token = TOKEN};
    struct gw_settings settings = {.tenants = &tenant, .tenant_count = 1, .has_tokens = true};
    if (gw_settings_tenant(&settings, header))
        REQUIRE(strcmp(strrchr(header, ' ') + 1, TOKEN) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct gw_request request;
    char *text = strndup((const char *)data, size), *rest = text;
    const char *method = strsep(&rest, "\n"), *target = strsep(&rest, "\n");
    const char *length = strsep(&rest, "\n");
    if (length) {
        struct mc_error err = {0};
        int rc =
            gw_request_parse(gw_routes, method, target, strtoull(length, NULL, 10), &request, &err);
        if (!rc)
            rc = gw_request_fit(&request, &err);
        if (rc)
            REQUIRE(rc < 0 && err.code == rc && err.message[0]);
        else
            check_fields(&request);
        check_authorization(rest);
        gw_wrapper_check_headers(rest, NULL, &(bool){false}, NULL);
        mc_host_is_loopback(mc_host_split(target).name);
    }
    gw_wrapper_check_bytes(data, size, MC_F32, NULL);
    free(text);
    return 0;
}
