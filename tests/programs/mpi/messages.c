/* Point-to-point calls on paged heap blocks. A part is large enough for the single-copy path. */
#include <dlfcn.h>

#include "tests/programs/mpi/ranks.h"

static void blocking(void) {
    char *array = array_on_card(seed_of(rank));
    if (rank == 0) {
        MPI_Send(array, PART_WORDS, WORD, peer, 0, WORLD);
        MPI_Ssend(array + PART, PART_WORDS, WORD, peer, 0, WORLD);
    } else {
        MPI_Message message;
        MPI_Recv(array + 4 * PART, PART_WORDS, WORD, peer, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Mprobe(peer, 0, WORLD, &message, MPI_STATUS_IGNORE);
        MPI_Mrecv(array + 5 * PART, PART_WORDS, WORD, &message, MPI_STATUS_IGNORE);
        EXPECT(gpu_holds(ADDRESS(array + 4 * PART), 2 * PART, seed_of(peer)));
    }
    MPI_Sendrecv(array + 2 * PART, PART_WORDS, WORD, peer, 0, array + 7 * PART, PART_WORDS, WORD,
                 peer, 0, WORLD, MPI_STATUS_IGNORE);
    EXPECT_HELD(array, NONE);
    EXPECT(is_part_of(array + 7 * PART, peer, 2));
    free(array);
}

/* The receiver starts only when the sender's kernel has run. */
static void halo(void) {
    char *array = array_on_card(seed_of(rank));
    MPI_Request requests[2];
    MPI_Isend(array, PART_WORDS, WORD, peer, 0, WORLD, &requests[0]);
    gpu_add(ADDRESS(array + PART), PART, 5, NULL);
    EXPECT_HELD(array, "X.......");
    MPI_Barrier(WORLD);
    MPI_Irecv(array + 7 * PART, PART_WORDS, WORD, peer, 0, WORLD, &requests[1]);
    gpu_add(ADDRESS(array + PART), PART, 5, NULL);
    EXPECT_HELD(array, "X......X");
    MPI_Status statuses[2];
    MPI_Waitall(2, requests, statuses);
    gpu_add(ADDRESS(array + 7 * PART), PART, 3, NULL);
    EXPECT_HELD(array, NONE);
    EXPECT(gpu_holds(ADDRESS(array + 7 * PART), PART, seed_of(peer) + 3));
    EXPECT(gpu_holds(ADDRESS(array + PART), PART, seed_of(rank) + PART_WORDS + 10));
    free(array);
}

/* A move is put off when the GPU is not idle in time, as on a loaded machine. */
static void expect_first_part(char *array, bool in_frame) {
    for (int round = 0; round < 20 && (round == 0 || is_in_frame(array) != in_frame); round++) {
        keep_gpu_busy((uint32_t *)array);
        CHECK(cuCtxSynchronize());
    }
    EXPECT_EQUAL(is_in_frame(array), in_frame);
    EXPECT(is_in_frame(array + PART));
}

static void returns(void) {
    char *array = array_on_card(seed_of(rank));
    MPI_Request request;
    MPI_Irecv(array, PART_WORDS, WORD, peer, 0, WORLD, &request);
    expect_first_part(array, false);
    MPI_Send(array + PART, PART_WORDS, WORD, peer, 0, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    expect_first_part(array, true);
    EXPECT(gpu_holds(ADDRESS(array), PART, seed_of(peer) + PART_WORDS));
    free_block((uint32_t *)array, PARTS * PART);
}

static void buffered(void) {
    char *array = array_on_card(seed_of(rank)), *space = array_on_card(0);
    int size = (int)PART + MPI_BSEND_OVERHEAD;
    MPI_Buffer_attach(space, size);
    MPI_Bsend(array, PART_WORDS, WORD, peer, 0, WORLD);
    EXPECT_HELD(space, "XX......");
    MPI_Barrier(WORLD);
    MPI_Recv(array + PART, PART_WORDS, WORD, peer, 0, WORLD, MPI_STATUS_IGNORE);
    EXPECT(is_part_of(array + PART, peer, 0));
    MPI_Buffer_detach(&space, &size);
    free(space);
    free(array);
}

enum form { WAIT, WAITALL, WAITANY, WAITSOME, TEST, TESTALL, TESTANY, TESTSOME, FORM_COUNT };

/* Whether the second request is complete. The forms that can are also given the first. */
static bool try_second(enum form form, MPI_Request *requests) {
    MPI_Status statuses[2];
    int flag = 1, count = 1, indices[2] = {1};
    switch (form) {
    case WAIT:
        MPI_Wait(&requests[1], statuses);
        break;
    case WAITALL:
        MPI_Waitall(1, &requests[1], statuses);
        break;
    case WAITANY:
        MPI_Waitany(2, requests, indices, statuses);
        break;
    case WAITSOME:
        MPI_Waitsome(2, requests, &count, indices, statuses);
        break;
    case TEST:
        MPI_Test(&requests[1], &flag, statuses);
        break;
    case TESTALL:
        MPI_Testall(1, &requests[1], &flag, statuses);
        break;
    case TESTANY:
        MPI_Testany(2, requests, indices, &flag, statuses);
        break;
    default:
        MPI_Testsome(2, requests, &count, indices, statuses);
    }
    return flag && count == 1 && indices[0] == 1;
}

static void send_to_self(int tag) {
    MPI_Send(&(uint32_t){7}, 1, WORD, 0, tag, MPI_COMM_SELF);
}

static void complete_by(enum form form, bool is_persistent, char *array) {
    MPI_Request requests[2];
    for (int i = 0; i < 2; i++)
        (is_persistent ? MPI_Recv_init : MPI_Irecv)(array + i * PART, 1, WORD, 0, i, MPI_COMM_SELF,
                                                    &requests[i]);
    if (is_persistent) {
        EXPECT_HELD(array, NONE);
        MPI_Startall(2, requests);
    }
    EXPECT(form < TEST || !try_second(form, requests));
    EXPECT_HELD(array, "XX......");
    send_to_self(1);
    while (!try_second(form, requests))
        continue;
    EXPECT_HELD(array, "X.......");
    MPI_Cancel(&requests[0]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    for (int i = 0; i < 2 && is_persistent; i++)
        MPI_Request_free(&requests[i]);
    EXPECT_HELD(array, NONE);
}

static void completions(void) {
    char *array = array_on_card(0);
    for (enum form form = 0; form < FORM_COUNT; form++) {
        complete_by(form, false, array);
        complete_by(form, true, array);
    }
    free(array);
}

static void persistent(void) {
    char *array = array_on_card(seed_of(rank));
    MPI_Request request;
    MPI_Send_init(array + PART, PART_WORDS, WORD, peer, 0, WORLD, &request);
    for (uint32_t round = 1; round <= 2; round++) {
        gpu_add(ADDRESS(array + PART), PART, 1, NULL);
        MPI_Start(&request);
        EXPECT_HELD(array, ".X......");
        MPI_Barrier(WORLD);
        MPI_Recv(array, PART_WORDS, WORD, peer, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        EXPECT_HELD(array, NONE);
        EXPECT(host_holds(array, PART, seed_of(peer) + PART_WORDS + round));
    }
    MPI_Request_free(&request);
    free(array);
}

/* The end of a freed request cannot be seen, unless it has come already. */
static void abandoned(void) {
    char *array = array_on_card(seed_of(rank));
    MPI_Request request;
    MPI_Isend(array + PART, 1, WORD, MPI_PROC_NULL, 0, WORLD, &request);
    MPI_Request_free(&request);
    if (rank == 0) {
        MPI_Issend(array, PART_WORDS, WORD, peer, 0, WORLD, &request);
        MPI_Request_free(&request);
    }
    EXPECT_HELD(array, rank == 0 ? "X......." : NONE);
    MPI_Barrier(WORLD);
    if (rank == 1)
        MPI_Recv(array, PART_WORDS, WORD, peer, 0, WORLD, MPI_STATUS_IGNORE);
    EXPECT(is_part_of(array, 0, 0));
    MPI_Barrier(WORLD);
    free(array);
}

static MPI_Request post(void *buffer, int count, MPI_Datatype datatype) {
    MPI_Request request;
    MPI_Type_commit(&datatype);
    MPI_Irecv(buffer, count, datatype, 0, 0, MPI_COMM_SELF, &request);
    MPI_Type_free(&datatype);
    return request;
}

static void cancel(MPI_Request request) {
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void datatypes(void) {
    char *array = array_on_card(0), *between = array_on_card(0), *other = array_on_card(0);
    MPI_Datatype datatype, row;
    /* Its extent is the whole array; its true extent, one row. */
    MPI_Type_create_subarray(2, (int[]){PARTS, PART_WORDS}, (int[]){1, PART_WORDS}, (int[]){6, 0},
                             MPI_ORDER_C, WORD, &datatype);
    MPI_Request request = post(array, 1, datatype);
    EXPECT_HELD(array, "......X.");
    cancel(request);

    MPI_Type_create_resized(WORD, 0, -(MPI_Aint)PART, &datatype);
    request = post(array + 4 * PART, 3, datatype);
    EXPECT_HELD(array, "..XXX...");
    cancel(request);

    uint32_t on_stack;
    MPI_Aint places[] = {(MPI_Aint)(array + PART), (MPI_Aint)&on_stack, (MPI_Aint)(other + PART)};
    MPI_Type_contiguous(PART_WORDS, WORD, &row);
    MPI_Type_create_struct(3, (int[]){2, 1, 1}, places, (MPI_Datatype[]){row, WORD, WORD},
                           &datatype);
    request = post(MPI_BOTTOM, 1, datatype);
    EXPECT_HELD(array, ".XX.....");
    EXPECT_HELD(between, NONE);
    EXPECT_HELD(other, ".X......");
    cancel(request);
    MPI_Type_free(&row);

    /* Any other datatype holds all that it spans. */
    char *low = array < other ? array : other, *high = array < other ? other : array;
    MPI_Type_create_hindexed(2, (int[]){1, 1},
                             (MPI_Aint[]){(MPI_Aint)(low + 6 * PART), (MPI_Aint)high}, WORD,
                             &datatype);
    request = post(MPI_BOTTOM, 1, datatype);
    EXPECT_HELD(low, "......XX");
    EXPECT_HELD(high, "X.......");
    cancel(request);
    EXPECT_HELD(low, NONE);
    EXPECT_HELD(high, NONE);
    free(array);
    free(between);
    free(other);
}

static void device_memory(void) {
    char *array = (char *)device_block(PARTS * PART);
    gpu_fill(ADDRESS(array), PARTS * PART, 0, NULL);
    MPI_Request request;
    MPI_Irecv(array, PART_WORDS, WORD, 0, 0, MPI_COMM_SELF, &request);
    EXPECT_HELD(array, NONE);
    cancel(request);
    CHECK(cuMemFree_v2(ADDRESS(array)));
}

/* As Julia and ctypes do. */
static void looked_up(void) {
    Dl_info library;
    EXPECT(dladdr(dlsym(RTLD_DEFAULT, "PMPI_Init"), &library));
    void *handles[] = {RTLD_DEFAULT, dlopen(library.dli_fname, RTLD_LAZY)};
    char *array = array_on_card(0);
    for (int i = 0; i < 2; i++) {
        __typeof__(MPI_Irecv) *receive = dlsym(handles[i], "MPI_Irecv");
        MPI_Request request;
        receive(array, 1, WORD, 0, 0, MPI_COMM_SELF, &request);
        EXPECT_HELD(array, "X.......");
        cancel(request);
    }
    free(array);
}

#if MPI_VERSION >= 4
static void newer_calls(void) {
    char *array = array_on_card(seed_of(rank));
    MPI_Request request;
    MPI_Isendrecv_c(array, PART_WORDS, WORD, peer, 0, array + 2 * PART, PART_WORDS, WORD, peer, 0,
                    WORLD, &request);
    EXPECT_HELD(array, "X.X.....");
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT(is_part_of(array + 2 * PART, peer, 0));

    /* Its lower half would be one byte. No message comes. */
    MPI_Irecv_c(array + 5 * PART, ((MPI_Count)1 << 32) + 1, MPI_BYTE, 0, 0, MPI_COMM_SELF,
                &request);
    EXPECT_HELD(array, ".....XXX");
    cancel(request);

    MPI_Datatype datatype;
    MPI_Type_create_struct_c(2, (MPI_Count[]){1, 1}, (MPI_Count[]){0, 2 * PART},
                             (MPI_Datatype[]){WORD, WORD}, &datatype);
    request = post(array, 1, datatype);
    EXPECT_HELD(array, "XXX.....");
    cancel(request);

    if (rank == 0)
        MPI_Psend_init(array + 3 * PART, 2, PART_WORDS, WORD, 1, 0, WORLD, MPI_INFO_NULL, &request);
    else
        MPI_Precv_init(array + 3 * PART, 2, PART_WORDS, WORD, 0, 0, WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    EXPECT_HELD(array, "...XX...");
    if (rank == 0)
        MPI_Pready_range(0, 1, request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
    EXPECT_HELD(array, NONE);
    EXPECT(is_part_of(array + 4 * PART, 0, 4));
    free(array);
}
#endif

static void crash(void) {
    char *array = array_on_card(seed_of(rank));
    EXPECT(is_part_of(array, rank, 0));
    puts("touched");
    fflush(stdout);
    volatile char *volatile nowhere = (char *)16;
    if (rank == 0)
        *nowhere = 0;
    MPI_Barrier(WORLD);
    free(array);
}

int main(int argc, char **argv) {
    static const struct scenario scenarios[] = {
        SCENARIO(blocking),
        SCENARIO(halo),
        SCENARIO(returns),
        SCENARIO(buffered),
        SCENARIO(completions),
        SCENARIO(persistent),
        SCENARIO(abandoned),
        SCENARIO(datatypes),
        SCENARIO(device_memory),
        SCENARIO(looked_up),
        SCENARIO(crash),
#if MPI_VERSION >= 4
        SCENARIO(newer_calls),
#endif
        {0},
    };
    return run_ranks(scenarios, argc, argv);
}
