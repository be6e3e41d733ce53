/* job [PATTERN]: prints "ID RANK RANKS_ON_NODE", or the pattern expanded into 128 bytes. */
#include <stdio.h>

#include "shim/base/job.h"

int main(int argc, char **argv) {
    char path[128];
    if (argc < 2)
        printf("%s %d %d\n", job_id() ? job_id() : "none", job_rank(), job_ranks_on_node());
    else
        puts(job_expand_path(argv[1], path, sizeof path) ? path : "does not fit");
    return 0;
}
