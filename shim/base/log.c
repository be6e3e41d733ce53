#include "shim/base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "shim/base/job.h"

enum { MAX_LINE = 2560 };

static enum log_level threshold = LOG_WARN;
static const char *file_pattern = "";

void log_configure(enum log_level level, const char *file) {
    threshold = level;
    file_pattern = file;
}

bool log_enabled(enum log_level level) {
    return level <= threshold;
}

static void write_all(int fd, const char *text, size_t length) {
    while (length > 0) {
        ssize_t written = write(fd, text, length);
        if (written < 0 && errno == EINTR)
            continue;
        if (written <= 0)
            return;
        text += written;
        length -= (size_t)written;
    }
}

/* Opened for each message: programs close or reuse descriptors that they did not open. */
static int open_log_file(void) {
    char path[PATH_MAX];
    errno = ENAMETOOLONG;
    int fd = job_expand_path(file_pattern, path, sizeof path)
                 ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0666)
                 : -1;
    static atomic_flag said = ATOMIC_FLAG_INIT;
    if (fd < 0 && !atomic_flag_test_and_set(&said)) {
        snprintf(path, sizeof path, "mmshim: cannot open log_file %s (%m); using stderr\n",
                 file_pattern);
        write_all(STDERR_FILENO, path, strlen(path));
    }
    return fd;
}

void log_write(enum log_level level, const char *format, ...) {
    if (!log_enabled(level))
        return;
    int saved_errno = errno;
    /* malloc is no cancellation point, but open and write are. */
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);

    char line[MAX_LINE] = "mmshim: ";
    size_t length = strlen(line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + length, sizeof line - length - 1, format, arguments);
    va_end(arguments);
    length = strlen(line);
    line[length++] = '\n';

    int fd = *file_pattern ? open_log_file() : -1;
    write_all(fd < 0 ? STDERR_FILENO : fd, line, length);
    if (fd >= 0)
        close(fd);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
}
