#include "tests/drivers/cuda/journal.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/drivers/cuda/settings.h"

enum { LINE = 512, VIOLATION_STATUS = 99 };

static atomic_size_t violations;

static void write_line(int file, const char *prefix, const char *text) {
    char line[LINE + 64];
    int length = snprintf(line, sizeof line, "%s%s pid=%d\n", prefix, text, (int)getpid());
    if (write(file, line, (size_t)length) != length)
        abort();
}

void journal(const char *format, ...) {
    if (!*settings.log)
        return;
    char text[LINE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    /* Opened for each line, as the program may close any descriptor. */
    int file = open(settings.log, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
    if (file < 0) {
        write_line(STDERR_FILENO, "sim: ", "cannot open SIM_LOG");
        abort();
    }
    write_line(file, "", text);
    close(file);
}

void violation(const char *format, ...) {
    char text[LINE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    violations++;
    journal("violation %s", text);
    write_line(STDERR_FILENO, "sim: violation: ", text);
    if (settings.fatal)
        _exit(VIOLATION_STATUS);
}

size_t violation_count(void) {
    return violations;
}
