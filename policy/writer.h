/* Builds one line in a fixed buffer. libc's printf may allocate and reads the locale. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct writer {
    char *buffer;
    size_t capacity;
    size_t length; /* of all that was written, whether or not it fitted */
};

struct writer writer_on(char *buffer, size_t capacity);

/* Knows %s, %.*s, %u, %llu and %%. Control characters become `?`. */
void writer_add(struct writer *writer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Gives the cause of a failure, and is false. */
#define refuse(writer, ...) (writer_add(writer, __VA_ARGS__), false)
