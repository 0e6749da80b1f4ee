#include "config/host.h"

#include "shm/base/numbers.h"
#include "shm/base/text.h"

#include <arpa/inet.h>
#include <string.h>

struct mc_endpoint mc_host_split(const char *text)
{
    struct mc_endpoint host = {"", ""};
    mc_text_copy(host.name, mc_min(sizeof host.name, strcspn(text, "/") + 1), text);
    char *colon = strrchr(host.name, ':');
    if (colon && !strchr(colon, ']') && !strchr(colon, '@')) {
        mc_text_copy(host.port, sizeof host.port, colon + 1);
        *colon = '\0';
    }
    size_t length = strlen(host.name);
    if (length >= 2 && host.name[0] == '[' && host.name[length - 1] == ']') {
        memmove(host.name, host.name + 1, length - 2);
        host.name[length - 2] = '\0';
    }
    return host;
}

bool mc_host_is_loopback(const char *name)
{
    struct in_addr four;
    struct in6_addr six;
    if (inet_pton(AF_INET, name, &four) == 1)
        return ntohl(four.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, name, &six) == 1)
        return IN6_IS_ADDR_LOOPBACK(&six);
    return strcasecmp(name, "localhost") == 0;
}
