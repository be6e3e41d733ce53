/* A thread for each queue retires its AQL packets in order, without running them. */
#include <pthread.h>

#include "tests/drivers/kfd/mock.h"

enum { MAX_QUEUES = 256 };
enum { PACKET_VENDOR, PACKET_INVALID, PACKET_DISPATCH, PACKET_BARRIER_AND };

struct hsa_signal {
    int64_t kind;
    int64_t value;
};

struct packet {
    uint16_t header; /* the low byte is the type */
    uint8_t vendor_format;
    uint8_t unused[5];
    struct hsa_signal *dependencies[5]; /* barrier packets only */
    uint64_t reserved;
    struct hsa_signal *completion;
};
_Static_assert(sizeof(struct packet) == 64, "an AQL packet is 64 bytes");

struct queue {
    struct packet *ring;
    uint64_t capacity;
    uint64_t *read_index;
    bool stop;
    pthread_t thread;
};

static struct queue queues[MAX_QUEUES];
static uint32_t queues_created;

static int packet_type(const struct packet *packet) {
    return __atomic_load_n(&packet->header, __ATOMIC_ACQUIRE) & 0xff;
}

static bool packet_is_ready(const struct packet *packet) {
    switch (packet_type(packet)) {
    case PACKET_INVALID:
        return false;
    case PACKET_VENDOR: /* a slot of zeros has not been written yet */
        return packet->vendor_format != 0;
    case PACKET_BARRIER_AND:
        for (int i = 0; i < 5; i++) {
            const struct hsa_signal *dependency = packet->dependencies[i];
            if (dependency && __atomic_load_n(&dependency->value, __ATOMIC_ACQUIRE) != 0)
                return false;
        }
        return true;
    default:
        return true;
    }
}

static void *retire_packets(void *argument) {
    struct queue *queue = argument;
    uint64_t index = 0;
    while (!__atomic_load_n(&queue->stop, __ATOMIC_ACQUIRE)) {
        struct packet *packet = &queue->ring[index % queue->capacity];
        if (!packet_is_ready(packet)) {
            usleep(100);
            continue;
        }
        if (packet_type(packet) == PACKET_DISPATCH) {
            usleep(1000 * knob("MOCK_KFD_KERNEL_MS", 0));
            LOG("kernel done\n");
        }
        struct hsa_signal *completion = packet->completion;
        __atomic_store_n(&packet->header, PACKET_INVALID, __ATOMIC_RELEASE);
        __atomic_store_n(queue->read_index, ++index, __ATOMIC_RELEASE);
        if (completion)
            __atomic_fetch_sub(&completion->value, 1, __ATOMIC_SEQ_CST);
    }
    return NULL;
}

int create_queue(struct kfd_ioctl_create_queue_args *args) {
    if (args->queue_type != KFD_IOC_QUEUE_TYPE_COMPUTE_AQL || queues_created == MAX_QUEUES)
        return fail(EINVAL);
    args->queue_id = queues_created++;
    args->doorbell_offset = args->queue_id * sizeof(uint64_t);
    struct queue *queue = &queues[args->queue_id];
    queue->ring = (struct packet *)args->ring_base_address;
    queue->capacity = args->ring_size / sizeof(struct packet);
    queue->read_index = (uint64_t *)args->read_pointer_address;
    int error = pthread_create(&queue->thread, NULL, retire_packets, queue);
    return error ? fail(error) : 0;
}

int destroy_queue(struct kfd_ioctl_destroy_queue_args *args) {
    struct queue *queue = &queues[args->queue_id];
    __atomic_store_n(&queue->stop, true, __ATOMIC_RELEASE);
    pthread_join(queue->thread, NULL);
    return 0;
}

bool has_had_queues(void) {
    return queues_created > 0;
}
