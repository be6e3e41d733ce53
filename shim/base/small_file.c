#include "shim/base/small_file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

int small_file_open(const char *path) {
    return TEMP_FAILURE_RETRY(open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
}

ssize_t small_file_read(int fd, char *buffer, size_t capacity) {
    size_t length = 0;
    while (length < capacity) {
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, buffer + length, capacity - length));
        if (got < 0)
            return -1;
        if (got == 0)
            break;
        length += (size_t)got;
    }
    return (ssize_t)length;
}
