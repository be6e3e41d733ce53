/* Counts, sizes and percentages as text. */
#pragma once

#include "policy/policy.h"
#include "policy/span.h"
#include "policy/writer.h"

/* Takes the leading digits off `text`; false if there are none or they pass 64 bits. */
bool number_take(struct span *text, uint64_t *number);

/* A size or a percentage. */
bool number_parse_amount(struct span text, struct amount *amount, struct writer *cause);

/* Exactly: parsing the text gives the same amount. */
void number_format_amount(struct amount amount, struct writer *out);
