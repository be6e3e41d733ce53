#include "command/tune/overlap.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "command/present/words.h"

const char overlap_caution[] =
    "Under paging = overlap, a kernel that reaches paged memory through a pointer that is not "
    "among its arguments can stop the job with an illegal address. That did not show in these "
    "runs, but it depends on timing and on the input. Keep overlap only if the job has no such "
    "kernel; otherwise set paging = auto.";

static const char fault[] = "the GPU touched memory that it cannot reach";

const char *overlap_log(const struct trial *trial) {
    return !trial->without_shim && trial->candidate.paging == PAGING_OVERLAP
               ? formatted("%s.log", trial->files)
               : NULL;
}

const char *overlap_fault(const struct trial *trial) {
    const char *path = overlap_log(trial);
    FILE *log = path ? fopen(path, "re") : NULL;
    if (!log)
        return NULL;
    char *line = NULL;
    size_t size = 0;
    bool has_faulted = false;
    while (!has_faulted && getline(&line, &size, log) >= 0)
        has_faulted = strstr(line, fault) != NULL;
    free(line);
    fclose(log);
    return has_faulted ? fault : NULL;
}
