#include "policy/amount.h"

uint64_t amount_bytes(struct amount amount, uint64_t whole, uint64_t unset) {
    if (amount.kind != AMOUNT_SHARE)
        return amount.kind == AMOUNT_BYTES ? amount.value : unset;
    unsigned __int128 bytes = (unsigned __int128)whole * amount.value / AMOUNT_WHOLE;
    return bytes > UINT64_MAX ? UINT64_MAX : (uint64_t)bytes;
}

uint64_t limit_bytes(struct limit limit, uint64_t whole, uint64_t unset) {
    uint64_t asked = amount_bytes(limit.asked, whole, unset);
    uint64_t ceiling = amount_bytes(limit.ceiling, whole, UINT64_MAX);
    return asked < ceiling ? asked : ceiling;
}

static bool is_zero(struct amount amount) {
    return amount.kind != AMOUNT_DEFAULT && amount.value == 0;
}

bool limit_is_zero(struct limit limit) {
    return is_zero(limit.asked) || is_zero(limit.ceiling);
}
