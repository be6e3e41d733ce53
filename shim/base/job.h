/* Who this process is within a batch job, from the scheduler's and MPI's variables. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

const char *job_id(void); /* NULL outside a job */
int job_rank(void);       /* -1 outside a parallel job */
int job_ranks_on_node(void);

enum { JOB_MAX_STEP = 96 };

/* What tells apart the launches that share a job id, as in "restart1.step0"; "nostep" if nothing
 * does. It needs no quoting in a file's name or in JSON. */
void job_step(char step[JOB_MAX_STEP]);

/* Expands %p, %r, %j, %s, %h and %%; false when the result does not fit. */
bool job_expand_path(const char *pattern, char *path, size_t capacity);

/* Writes the working directory and a slash, and gives their length; 0 if there is none. */
size_t job_directory(char *path, size_t capacity);

/* The whole number in a variable; -1 when it is unset or holds anything else. */
int job_number(const char *variable);
