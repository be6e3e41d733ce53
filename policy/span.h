/* A piece of text that is not ours to change. Nothing here depends on the locale. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct span {
    const char *at;
    size_t length;
};

/* The arguments of "%.*s", cut short enough for a message. */
#define SHOWN(span) span_shown_length(span), (span).at
int span_shown_length(struct span text);

struct span span_of(const char *string);
struct span span_before(struct span text, size_t index);
struct span span_from(struct span text, size_t index);

/* The index of the first of `characters`, or the length. */
size_t span_find(struct span text, const char *characters);
bool span_has(struct span text, const char *characters);
bool span_equals(struct span left, struct span right);

/* The length of the blank that starts the text, 0 if none does. */
size_t span_blank(struct span text);
struct span span_trim(struct span text);

/* These three take no notice of letter case, and take `-` for `_`. */
bool span_is(struct span text, const char *word);
bool span_skip(struct span *text, const char *prefix);
size_t span_distance(struct span text, const char *word);
