#include "policy/numbers.h"

#include "policy/amount.h"

enum { PERCENT = AMOUNT_WHOLE / 100, MAX_DECIMALS = 18 };

static const char units[][2] = {"", "K", "M", "G", "T", "P"};
enum { UNIT_COUNT = sizeof units / sizeof *units };

static bool starts_with_digit(struct span text) {
    return text.length > 0 && text.at[0] >= '0' && text.at[0] <= '9';
}

bool number_take(struct span *text, uint64_t *number) {
    bool valid = starts_with_digit(*text);
    for (*number = 0; starts_with_digit(*text); *text = span_from(*text, 1))
        if (__builtin_mul_overflow(*number, 10, number) ||
            __builtin_add_overflow(*number, text->at[0] - '0', number))
            valid = false;
    return valid;
}

/* Bytes in one of the unit; 0 for no unit that we know. */
static uint64_t unit_bytes(struct span unit) {
    if (unit.length == 0 || span_is(unit, "b") || span_is(unit, "byte") || span_is(unit, "bytes"))
        return 1;
    for (unsigned power = 1; power < UNIT_COUNT; power++) {
        struct span rest = unit;
        if (!span_skip(&rest, units[power]))
            continue;
        span_skip(&rest, "i");
        span_skip(&rest, "b");
        return rest.length == 0 ? 1ULL << (10 * power) : 0;
    }
    return 0;
}

struct decimal {
    uint64_t whole, fraction, denominator;
};

static bool take_decimal(struct span *text, struct decimal *number, struct writer *cause) {
    struct span start = *text;
    *number = (struct decimal){.denominator = 1};
    if (starts_with_digit(*text) && !number_take(text, &number->whole))
        return refuse(cause, "is too large");
    bool has_digits = text->length < start.length;
    if (span_skip(text, ".")) {
        size_t before = text->length;
        has_digits |= number_take(text, &number->fraction);
        if (before - text->length > MAX_DECIMALS)
            return refuse(cause, "has too many decimals");
        for (size_t decimals = before - text->length; decimals > 0; decimals--)
            number->denominator *= 10;
    }
    if (!has_digits)
        return span_skip(text, "-") ? refuse(cause, "is negative")
                                    : refuse(cause, "is not a size such as 64M or 1.5G");
    if (span_has(*text, ",.'") || starts_with_digit(span_trim(*text)))
        return refuse(cause, "is ambiguous: write no thousands separator, and a point before "
                             "decimals, as in 1500M or 1.5G");
    return true;
}

bool number_parse_amount(struct span text, struct amount *amount, struct writer *cause) {
    struct decimal number;
    span_skip(&text, "+");
    if (!take_decimal(&text, &number, cause))
        return false;

    struct span unit = span_trim(text);
    bool share = span_is(unit, "%");
    uint64_t scale = share ? PERCENT : unit_bytes(unit);
    if (scale == 0)
        return refuse(cause, "has the unknown unit '%.*s': use K, M, G, T or P", SHOWN(unit));
    if (!share && number.denominator == 1000 && number.whole > 0 && number.whole < 1000)
        return refuse(cause, "is ambiguous: the point may separate thousands; leave it out, or "
                             "write fewer or more than three decimals");
    if (scale == 1 && number.fraction > 0)
        return refuse(cause, "is not a whole number of bytes: add a unit");

    unsigned __int128 total = (unsigned __int128)number.whole * scale +
                              (unsigned __int128)number.fraction * scale / number.denominator;
    if (total > INT64_MAX)
        return refuse(cause, "is too large");
    /* A limit of 0 has a meaning of its own, so nothing is rounded down to it. */
    if (total == 0 && number.fraction > 0)
        return refuse(cause, "is too small to tell from 0");
    *amount = (struct amount){share ? AMOUNT_SHARE : AMOUNT_BYTES, (uint64_t)total};
    return true;
}

void number_format_amount(struct amount amount, struct writer *out) {
    unsigned long long value = amount.value;
    if (amount.kind == AMOUNT_SHARE) {
        writer_add(out, "%llu%s", value / PERCENT, value % PERCENT ? "." : "");
        for (value %= PERCENT; value > 0; value = value * 10 % PERCENT)
            writer_add(out, "%llu", value * 10 / PERCENT);
        writer_add(out, "%%");
        return;
    }
    unsigned power = 0;
    for (; value > 0 && value % 1024 == 0 && power + 1 < UNIT_COUNT; power++)
        value /= 1024;
    writer_add(out, "%llu%s", value, units[power]);
}
