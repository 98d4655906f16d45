/* An intrusive, circular, doubly linked list. The head and each link are a `struct list`. */
#pragma once

#include "base/memory.h"

#include <stdbool.h>

struct list {
    struct list *next;
    struct list *previous;
};

static inline void list_init(struct list *list)
{
    list->next = list->previous = list;
}

/* Of a head: it has no items. Of an initialised link: it is in no list. */
static inline bool list_empty(const struct list *list)
{
    return list->next == list;
}

static inline void list_append(struct list *head, struct list *link)
{
    link->previous = head->previous;
    link->next = head;
    head->previous->next = link;
    head->previous = link;
}

/* Leaves `other` empty. */
static inline void list_append_all(struct list *head, struct list *other)
{
    if (list_empty(other))
        return;
    other->next->previous = head->previous;
    head->previous->next = other->next;
    other->previous->next = head;
    head->previous = other->previous;
    list_init(other);
}

/* Harmless on an initialised link that is in no list. */
static inline void list_remove(struct list *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
    list_init(link);
}

/* The body may remove the current link, and no other. */
#define LIST_EACH(link, head)                                                                                \
    for (struct list *link = (head)->next, *link##_next = link->next; link != (head);                        \
         link = link##_next, link##_next = link->next)
