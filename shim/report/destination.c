#include "shim/report/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shim/base/job.h"
#include "shim/base/log.h"
#include "shim/base/small_file.h"

static const char *path_pattern, *own_step;
/* Static, since a thread inside malloc may have little stack. */
static char path[PATH_MAX], draft[PATH_MAX + JOB_MAX_STEP + 32];
static size_t directory_length;
static int directory_error, path_error;
static bool warned;
static bool may_be_taken; /* by another step; until the first write has settled the name */

static bool pattern_has(char code) {
    for (const char *at = strchr(path_pattern, '%'); at && at[1]; at = strchr(at + 2, '%'))
        if (at[1] == code)
            return true;
    return false;
}

static void expand(void) {
    bool fits =
        job_expand_path(path_pattern, path + directory_length, sizeof path - directory_length);
    path_error = fits ? directory_error : ENAMETOOLONG;
    may_be_taken = job_id() && pattern_has('j');
}

void destination_start(const char *pattern, const char *step) {
    own_step = step;
    path_pattern = pattern;
    if (*pattern != '/' && (directory_length = job_directory(path, sizeof path)) == 0)
        directory_error = ENOENT;
    expand();
}

/* "r.json" becomes "r.TAG.json", which the globs that match every rank still find. */
static void tag_path(const char *tag) {
    static const char extension[] = ".json";
    size_t stem = strlen(path), length = strlen(extension);
    bool has_extension = stem > length && strcmp(path + stem - length, extension) == 0;
    if (has_extension)
        stem -= length;
    size_t room = sizeof path - stem;
    if ((size_t)snprintf(path + stem, room, ".%s%s", tag, has_extension ? extension : "") >= room)
        path_error = ENAMETOOLONG;
}

void destination_forked(void) {
    expand();
    if (path_error || pattern_has('p'))
        return;
    char pid[sizeof "-2147483648"];
    snprintf(pid, sizeof pid, "%d", getpid());
    tag_path(pid);
}

static bool holds_another_steps_report(void) {
    static const char key[] = "\n  \"step\": \"";
    static char head[4096]; /* the field is among a report's first */
    int fd = small_file_open(path);
    if (fd < 0)
        return false;
    ssize_t length = small_file_read(fd, head, sizeof head - 1);
    close(fd);
    head[length < 0 ? 0 : length] = '\0';
    const char *step = strstr(head, key);
    if (!step)
        return false;
    step += strlen(key);
    return strncmp(step, own_step, strlen(own_step)) != 0 || step[strlen(own_step)] != '"';
}

static int path_refusal(void) {
    struct stat status;
    /* A rename would put a file in the place of /dev/null or /dev/stdout. */
    if (!path_error && lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return EISDIR;
    return path_error;
}

static int publish_draft(void) {
    if (may_be_taken) {
        may_be_taken = false;
        /* Steps may start together, and link() gives the name to only one of them. */
        if (link(draft, path) == 0) {
            unlink(draft);
            return 0;
        }
        if (holds_another_steps_report())
            tag_path(own_step);
        int error = path_refusal();
        if (error)
            return error;
    }
    return rename(draft, path) == 0 ? 0 : errno;
}

/* A write past this would end the job with SIGXFSZ. */
static uint64_t file_size_limit(void) {
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : UINT64_MAX;
}

static int write_and_rename(void (*compose)(struct json_writer *out)) {
    static struct json_writer out;
    /* Steps on other nodes, or in other containers, may have this pid and this path. */
    snprintf(draft, sizeof draft, "%s.%d%s%s.tmp", path, getpid(), may_be_taken ? "." : "",
             may_be_taken ? own_step : "");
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
    if (!error)
        error = publish_draft();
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
    int error = path_refusal();
    if (!error)
        error = write_and_rename(compose);
    if (error && !warned) {
        warned = true;
        log_warn("cannot write the report %s: %s", path_error ? path_pattern : path,
                 describe(error));
    }
}
