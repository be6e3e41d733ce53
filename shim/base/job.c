#include "shim/base/job.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "policy/numbers.h"
#include "shim/base/hash.h"

static const char *text_of(const char *variable) {
    const char *text = secure_getenv(variable);
    return text && *text ? text : NULL;
}

int job_number(const char *variable) {
    const char *text = text_of(variable);
    struct span rest = span_of(text ? text : "");
    uint64_t number;
    return number_take(&rest, &number) && rest.length == 0 && number <= INT_MAX ? (int)number : -1;
}

static int first_number(const char *const *variables, int at_least) {
    for (; *variables; variables++) {
        int number = job_number(*variables);
        if (number >= at_least)
            return number;
    }
    return -1;
}

static const char *outer_job_id(void) {
    static const char *const variables[] = {"SLURM_JOB_ID", "SLURM_JOBID", "PBS_JOBID", "LSB_JOBID",
                                            NULL};
    for (const char *const *variable = variables; *variable; variable++)
        if (text_of(*variable))
            return text_of(*variable);
    /* Too common a name to trust without another sign of Grid Engine. */
    return text_of("SGE_ROOT") || text_of("SGE_TASK_ID") ? text_of("JOB_ID") : NULL;
}

/* Flux comes first because it often runs inside another scheduler's job. */
const char *job_id(void) {
    return text_of("FLUX_JOB_ID") ? text_of("FLUX_JOB_ID") : outer_job_id();
}

struct step_name {
    struct writer out;
    uint64_t hash; /* of all that was added, whether or not it fitted */
};

static void add_plain(struct step_name *name, struct span text) {
    while (text.length > 0) {
        /* Flux starts an id with a hooked f, and takes a plain one for it. */
        char letter = 'f';
        if (!span_skip(&text, "\xc6\x92")) {
            letter = *text.at;
            text = span_from(text, 1);
        }
        name->hash = hash_word(name->hash + (unsigned char)letter);
        bool is_plain = (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
                        (letter >= '0' && letter <= '9') || letter == '-' ||
                        (letter == '.' && name->out.length > 0);
        writer_add(&name->out, "%.*s", 1, is_plain ? &letter : "_");
    }
}

static void add_part(struct step_name *name, const char *kind, struct span text) {
    add_plain(name, span_of(name->out.length > 0 ? "." : ""));
    add_plain(name, span_of(kind));
    add_plain(name, text);
}

/* A Flux id is unique only within its instance. The path is "/OUTERMOST/.../ID". */
static void add_flux_parents(struct step_name *name) {
    const char *path = text_of("FLUX_JOB_ID_PATH");
    for (const char *end; path && (end = strchr(path, '/')); path = end + 1)
        if (end > path)
            add_part(name, "", (struct span){path, (size_t)(end - path)});
}

void job_step(char step[JOB_MAX_STEP]) {
    struct step_name name = {.out = writer_on(step, JOB_MAX_STEP)};
    bool in_flux = text_of("FLUX_JOB_ID");
    /* mpirun's ranks are in a Slurm step on the other nodes only. */
    bool in_mpirun = text_of("OMPI_COMM_WORLD_RANK") && text_of("PMIX_NAMESPACE");
    if (in_flux && outer_job_id())
        add_part(&name, "", span_of(outer_job_id()));
    if (job_number("SLURM_RESTART_COUNT") > 0)
        add_part(&name, "restart", span_of(text_of("SLURM_RESTART_COUNT")));
    else if (text_of("LSB_RESTART"))
        add_part(&name, "restart", span_of(""));
    /* salloc's shell has a step id near 2^32, which is no number here. */
    if (job_number("SLURM_STEP_ID") >= 0 && !in_mpirun)
        add_part(&name, "step", span_of(text_of("SLURM_STEP_ID")));
    else if (text_of("PALS_APID") && !in_flux && !in_mpirun)
        add_part(&name, "mpi", span_of(text_of("PALS_APID")));
    if (in_flux)
        add_flux_parents(&name);
    if (in_mpirun)
        add_part(&name, "mpi", span_of(text_of("PMIX_NAMESPACE")));

    if (name.out.length == 0) {
        writer_add(&name.out, "nostep");
    } else if (name.out.length >= JOB_MAX_STEP) {
        enum { ROOM = sizeof "-18446744073709551615" };
        struct writer tail = writer_on(step + JOB_MAX_STEP - ROOM, ROOM);
        writer_add(&tail, "-%llu", (unsigned long long)name.hash);
    }
}

/* torchrun, DeepSpeed and Accelerate set all three. RANK alone is too common a name to trust. */
static bool is_training_worker(void) {
    return job_number("RANK") >= 0 && job_number("LOCAL_RANK") >= 0 && job_number("WORLD_SIZE") > 0;
}

/* The innermost launcher comes first: under mpirun, Slurm's variables describe the batch script or
 * MPI's daemon. */
int job_rank(void) {
    if (is_training_worker())
        return job_number("RANK");
    static const char *const variables[] = {"HOROVOD_RANK",
                                            "OMPI_COMM_WORLD_RANK",
                                            "MV2_COMM_WORLD_RANK",
                                            "PALS_RANKID",
                                            "PMI_RANK",
                                            "PMIX_RANK",
                                            "JSM_NAMESPACE_RANK",
                                            "FLUX_TASK_RANK",
                                            "SLURM_PROCID",
                                            "PBS_VNODENUM",
                                            NULL};
    return first_number(variables, 0);
}

/* "2(x3),1" is two tasks on each of three nodes, then one on the fourth. */
static int slurm_tasks_on_node(void) {
    const char *list = text_of("SLURM_STEP_TASKS_PER_NODE");
    int node_id = job_number("SLURM_NODEID");
    uint64_t node = node_id < 0 ? 0 : (uint64_t)node_id;
    struct span rest = span_of(list ? list : "");
    do {
        uint64_t tasks;
        uint64_t nodes = 1;
        if (!number_take(&rest, &tasks) || tasks == 0 || tasks > INT_MAX)
            break;
        if (span_skip(&rest, "(x") && !(number_take(&rest, &nodes) && span_skip(&rest, ")")))
            break;
        if (node < nodes)
            return (int)tasks;
        node -= nodes;
    } while (span_skip(&rest, ","));
    return 1;
}

static int tasks_on_node(void) {
    static const char *const variables[] = {"OMPI_COMM_WORLD_LOCAL_SIZE",
                                            "MV2_COMM_WORLD_LOCAL_SIZE",
                                            "MPI_LOCALNRANKS",
                                            "PALS_LOCAL_SIZE",
                                            "PMI_LOCAL_SIZE",
                                            "JSM_NAMESPACE_LOCAL_SIZE",
                                            NULL};
    int ranks = first_number(variables, 1);
    if (ranks > 0)
        return ranks;
    int tasks = job_number("FLUX_JOB_SIZE");
    int nodes = job_number("FLUX_JOB_NNODES");
    return tasks > 0 && nodes > 0 ? (tasks - 1) / nodes + 1 : slurm_tasks_on_node();
}

int job_ranks_on_node(void) {
    static const char *const sizes[] = {"LOCAL_WORLD_SIZE", "LOCAL_SIZE", NULL};
    int workers = is_training_worker() ? first_number(sizes, 1) : job_number("HOROVOD_LOCAL_SIZE");
    int ranks;
    if (workers < 1)
        return tasks_on_node();
    /* Each task runs a torchrun of its own. Without one, a script may have made each task a worker.
     */
    return text_of("TORCHELASTIC_RUN_ID") &&
                   !__builtin_mul_overflow(workers, tasks_on_node(), &ranks)
               ? ranks
               : workers;
}

/* Whatever it holds, the name stays within one component of the path. */
static void add_name(struct writer *path, const char *name) {
    for (const char *at = name; *at; at++)
        writer_add(path, "%.*s", 1, *at == '/' || (*at == '.' && at == name) ? "_" : at);
}

static void add_job(struct writer *path) {
    /* In LSF and Grid Engine, the jobs of an array share one id. */
    static const char *const array_indexes[] = {"LSB_JOBINDEX", "SGE_TASK_ID", NULL};
    const char *id = job_id();
    int index = first_number(array_indexes, 1);
    add_name(path, id ? id : "nojob");
    if (id && index > 0)
        writer_add(path, ".%u", (unsigned)index);
}

static void add_step(struct writer *path) {
    char step[JOB_MAX_STEP];
    job_step(step);
    writer_add(path, "%s", step);
}

static void add_host(struct writer *path) {
    struct utsname system;
    add_name(path, uname(&system) == 0 && system.nodename[0] ? system.nodename : "localhost");
}

size_t job_directory(char *path, size_t capacity) {
    /* getcwd() allocates when the system call fails. */
    if (syscall(SYS_getcwd, path, capacity - 1) < 0 || *path != '/')
        return 0;
    size_t length = strlen(path);
    path[length] = '/';
    return length + 1;
}

bool job_expand_path(const char *pattern, char *path, size_t capacity) {
    struct writer out = writer_on(path, capacity);
    for (const char *at = pattern; *at; at++) {
        int code = *at == '%' && at[1] ? *++at : 0;
        if (code == 'p')
            writer_add(&out, "%u", (unsigned)getpid());
        else if (code == 'r')
            writer_add(&out, "%u", job_rank() < 0 ? 0U : (unsigned)job_rank());
        else if (code == 'j')
            add_job(&out);
        else if (code == 's')
            add_step(&out);
        else if (code == 'h')
            add_host(&out);
        else
            writer_add(&out, "%s%.*s", code && code != '%' ? "%" : "", 1, at);
    }
    return out.length < capacity;
}
