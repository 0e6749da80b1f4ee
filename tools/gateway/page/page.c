#include "tools/gateway/page/page.h"

#include <string.h>

/* Only the gateway's own files and routes; and no string becomes markup, even by a script's slip.
 */
#define POLICY                                                                                     \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "                    \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "            \
    "require-trusted-types-for 'script'; trusted-types 'none'"

static const struct file {
    const char *name, *type, *text;
} files[] = {
#include "page.inc"
};

int gw_page(struct gw_exchange *exchange)
{
    const char *name = exchange->request.subject ?: "index.html";
    for (const struct file *file = files; file < files + MC_COUNT(files); file++) {
        if (strcmp(file->name, name) == 0) {
            exchange->reply.type = file->type;
            exchange->reply.policy = POLICY;
            return gw_reply_add(exchange, file->text, strlen(file->text));
        }
    }
    return mc_fail(&exchange->err, MC_ERR_NOT_FOUND, "the page has no such file");
}
