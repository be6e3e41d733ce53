/* Brings a file saved as UTF-16 or UTF-32 to UTF-8. */
#pragma once

#include "policy/span.h"

/* Text of any other encoding is returned as it is. `room` holds twice the length of `raw`.
 * What cannot be decoded becomes a NUL, which the parser reports with its line. */
struct span encoding_to_utf8(struct span raw, char *room);
