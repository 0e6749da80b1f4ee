/* TCP has no SO_PEERCRED, but the kernel tells whose a socket on this host is: see sock_diag(7). */
#include "tools/gateway/tenants/peers.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <string.h>
#include <unistd.h>

static void put_end(const union gw_address *end, __be32 address[4], __be16 *port)
{
    *port = end->v4.sin_port; /* the same field in both families */
    if (end->any.sa_family == AF_INET6)
        memcpy(address, &end->v6.sin6_addr, sizeof end->v6.sin6_addr);
    else
        address[0] = end->v4.sin_addr.s_addr;
}

bool gw_socket_is_owners(int fd)
{
    union gw_address ours = {0}, theirs = {0};
    if (getsockname(fd, &ours.any, &(socklen_t){sizeof ours}) ||
        getpeername(fd, &theirs.any, &(socklen_t){sizeof theirs}))
        return false;
    struct {
        struct nlmsghdr head;
        struct inet_diag_req_v2 body;
    } query = {{sizeof query, SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST},
               {ours.any.sa_family, IPPROTO_TCP,
                .id.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}};
    put_end(&theirs, query.body.id.idiag_src, &query.body.id.idiag_sport);
    put_end(&ours, query.body.id.idiag_dst, &query.body.id.idiag_dport);
    struct {
        struct nlmsghdr head;
        struct inet_diag_msg body;
    } answer = {0};
    int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (kernel < 0)
        return false;
    if (send(kernel, &query, sizeof query, 0) > 0)
        recv(kernel, &answer, sizeof answer, MSG_DONTWAIT);
    close(kernel);
    /* A socket that has been closed has no inode and passes for root's. Once it is gone, a listener
     * on its port answers in its place. */
    return answer.head.nlmsg_type == SOCK_DIAG_BY_FAMILY && answer.body.idiag_inode &&
           answer.body.id.idiag_dport == ours.v4.sin_port &&
           (answer.body.idiag_uid == geteuid() || answer.body.idiag_uid == 0);
}
