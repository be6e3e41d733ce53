/* Maxwell's equations on a periodic Yee grid: six fields, in a lossy medium that varies. */
#include "steps.cuh"

constexpr unsigned SIDE = 448;
constexpr size_t CELLS = size_t{SIDE} * SIDE * SIDE, FIELD_BYTES = CELLS * sizeof(float);
constexpr float COURANT = 0.5F;

struct Vector {
    float *x, *y, *z;
};

/* The differences to the next cells along each axis, or to the previous ones. */
__device__ float3 curl(Vector field, unsigned cell, bool forward) {
    auto slope = [=](const float *values, unsigned stride) {
        unsigned place = cell / stride % SIDE, other = (place + (forward ? 1 : SIDE - 1)) % SIDE;
        float rise = values[cell - place * stride + other * stride] - values[cell];
        return forward ? rise : -rise;
    };
    constexpr unsigned X = 1, Y = SIDE, Z = SIDE * SIDE;
    return {slope(field.z, Y) - slope(field.y, Z), slope(field.x, Z) - slope(field.z, X),
            slope(field.y, X) - slope(field.x, Y)};
}

__global__ void update_magnetic(Vector magnetic, Vector electric) {
    EACH_INDEX(i, CELLS) {
        float3 turn = curl(electric, i, true);
        magnetic.x[i] -= COURANT * turn.x;
        magnetic.y[i] -= COURANT * turn.y;
        magnetic.z[i] -= COURANT * turn.z;
    }
}

__global__ void update_electric(Vector electric, Vector magnetic, const float *decay,
                                const float *gain) {
    uint32_t checksum = 0;
    EACH_INDEX(i, CELLS) {
        float3 turn = curl(magnetic, i, false);
        float kept = decay[i], driven = gain[i];
        checksum += __float_as_uint(electric.x[i] = kept * electric.x[i] + driven * turn.x);
        checksum += __float_as_uint(electric.y[i] = kept * electric.y[i] + driven * turn.y);
        checksum += __float_as_uint(electric.z[i] = kept * electric.z[i] + driven * turn.z);
    }
    add_to_step_value(checksum);
}

__global__ void fill_between(float *values, float least, float most, uint32_t seed) {
    EACH_INDEX(i, CELLS) {
        values[i] = least + (most - least) * (test_word(i, seed) % 1024) / 1024;
    }
}

static float *new_field(float least, float most) {
    static uint32_t seed;
    float *values;
    CHECK(cudaMalloc(&values, FIELD_BYTES));
    fill_between<<<BLOCKS, THREADS>>>(values, least, most, seed++);
    return values;
}

int main() {
    wait_for_turn();
    Vector electric = {new_field(-1, 1), new_field(-1, 1), new_field(-1, 1)};
    Vector magnetic = {new_field(0, 0), new_field(0, 0), new_field(0, 0)};
    float *decay = new_field(0.99F, 1), *gain = new_field(COURANT / 4, COURANT);
    printf("used %zu\nconstant %zu\n", 8 * FIELD_BYTES, 2 * FIELD_BYTES);
    time_steps(8 * FIELD_BYTES, [&] {
        update_magnetic<<<BLOCKS, THREADS>>>(magnetic, electric);
        update_electric<<<BLOCKS, THREADS>>>(electric, magnetic, decay, gain);
    });
}
