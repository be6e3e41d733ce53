/* Turns sizes and shares into bytes. */
#pragma once

#include "policy/policy.h"

/* `whole` is what 100% stands for; `unset` is the answer when the policy gives no value. */
uint64_t amount_bytes(struct amount amount, uint64_t whole, uint64_t unset);

/* As amount_bytes, lowered to the site's ceiling. */
uint64_t limit_bytes(struct limit limit, uint64_t whole, uint64_t unset);

/* True when the limit is 0 whatever the hardware. */
bool limit_is_zero(struct limit limit);

/* The value of a share of 100%. */
enum { AMOUNT_WHOLE = 1000000 };
