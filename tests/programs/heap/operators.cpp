// Every form of new and delete on a large block, and what new does when memory is out.
#include "tests/programs/jobs/driver.h"

#include <cstdio>
#include <cstring>
#include <new>

constexpr size_t size = BLOCK_BYTES;
constexpr std::align_val_t wide{size_t{1} << 22};
constexpr std::nothrow_t quiet;
static volatile size_t too_much = size_t{1} << 55;

static void *managed(void *block, std::align_val_t alignment = std::align_val_t{16}) {
    auto address = reinterpret_cast<uintptr_t>(block);
    require(block && address % static_cast<size_t>(alignment) == 0, "alignment");
    require(std::strcmp(kind_of(address), "managed") == 0, "placement");
    return std::memset(block, 1, size);
}

static void every_form() {
    operator delete(managed(operator new(size)));
    operator delete(managed(operator new(size)), size);
    operator delete(managed(operator new(size, quiet)), quiet);
    operator delete(managed(operator new(size, wide), wide), wide);
    operator delete(managed(operator new(size, wide), wide), size, wide);
    operator delete(managed(operator new(size, wide, quiet), wide), wide, quiet);
    operator delete[](managed(operator new[](size)));
    operator delete[](managed(operator new[](size)), size);
    operator delete[](managed(operator new[](size, quiet)), quiet);
    operator delete[](managed(operator new[](size, wide), wide), wide);
    operator delete[](managed(operator new[](size, wide), wide), size, wide);
    operator delete[](managed(operator new[](size, wide, quiet), wide), wide, quiet);
}

template <typename Request> static void expect_handler_then_throw(Request request) {
    std::set_new_handler([] { std::set_new_handler(nullptr); });
    try {
        request();
        require(false, "an impossible new");
    } catch (const std::bad_alloc &) {
        require(!std::get_new_handler(), "the new-handler");
    }
}

static void out_of_memory() {
    expect_handler_then_throw([] { return operator new(too_much); });
    expect_handler_then_throw([] { return operator new[](too_much); });
    expect_handler_then_throw([] { return operator new(too_much, wide); });
    expect_handler_then_throw([] { return operator new[](too_much, wide); });
    require(!operator new(too_much, quiet) && !operator new[](too_much, quiet), "nothrow");
    require(!operator new(too_much, wide, quiet) && !operator new[](too_much, wide, quiet),
            "aligned nothrow");
}

int main(int argc, char **argv) {
    start_driver();
    argc > 1 && std::strcmp(argv[1], "out_of_memory") == 0 ? out_of_memory() : every_form();
}
