#include "policy/glob.h"

#include <string.h>

/* The length of the `[...]` that starts the glob; 0 when it is not closed. */
static size_t class_length(struct span glob) {
    size_t first = span_has(span_before(span_from(glob, 1), 1), "!^") ? 2 : 1;
    size_t close = first + 1 + span_find(span_from(glob, first + 1), "]");
    return close < glob.length ? close + 1 : 0;
}

static bool class_has(struct span members, unsigned char character) {
    bool negated = span_skip(&members, "!") || span_skip(&members, "^");
    while (members.length > 0) {
        size_t last = members.length >= 3 && members.at[1] == '-' ? 2 : 0;
        if (character >= (unsigned char)members.at[0] &&
            character <= (unsigned char)members.at[last])
            return !negated;
        members = span_from(members, last + 1);
    }
    return negated;
}

/* How much of the glob one character uses up; 0 when it does not match. */
static size_t match_one(struct span glob, char character) {
    if (glob.length == 0)
        return 0;
    size_t length = glob.at[0] == '[' ? class_length(glob) : 0;
    if (length == 0)
        return glob.at[0] == '?' || glob.at[0] == character;
    struct span members = span_from(span_before(glob, length - 1), 1);
    return class_has(members, (unsigned char)character) ? length : 0;
}

/* Only the last `*` is ever retried, so no glob takes more than quadratic time. */
static bool matches(struct span glob, struct span text) {
    struct span after_star = {0};
    size_t retry = 0;
    for (size_t index = 0; index < text.length;) {
        if (span_skip(&glob, "*")) {
            after_star = glob;
            retry = index;
            continue;
        }
        size_t used = match_one(glob, text.at[index]);
        if (used == 0 && !after_star.at)
            return false;
        glob = used ? span_from(glob, used) : after_star;
        index = used ? index + 1 : ++retry;
    }
    while (span_skip(&glob, "*"))
        continue;
    return glob.length == 0;
}

/* Drops the last number of libfoo.so.1.2; false when there is none. */
static bool drop_version(struct span *name) {
    size_t start = name->length;
    while (start > 0 && span_has(span_before(span_from(*name, start - 1), 1), "0123456789."))
        start--;
    if (start < 3 || start == name->length || memcmp(name->at + start - 3, ".so.", 4) != 0)
        return false;
    while (name->at[--name->length] != '.')
        continue;
    return true;
}

bool glob_matches_file(const char *glob, const char *path) {
    if (!path)
        return false;
    const char *slash = strrchr(path, '/');
    size_t base = slash ? (size_t)(slash + 1 - path) : 0;
    struct span pattern = span_of(glob);
    struct span name = span_of(path);
    do {
        if (matches(pattern, span_from(name, base)) || (base > 0 && matches(pattern, name)))
            return true;
    } while (drop_version(&name));
    return false;
}

bool glob_is_valid(struct span glob) {
    while (glob.length > 0) {
        size_t length = glob.at[0] == '[' ? class_length(glob) : 1;
        if (length == 0)
            return false;
        glob = span_from(glob, length);
    }
    return true;
}
