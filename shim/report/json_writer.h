/* Streams JSON to a descriptor. Never allocates. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct json_writer {
    int fd;
    int error;     /* errno of the first write that failed */
    uint64_t room; /* bytes that may still be written */
    unsigned depth;
    bool has_items; /* the innermost object or array */
    size_t used;
    char buffer[16384];
};

void json_begin(struct json_writer *out, int fd, uint64_t room);
/* Returns 0, or the errno of the first write that failed. */
int json_end(struct json_writer *out);

/* `key` is NULL outside an object. `bracket` is one of {}[]. */
void json_open(struct json_writer *out, const char *key, char bracket);
void json_close(struct json_writer *out, char bracket);

/* NULL gives null. A byte that is not UTF-8 becomes the four characters \xNN. */
void json_text(struct json_writer *out, const char *key, const char *text);
void json_number(struct json_writer *out, const char *key, uint64_t number);
void json_flag(struct json_writer *out, const char *key, bool flag);
