#include "policy/writer.h"

#include <stdarg.h>

#include "policy/span.h"

struct writer writer_on(char *buffer, size_t capacity) {
    if (capacity > 0)
        buffer[0] = '\0';
    return (struct writer){buffer, capacity, 0};
}

static void add_span(struct writer *writer, struct span text) {
    for (size_t index = 0; index < text.length; index++, writer->length++) {
        if (writer->length + 1 >= writer->capacity)
            continue;
        char *place = writer->buffer + writer->length;
        place[0] = text.at[index];
        if ((unsigned char)place[0] < ' ' || place[0] == 0x7f)
            place[0] = '?';
        place[1] = '\0';
    }
}

static void add_number(struct writer *writer, unsigned long long number) {
    char digits[20];
    size_t start = sizeof digits;
    do {
        digits[--start] = (char)('0' + number % 10);
        number /= 10;
    } while (number > 0);
    add_span(writer, (struct span){digits + start, sizeof digits - start});
}

void writer_add(struct writer *writer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    for (struct span rest = span_of(format); rest.length > 0;) {
        if (span_skip(&rest, "%s")) {
            add_span(writer, span_of(va_arg(arguments, const char *)));
        } else if (span_skip(&rest, "%.*s")) {
            size_t length = (size_t)va_arg(arguments, int);
            add_span(writer, (struct span){va_arg(arguments, const char *), length});
        } else if (span_skip(&rest, "%u")) {
            unsigned number = va_arg(arguments, unsigned);
            add_number(writer, number);
        } else if (span_skip(&rest, "%llu")) {
            add_number(writer, va_arg(arguments, unsigned long long));
        } else {
            add_span(writer, span_before(rest, 1));
            rest = span_from(rest, rest.at[0] == '%' ? 2 : 1);
        }
    }
    va_end(arguments);
}
