#include "shim/report/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shim/base/job.h"
#include "shim/base/log.h"

static const char *path_pattern;
/* Static, since a thread inside malloc may have little stack. */
static char path[PATH_MAX], draft[PATH_MAX + 32];
static size_t directory_length;
static int directory_error, path_error;
static bool warned;

static void expand(void) {
    bool fits =
        job_expand_path(path_pattern, path + directory_length, sizeof path - directory_length);
    path_error = fits ? directory_error : ENAMETOOLONG;
}

void destination_start(const char *pattern) {
    path_pattern = pattern;
    if (*pattern != '/') {
        /* getcwd() allocates when the system call fails. */
        if (syscall(SYS_getcwd, path, sizeof path - 1) < 0 || *path != '/') {
            directory_error = ENOENT;
        } else {
            directory_length = strlen(path);
            path[directory_length++] = '/';
        }
    }
    expand();
}

static bool names_the_pid(const char *pattern) {
    for (const char *at = strchr(pattern, '%'); at && at[1]; at = strchr(at + 2, '%'))
        if (at[1] == 'p')
            return true;
    return false;
}

void destination_forked(void) {
    expand();
    if (path_error || names_the_pid(path_pattern))
        return;
    static const char extension[] = ".json";
    size_t stem = strlen(path), length = strlen(extension);
    bool has_extension = stem > length && strcmp(path + stem - length, extension) == 0;
    if (has_extension)
        stem -= length;
    size_t room = sizeof path - stem;
    if ((size_t)snprintf(path + stem, room, ".%d%s", getpid(), has_extension ? extension : "") >=
        room)
        path_error = ENAMETOOLONG;
}

/* A write past this would end the job with SIGXFSZ. */
static uint64_t file_size_limit(void) {
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : UINT64_MAX;
}

static int write_and_rename(void (*compose)(struct json_writer *out)) {
    static struct json_writer out;
    snprintf(draft, sizeof draft, "%s.%d.tmp", path, getpid());
    int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
    int fd = open(draft, flags, 0666);
    if (fd < 0 && errno == EEXIST && unlink(draft) == 0)
        fd = open(draft, flags, 0666);
    if (fd < 0)
        return errno;
    json_begin(&out, fd, file_size_limit());
    compose(&out);
    int error = json_end(&out);
    if (close(fd) != 0 && errno != EINTR && !error)
        error = errno;
    if (!error && rename(draft, path) != 0)
        error = errno;
    if (error)
        unlink(draft);
    return error;
}

/* strerror() may allocate, to translate. */
static const char *describe(int error) {
    switch (error) {
    case ENOENT:
    case ENOTDIR:
        return "its directory does not exist";
    case EACCES:
    case EPERM:
        return "permission denied";
    case EROFS:
        return "the file system is read-only";
    case ENOSPC:
    case EDQUOT:
        return "the disk or the quota is full";
    case EFBIG:
        return "it would pass the limit on file size (ulimit -f)";
    case ENAMETOOLONG:
        return "the path is too long";
    case EMFILE:
    case ENFILE:
        return "too many files are open";
    case EISDIR:
        return "it is a directory, link or device, not a regular file";
    default:
        return "input/output error";
    }
}

void destination_replace(void (*compose)(struct json_writer *out)) {
    int error = path_error;
    struct stat status;
    /* A rename would put a file in the place of /dev/null or /dev/stdout. */
    if (!error && lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
        error = EISDIR;
    if (!error)
        error = write_and_rename(compose);
    if (error && !warned) {
        warned = true;
        log_warn("cannot write the report %s: %s", path_error ? path_pattern : path,
                 describe(error));
    }
}
