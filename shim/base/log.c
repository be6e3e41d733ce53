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
#include "shim/base/outlet.h"

enum { MAX_LINE = 2560 };

static enum log_level threshold = LOG_WARN;
static const char *file_pattern = "";
/* Where a relative pattern starts, as the program may change its folder. */
static char directory[PATH_MAX];
static size_t directory_length;

void log_configure(enum log_level level, const char *file) {
    threshold = level;
    file_pattern = file;
    directory_length = *file && *file != '/' ? job_directory(directory, sizeof directory) : 0;
    outlet_note_stderr();
}

bool log_enabled(enum log_level level) {
    return level <= threshold;
}

/* A negative `fd` stands for stderr. */
static bool write_line(int fd, const char *line) {
    return (fd >= 0 || outlet_has_stderr()) &&
           outlet_write(fd < 0 ? STDERR_FILENO : fd, line, strlen(line));
}

static void deliver(int fd, const char *line) {
    static atomic_uint lost;
    unsigned missed = atomic_exchange(&lost, 0);
    char notice[64];
    snprintf(notice, sizeof notice, "mmshim: %u messages could not be written\n", missed);
    if (missed > 0 && !write_line(fd, notice))
        lost += missed + 1;
    else if (!write_line(fd, line))
        lost++;
}

/* Opened for each message: programs close or reuse descriptors that they did not open. */
static int open_log_file(void) {
    char path[PATH_MAX];
    memcpy(path, directory, directory_length);
    errno = ENAMETOOLONG;
    int fd =
        job_expand_path(file_pattern, path + directory_length, sizeof path - directory_length)
            ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0666)
            : -1;
    static atomic_flag said = ATOMIC_FLAG_INIT;
    if (fd < 0 && !atomic_flag_test_and_set(&said)) {
        snprintf(path, sizeof path, "mmshim: cannot open log_file %s (%m); using stderr\n",
                 file_pattern);
        write_line(-1, path);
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
    size_t room = sizeof line - length - 1;
    if ((size_t)vsnprintf(line + length, room, format, arguments) >= room)
        memcpy(line + length + room - sizeof "...", "...", sizeof "...");
    va_end(arguments);
    line[strlen(line)] = '\n';

    int fd = *file_pattern ? open_log_file() : -1;
    deliver(fd, line);
    if (fd >= 0)
        close(fd);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
}
