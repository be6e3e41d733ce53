/* An intrusive doubly linked list. Zeroed lists and links are valid and empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define CONTAINER(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

struct link {
    struct link *previous, *next;
    struct list *list;
};

struct list {
    struct link *first, *last;
    size_t length; /* may be read without the lock, through list_is_empty */
};

static inline bool list_is_empty(const struct list *list) {
    return __atomic_load_n(&list->length, __ATOMIC_ACQUIRE) == 0;
}

static inline void list_remove(struct link *link) {
    struct list *list = link->list;
    if (!list)
        return;
    *(link->previous ? &link->previous->next : &list->first) = link->next;
    *(link->next ? &link->next->previous : &list->last) = link->previous;
    __atomic_store_n(&list->length, list->length - 1, __ATOMIC_RELEASE);
    *link = (struct link){0};
}

/* Takes the link off whatever list it was on. */
static inline void list_append(struct list *list, struct link *link) {
    list_remove(link);
    *link = (struct link){.previous = list->last, .list = list};
    *(list->last ? &list->last->next : &list->first) = link;
    list->last = link;
    __atomic_store_n(&list->length, list->length + 1, __ATOMIC_RELEASE);
}

/* Leaves a link that is on another list alone, unless it is to join this one. */
static inline void list_set_member(struct list *list, struct link *link, bool is_member) {
    if (is_member && link->list != list)
        list_append(list, link);
    else if (!is_member && link->list == list)
        list_remove(link);
}
