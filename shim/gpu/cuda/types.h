/* The part of CUDA's driver ABI that the shim uses, so that no SDK is needed to build it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef uintptr_t cuda_address;
typedef uint64_t cuda_handle;

enum {
    CUDA_INVALID_CONTEXT = 201,
    CUDA_MAP_FAILED = 205,
    CUDA_OPERATING_SYSTEM = 304,
    CUDA_INVALID_HANDLE = 400,
    CUDA_NOT_FOUND = 500,
    CUDA_NOT_PERMITTED = 800,
};

enum {
    CUDA_ATTRIBUTE_INTEGRATED = 18,
    CUDA_ATTRIBUTE_CAN_MAP_HOST = 19,
    CUDA_ATTRIBUTE_COMPUTE_MODE = 20,
    CUDA_ATTRIBUTE_UNIFIED_ADDRESSING = 41,
    CUDA_ATTRIBUTE_MANAGED = 83,
    CUDA_ATTRIBUTE_PAGEABLE = 88,
    CUDA_ATTRIBUTE_CONCURRENT_MANAGED = 89,
    CUDA_ATTRIBUTE_SAME_POINTER_WHEN_REGISTERED = 91,
    CUDA_ATTRIBUTE_HOST_PAGE_TABLES = 100,
    CUDA_ATTRIBUTE_VMM = 102,
    CUDA_ATTRIBUTE_VMM_RDMA = 110,
    CUDA_ATTRIBUTE_RDMA = 116,
    CUDA_ATTRIBUTE_CLUSTERS = 120,
    CUDA_ATTRIBUTE_HOST_NUMA_ID = 134,
    CUDA_ATTRIBUTE_DECOMPRESSION = 136,
    CUDA_ATTRIBUTE_HOST_NUMA_VMM = 141,
    CUDA_ATTRIBUTE_HOST_VMM = 145,
};

enum {
    CUDA_POINTER_CONTEXT = 1,
    CUDA_POINTER_MEMORY_TYPE = 2,
    CUDA_POINTER_DEVICE_POINTER = 3,
    CUDA_POINTER_HOST_POINTER = 4,
    CUDA_POINTER_PEER_TOKENS = 5,
    CUDA_POINTER_SYNC_MEMOPS = 6,
    CUDA_POINTER_BUFFER_ID = 7,
    CUDA_POINTER_IS_MANAGED = 8,
    CUDA_POINTER_DEVICE_ORDINAL = 9,
    CUDA_POINTER_IPC_CAPABLE = 10,
    CUDA_POINTER_RANGE_START = 11,
    CUDA_POINTER_RANGE_SIZE = 12,
    CUDA_POINTER_MAPPED = 13,
    CUDA_POINTER_HANDLE_TYPES = 14,
    CUDA_POINTER_RDMA_CAPABLE = 15,
    CUDA_POINTER_ACCESS = 16,
    CUDA_POINTER_POOL = 17,
    CUDA_POINTER_MAPPING_SIZE = 18,
    CUDA_POINTER_MAPPING_START = 19,
    CUDA_POINTER_MEMORY_ID = 20,
    CUDA_POINTER_DECOMPRESSION_CAPABLE = 21,
};

enum {
    CUDA_MEMORY_HOST = 1,
    CUDA_MEMORY_DEVICE = 2,
    CUDA_MEMORY_ARRAY = 3,
    CUDA_MEMORY_UNIFIED = 4
};
enum { CUDA_ADVISE_READ_MOSTLY = 1, CUDA_ADVISE_PREFERRED = 3, CUDA_ADVISE_ACCESSED_BY = 5 };
enum { CUDA_ATTACH_GLOBAL = 1, CUDA_ATTACH_HOST = 2 };
enum {
    CUDA_RANGE_READ_MOSTLY = 1,
    CUDA_RANGE_ACCESSED_BY = 3,
    CUDA_RANGE_LAST_PREFETCH = 4,
    CUDA_RANGE_PREFERRED_TYPE = 5,
    CUDA_RANGE_LAST_PREFETCH_TYPE = 7,
    CUDA_RANGE_LAST_PREFETCH_ID = 8,
};
enum { CUDA_HOST_PORTABLE = 1, CUDA_HOST_DEVICE_MAP = 2, CUDA_HOST_READ_ONLY = 8 };
enum { CUDA_STREAM_NON_BLOCKING = 1, CUDA_EVENT_NO_TIMING = 2 };
enum { CUDA_CAPTURE_RELAXED = 2 };
enum { CUDA_LIMIT_STACK_SIZE = 0 };
enum { CUDA_EXTRA_END = 0, CUDA_EXTRA_BUFFER = 1, CUDA_EXTRA_SIZE = 2 };
enum {
    CUDA_NODE_KERNEL = 0,
    CUDA_NODE_MEMCPY = 1,
    CUDA_NODE_MEMSET = 2,
    CUDA_NODE_HOST = 3,
    CUDA_NODE_GRAPH = 4,
    CUDA_NODE_EMPTY = 5,
    CUDA_NODE_WAIT_EVENT = 6,
    CUDA_NODE_RECORD_EVENT = 7,
    CUDA_NODE_SIGNAL_SEMAPHORE = 8,
    CUDA_NODE_WAIT_SEMAPHORE = 9,
    CUDA_NODE_ALLOCATE = 10,
    CUDA_NODE_FREE = 11,
    CUDA_NODE_MEMORY_OPERATIONS = 12,
    CUDA_NODE_CONDITIONAL = 13,
};
enum { CUDA_INSTANTIATE_DEVICE_LAUNCH = 4, CUDA_INSTANTIATE_NODE_PRIORITY = 8 };
enum {
    CUDA_LAUNCH_ACCESS_WINDOW = 1,
    CUDA_LAUNCH_COOPERATIVE = 2,
    CUDA_LAUNCH_CLUSTER = 4,
    CUDA_LAUNCH_CLUSTER_POLICY = 5,
    CUDA_LAUNCH_PRIORITY = 8,
    CUDA_LAUNCH_DOMAIN_MAP = 9,
    CUDA_LAUNCH_DOMAIN = 10,
    CUDA_LAUNCH_PREFERRED_CLUSTER = 11,
    CUDA_LAUNCH_DEVICE_UPDATABLE = 13,
    CUDA_LAUNCH_CARVEOUT = 14,
    CUDA_LAUNCH_NVLINK_SCHEDULING = 16,
};
enum { CUDA_FUNCTION_MAX_DYNAMIC_SHARED = 8 };
enum {
    CUDA_LOCATION_DEVICE = 1,
    CUDA_LOCATION_HOST = 2,
    CUDA_LOCATION_HOST_NUMA = 3,
    CUDA_LOCATION_HOST_NUMA_CURRENT = 4,
};
enum { CUDA_ALLOCATION_PINNED = 1 };
enum { CUDA_HANDLE_TYPE_FILE = 1, CUDA_HANDLE_TYPE_FABRIC = 8 };
enum { CUDA_RANGE_HANDLE_DMA_BUF = 1, CUDA_RANGE_FLAG_PCIE = 1 };
enum { CUDA_IPC_LAZY_PEER_ACCESS = 1 };
enum { CUDA_ACCESS_NONE = 0, CUDA_ACCESS_READ_WRITE = 3 };

struct cuda_location {
    int type, id;
};

struct cuda_access {
    struct cuda_location location;
    int flags;
};

struct cuda_allocation {
    int type;
    int handle_types;
    struct cuda_location location;
    void *win32;
    unsigned char compression, rdma_capable;
    unsigned short usage;
    unsigned char reserved[4];
};

/* What a version does not know is 0. */
struct cuda_pool_properties {
    int type;
    int handle_types;
    struct cuda_location location;
    void *win32;
    size_t max_size;
    unsigned char flags[56];
};

struct cuda_launch_config {
    unsigned grid[3], block[3], shared_bytes;
    void *stream;
    void *attributes;
    unsigned attribute_count;
};

struct cuda_launch_attribute {
    int id;
    uint64_t value[8];
};

struct cuda_edge {
    unsigned char data[8];
};

/* Only the leading field. */
struct cuda_instantiation {
    uint64_t flags;
};

/* The first version ends before `kernel`. */
struct cuda_kernel_node {
    void *function;
    unsigned grid[3], block[3], shared_bytes;
    void **parameters, **extra;
    void *kernel, *context;
};

struct cuda_stream_operation {
    int kind;
    cuda_address address;
    uint64_t rest[4];
};

struct cuda_memset_node {
    cuda_address destination;
    size_t pitch;
    unsigned value, element_size;
    size_t width, height;
};

struct cuda_copy_2d_side {
    size_t x, y;
    int type;
    const void *host;
    cuda_address device;
    void *array;
    size_t pitch;
};

struct cuda_copy_2d {
    struct cuda_copy_2d_side from, to;
    size_t width, height;
};

/* The peer form has the same layout, with a context in `reserved`. */
struct cuda_copy_3d_side {
    size_t x, y, z, level;
    int type;
    const void *host;
    cuda_address device;
    void *array, *reserved;
    size_t pitch, height;
};

struct cuda_copy_3d {
    struct cuda_copy_3d_side from, to;
    size_t width, height, depth;
};

struct cuda_host_node {
    void (*function)(void *);
    void *data;
};

struct cuda_any_node {
    int type, reserved[3];
    union {
        long long padding[29];
        struct {
            int flags, reserved;
            void *context;
            struct cuda_copy_3d shape;
        } copy;
        struct cuda_kernel_node kernel;
        struct cuda_memset_node set;
        struct cuda_host_node host;
        void *child, *event;
    };
    long long last_reserved;
};

enum { CUDA_OPERAND_POINTER = 1 };

struct cuda_batch_operand {
    int type;
    cuda_address address;
    size_t row_length, layer_height;
    struct cuda_location hint;
};

struct cuda_batch_copy_3d {
    struct cuda_batch_operand from, to;
    size_t width, height, depth;
    int order;
    unsigned flags;
};
