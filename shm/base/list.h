/* Intrusive circular lists. A list's head and its members' links are the same type. */
#ifndef MC_BASE_LIST_H
#define MC_BASE_LIST_H

#include <stdbool.h>
#include <stddef.h>

struct mc_link {
    struct mc_link *next;
    struct mc_link *previous;
};

static inline void mc_list_init(struct mc_link *link)
{
    link->next = link->previous = link;
}

/* Of a member's link: it is in no list. */
static inline bool mc_list_is_empty(const struct mc_link *head)
{
    return head->next == head;
}

/* Before `place`; with a head as the place, at the end of its list. */
static inline void mc_list_append(struct mc_link *place, struct mc_link *link)
{
    link->next = place;
    link->previous = place->previous;
    place->previous->next = link;
    place->previous = link;
}

/* Harmless on a link that is in no list. */
static inline void mc_list_remove(struct mc_link *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
    mc_list_init(link);
}

static inline void *mc_list_member(const struct mc_link *head, const struct mc_link *link,
                                   size_t offset)
{
    return link == head ? NULL : (char *)link - offset;
}

#define MC_CONTAINER(pointer, type, field) ((type *)((char *)(pointer)-offsetof(type, field)))

/* NULL at the end of the list. */
#define MC_LIST_FIRST(head, type, field)                                                           \
    ((type *)mc_list_member((head), (head)->next, offsetof(type, field)))
#define MC_LIST_NEXT(head, item, type, field)                                                      \
    ((type *)mc_list_member((head), (item)->field.next, offsetof(type, field)))

/* The body may remove `item`, but no other member. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `type` and `item` make a declaration */
#define MC_LIST_EACH(type, item, head, field)                                                      \
    for (type *item = MC_LIST_FIRST(head, type, field), *item##_next;                              \
         item && (item##_next = MC_LIST_NEXT(head, item, type, field), true); item = item##_next)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
