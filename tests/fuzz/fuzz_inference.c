/* The body of a call: KServe's JSON, whose elements must survive being written, or a .npy file. */
#include "tests/fuzz/support.h"
#include "tools/formats/samples/npy.h"
#include "tools/gateway/parse/elements.h"
#include "tools/gateway/parse/inference.h"

#include <math.h>

enum { LENGTH_MAX = 1 << 16 };

static void check_round_trip(const struct gw_array *array, const char *data)
{
    char *text;
    size_t text_bytes, size = mc_type_size(array->type);
    FILE *out = open_memstream(&text, &text_bytes);
    fputc('[', out);
    gw_elements_write(out, array->type, data, array->length);
    fputc(']', out);
    fclose(out);
    REQUIRE(text_bytes <= 2 + array->length * gw_elements_text_bytes(array->type));
    json_t *json = json_loads(text, JSON_DECODE_INT_AS_REAL, NULL);
    REQUIRE(json && json_array_size(json) == array->length);
    char *again = malloc(array->length * size + !array->length);
    REQUIRE(!gw_elements_read(text, array, &(void *){again}, 1, NULL));
    for (uint64_t i = 0; i < array->length; i++)
        REQUIRE(isnan(gw_elements_value(array->type, data, i))
                    ? isnan(gw_elements_value(array->type, again, i))
                    : memcmp(data + i * size, again + i * size, size) == 0);
    json_decref(json);
    free(again);
    free(text);
}

static void check_input(const struct gw_tensor *input)
{
    const struct gw_array *array = &input->array;
    uint64_t product = 1, size = mc_type_size(array->type);
    REQUIRE(*input->name && size && array->rank >= 1 && array->rank <= MC_RANK_MAX);
    for (uint32_t i = 0; i < array->rank; i++)
        REQUIRE(!__builtin_mul_overflow(product, array->shape[i], &product));
    REQUIRE(product == array->length && product <= INT64_MAX / size);
    if (!input->data || array->length > LENGTH_MAX)
        return;
    uint64_t count = array->shape[0] == 2 ? 2 : 1;
    char *data = malloc(array->length * size + !array->length);
    void *rows[] = {data, data + array->length / 2 * size};
    struct mc_error err = {0};
    int rc = gw_elements_read(input->data, array, rows, count, &err);
    if (rc)
        REQUIRE(rc < 0 && err.code == rc && err.message[0]);
    else
        check_round_trip(array, data);
    free(data);
}

static void check_npy(char *file, size_t size)
{
    struct mc_npy npy;
    struct mc_error err = {0};
    int rc = mc_npy_parse("it", file, size, &npy, &err);
    if (rc) {
        REQUIRE(rc == MC_ERR_AGAIN ? npy.header_bytes > size : err.code == rc && err.message[0]);
        return;
    }
    REQUIRE(npy.header_bytes >= MC_NPY_START_BYTES && npy.header_bytes <= size);
    REQUIRE(npy.dims.rank && npy.dims.sizes[0] * mc_dims_slice(&npy.dims) == npy.count);
    REQUIRE(!npy.is_plain || npy.stored_bytes == npy.count * mc_type_size(npy.type));
    if (npy.stored_bytes > size - npy.header_bytes)
        return;
    void *plain = malloc(npy.count * mc_type_size(npy.type) + !npy.count);
    rc = mc_npy_convert(&npy, file, &plain, 1, &err);
    REQUIRE(!rc || (err.code == rc && err.message[0]));
    free(plain);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct gw_inference inference;
    char *text = memcpy(calloc(size + 1, 1), data, size);
    struct mc_error err = {0};
    int rc = gw_inference_parse(text, size, &inference, &err);
    REQUIRE(!rc || (rc < 0 && err.code == rc && err.message[0]));
    for (uint32_t i = 0; !rc && i < inference.input_count; i++)
        check_input(&inference.inputs[i]);
    for (uint32_t i = 0; !rc && i < inference.wish_count; i++)
        REQUIRE(*inference.wishes[i].name);
    json_decref(inference.json);
    check_npy(text, size);
    free(text);
    return 0;
}
