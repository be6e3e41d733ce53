#include "policy/span.h"

#include <string.h>

struct span span_of(const char *string) {
    return (struct span){string, strlen(string)};
}

struct span span_before(struct span text, size_t index) {
    return (struct span){text.at, index < text.length ? index : text.length};
}

struct span span_from(struct span text, size_t index) {
    size_t skipped = span_before(text, index).length;
    return (struct span){text.at + skipped, text.length - skipped};
}

int span_shown_length(struct span text) {
    enum { MOST = 80, LONGEST_CHARACTER = 4 };
    if (text.length <= MOST)
        return (int)text.length;
    int length = MOST;
    while (length > MOST - LONGEST_CHARACTER && (text.at[length] & 0xc0) == 0x80)
        length--; /* half a UTF-8 character would spoil the whole message */
    return length;
}

size_t span_find(struct span text, const char *characters) {
    for (size_t index = 0; index < text.length; index++)
        for (const char *wanted = characters; *wanted; wanted++)
            if (text.at[index] == *wanted)
                return index;
    return text.length;
}

bool span_has(struct span text, const char *characters) {
    return span_find(text, characters) < text.length;
}

bool span_equals(struct span left, struct span right) {
    return left.length == right.length &&
           (left.length == 0 || memcmp(left.at, right.at, left.length) == 0);
}

size_t span_blank(struct span text) {
    /* What pasting and joining files leave behind: no-break, thin, zero-width and ideographic
     * spaces, and byte-order marks. */
    static const char wide[][4] = {"\u00a0", "\u2009", "\u202f", "\u200b", "\u3000", "\ufeff"};
    if (text.length == 0)
        return 0;
    unsigned char first = (unsigned char)text.at[0];
    if (first < 0x80) /* 0x1a ends a DOS file */
        return first == ' ' || (first >= '\t' && first <= '\r') || first == 0x1a;
    for (size_t index = 0; index < sizeof wide / sizeof *wide; index++) {
        struct span blank = span_of(wide[index]);
        if (span_equals(span_before(text, blank.length), blank))
            return blank.length;
    }
    return 0;
}

struct span span_trim(struct span text) {
    while (span_blank(text))
        text = span_from(text, span_blank(text));
    for (size_t width = 1; width <= 3 && width <= text.length; width++) {
        if (span_blank(span_from(text, text.length - width)) == width) {
            text.length -= width;
            width = 0;
        }
    }
    return text;
}

static int folded(char character) {
    if (character >= 'A' && character <= 'Z')
        return character - 'A' + 'a';
    return character == '-' ? '_' : character;
}

bool span_skip(struct span *text, const char *prefix) {
    size_t index = 0;
    for (; prefix[index]; index++)
        if (index == text->length || folded(text->at[index]) != folded(prefix[index]))
            return false;
    *text = span_from(*text, index);
    return true;
}

bool span_is(struct span text, const char *word) {
    return span_skip(&text, word) && text.length == 0;
}

static size_t least(size_t left, size_t right) {
    return left < right ? left : right;
}

/* Levenshtein's, over the start of each. */
size_t span_distance(struct span text, const char *word) {
    enum { LONGEST = 24 };
    size_t width = least(strlen(word), LONGEST);
    size_t row[LONGEST + 1];
    for (size_t column = 0; column <= LONGEST; column++)
        row[column] = column;
    for (size_t index = 0; index < least(text.length, LONGEST); index++) {
        size_t diagonal = row[0]++;
        for (size_t column = 1; column <= width; column++) {
            size_t replaced = diagonal + (folded(text.at[index]) != folded(word[column - 1]));
            diagonal = row[column];
            row[column] = least(replaced, least(row[column], row[column - 1]) + 1);
        }
    }
    return row[width];
}
