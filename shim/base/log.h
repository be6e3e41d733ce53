/* Messages to stderr or the log file. Safe inside malloc; errno is kept. */
#pragma once

#include <stdatomic.h>

#include "policy/policy.h"

/* `file` is a path pattern, or empty for stderr. It must outlive every message. */
void log_configure(enum log_level level, const char *file);

bool log_enabled(enum log_level level);
void log_write(enum log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define log_warn(...) log_write(LOG_WARN, __VA_ARGS__)
#define log_info(...) log_write(LOG_INFO, __VA_ARGS__)
#define log_debug(...) log_write(LOG_DEBUG, __VA_ARGS__)

/* Once a process for each place that it is written. */
#define log_warn_once(...)                                                                         \
    do {                                                                                           \
        static atomic_flag said = ATOMIC_FLAG_INIT;                                                \
        if (!atomic_flag_test_and_set(&said))                                                      \
            log_warn(__VA_ARGS__);                                                                 \
    } while (0)
