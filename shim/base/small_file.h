/* Reads a file into a fixed buffer. Never allocates. */
#pragma once

#include <sys/types.h>

/* Like open, but never waits for the writer of a pipe. */
int small_file_open(const char *path);

/* Up to the end or to `capacity`; -1 with errno on failure. */
ssize_t small_file_read(int fd, char *buffer, size_t capacity);
