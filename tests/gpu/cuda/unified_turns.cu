/* `unified_turns SCENARIO`: the CPU and the GPU take turns on a block, and nothing synchronises. */
#include "unified.cuh"

#include <thread>
#include <vector>

constexpr size_t COUNT = 64 * WORDS_PER_MIB, CPU_THREADS = 8;

/* A read sees the queued work, and a write comes after it, on any stream. */
static void no_sync() {
    Slice block = new_block(chosen_source(), COUNT, 1), last = block.part(COUNT - 1, 1);
    for (cudaStream_t stream : {cudaStream_t{}, new_stream(), cudaStreamPerThread}) {
        block.long_turn(stream);
        EXPECT(last.is_right());
        block.long_turn(stream);
        *last.words = *last.expected = 7;
        EXPECT(block.is_right());
        block.part(12345, 5 * WORDS_PER_MIB).add_on_cpu(1);

        block.long_turn(stream);
        CHECK(cudaMemsetAsync(last.words, 0x5a, sizeof *last.words, stream));
        *last.expected = 0x5a5a5a5a;
        EXPECT(last.is_right());
    }
    EXPECT(block.is_right());
}

/* The report must show that what the CPU only read did not go to the card again. */
static void reads() {
    Slice block = new_block(chosen_source(), COUNT, 1);
    for (int round = 0; round < 4; round++) {
        block.long_turn();
        EXPECT(block.is_right());
    }
}

/* The report must show that the block settled. A touch must wait for queued work even then.
 * The CPU uses one word of each page: more work would hide how much quicker a settled round is. */
static void ping_pong() {
    Slice block = new_block(chosen_source(), 4 * WORDS_PER_MIB, 1);
    constexpr size_t ROUNDS = 100, STRIDE = 1024;
    for (uint32_t round = 0; round < ROUNDS; round++) {
        if (round % 20 == 19)
            linger<<<1, 1>>>();
        block.launch_scramble();
        for (size_t i = 0; i < block.count; i += STRIDE) {
            Slice word = block.part(i, 1);
            word.expect_scramble();
            REQUIRE(word.is_right());
            word.add_on_cpu(round);
        }
    }
    for (size_t i = 0; i < ROUNDS * block.count; i += STRIDE)
        block.part(i % block.count + 1, STRIDE - 1).expect_scramble();
    REQUIRE(block.is_right());
}

template <typename Work> static void in_parallel(Work work) {
    std::vector<std::thread> team;
    for (size_t id = 0; id < CPU_THREADS; id++)
        team.emplace_back(work, id);
    for (std::thread &thread : team)
        thread.join();
}

/* A parallel loop in large stripes, then in ones that share pages; then threads that each launch
 * on a slice of their own while the others touch theirs. */
static void threads() {
    Slice block = new_block(chosen_source(), COUNT, 1);
    for (size_t stripe : {COUNT / CPU_THREADS, size_t{256}}) {
        block.long_turn();
        in_parallel([&](size_t id) {
            for (size_t first = id * stripe; first < COUNT; first += CPU_THREADS * stripe) {
                REQUIRE(block.part(first, stripe).is_right());
                block.part(first, stripe).add_on_cpu(id + 1);
            }
        });
    }
    block.long_turn();
    finish_kernels();
    in_parallel([&](size_t id) {
        constexpr size_t length = WORDS_PER_MIB + 5;
        Slice own = block.part(id * length, length);
        cudaStream_t stream = new_stream();
        for (uint32_t round = 0; round < 10; round++) {
            own.short_turn(stream);
            REQUIRE(own.is_right());
            own.add_on_cpu(round + 1);
        }
    });
    EXPECT(block.is_right());
}

static void between_kernels(void *argument) {
    const Slice &slice = *static_cast<Slice *>(argument);
    slice.expect_scramble();
    EXPECT(slice.is_right());
    slice.add_on_cpu(3);
}

/* Each stream has kernels and callbacks in turn. Neighbouring slices share a page. */
static void callbacks() {
    constexpr size_t streams = 4, length = 3 * WORDS_PER_MIB + 5;
    Slice block = new_block(chosen_source(), COUNT, 1), slices[streams];
    cudaStream_t stream[streams];
    for (size_t i = 0; i < streams; i++) {
        slices[i] = block.part(COUNT / 2 - 2 * length + 77 + i * length, length);
        stream[i] = new_stream();
    }
    block.long_turn();
    finish_kernels();
    for (cudaStream_t each : stream)
        linger<<<1, 1, 0, each>>>();
    for (int round = 0; round < 5; round++) {
        for (size_t i = 0; i < streams; i++) {
            slices[i].launch_scramble(stream[i]);
            CHECK(cudaLaunchHostFunc(stream[i], between_kernels, &slices[i]));
        }
    }
    for (size_t i = 0; i < streams; i++)
        slices[i].launch_scramble(stream[i]);
    finish_kernels();
    for (const Slice &slice : slices)
        slice.expect_scramble();
    EXPECT(block.is_right());
}

__global__ void scramble_through(uint32_t *const *slot, size_t count) {
    EACH_INDEX(i, count) {
        (*slot)[i] = scrambled((*slot)[i]);
    }
}

/* Kernels reach blocks through pointers that the CPU stored in another one. */
static void hidden() {
    Slice table = new_block(chosen_source(), 4 * WORDS_PER_MIB, 1);
    Slice once_named = new_block(chosen_source(), COUNT / 2, 2);
    once_named.long_turn();
    Slice never_named = new_block(chosen_source(), COUNT / 2, 3);
    auto **slot = reinterpret_cast<uint32_t **>(table.words + WORDS_PER_MIB);
    for (uint32_t round = 0; round < 3; round++) {
        for (const Slice &target : {once_named, never_named}) {
            target.part(round * 9 * WORDS_PER_MIB + 3, WORDS_PER_MIB).add_on_cpu(1);
            target.expect_scramble();
            *slot = target.words;
            table.draw_to_card();
            scramble_through<<<BLOCKS, THREADS>>>(slot, target.count);
            finish_kernels();
            EXPECT(target.is_right());
        }
    }
}

int main(int argc, char **argv) {
    run_scenario(argc, argv,
                 {SCENARIO(no_sync), SCENARIO(reads), SCENARIO(ping_pong), SCENARIO(threads),
                  SCENARIO(callbacks), SCENARIO(hidden)});
    return outcome();
}
