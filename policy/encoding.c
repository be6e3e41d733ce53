#include "policy/encoding.h"

#include <stdint.h>

struct encoding {
    size_t width;
    bool big_endian;
};

/* 0 when the text ends first. */
static uint32_t take_unit(struct span *raw, struct encoding encoding) {
    uint32_t unit = 0;
    for (size_t index = 0; index < encoding.width && raw->length >= encoding.width; index++) {
        size_t byte = encoding.big_endian ? index : encoding.width - 1 - index;
        unit = unit << 8 | (unsigned char)raw->at[byte];
    }
    *raw = span_from(*raw, encoding.width);
    return unit;
}

/* A policy starts with a byte-order mark or with ASCII. */
static bool starts_well(struct span raw, struct encoding encoding) {
    uint32_t first = take_unit(&raw, encoding);
    return first == 0xfeff || (first > 0 && first < 0x80);
}

static uint32_t take_character(struct span *raw, struct encoding encoding) {
    uint32_t unit = take_unit(raw, encoding);
    if (unit < 0xd800 || unit > 0xdfff)
        return unit <= 0x10ffff ? unit : 0;
    uint32_t low = take_unit(raw, encoding);
    if (unit >= 0xdc00 || low < 0xdc00 || low > 0xdfff)
        return 0;
    return 0x10000 + ((unit - 0xd800) << 10) + (low - 0xdc00);
}

static size_t put_utf8(uint32_t character, char *out) {
    static const unsigned char lead[] = {0, 0xc0, 0xe0, 0xf0};
    size_t extra = (size_t)(character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    for (size_t index = extra; index > 0; index--, character >>= 6)
        out[index] = (char)(0x80 | (character & 0x3f));
    out[0] = (char)(lead[extra] | character);
    return extra + 1;
}

struct span encoding_to_utf8(struct span raw, char *room) {
    static const struct encoding wide[] = {{4, false}, {4, true}, {2, false}, {2, true}};
    for (size_t index = 0; index < sizeof wide / sizeof *wide; index++) {
        if (!starts_well(raw, wide[index]))
            continue;
        size_t length = 0;
        while (raw.length > 0)
            length += put_utf8(take_character(&raw, wide[index]), room + length);
        return (struct span){room, length};
    }
    return raw;
}
