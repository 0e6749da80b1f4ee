/* A colouring of three vertices, read against each kind of names. */
#include "tests/fuzz/support.h"
#include "tools/formats/colors.h"
#include "tools/formats/graph.h"

static const char *const texts[] = {"p edge 3 0\n", "-5 0\n0 70\n", "a,b c\n\"#\"\"\",a\n"};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct mc_graph graphs[MC_COUNT(texts)];
    const char *path = fuzz_file(data, size);
    for (size_t i = 0; i < MC_COUNT(texts); i++) {
        if (!graphs[i].rows)
            REQUIRE(!mc_graph_read_memory("g", texts[i], strlen(texts[i]), NULL, &graphs[i], NULL));
        int32_t colors[3];
        struct mc_error err = {0};
        int rc = mc_colors_read(path, graphs[i].names, colors, MC_COUNT(colors), &err);
        if (rc)
            fuzz_check_error(rc, &err);
        else
            REQUIRE(colors[0] >= 0 && colors[1] >= 0 && colors[2] >= 0);
    }
    return 0;
}
