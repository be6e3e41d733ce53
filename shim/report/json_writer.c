#include "shim/report/json_writer.h"

#include <errno.h>
#include <unistd.h>

#include "shim/report/utf8.h"

/* Anything deeper stays on its parent's line, so a table has one row a line. */
enum { DEEPEST_LINE = 2 };

static void flush(struct json_writer *out) {
    if (!out->error && out->used > out->room)
        out->error = EFBIG;
    for (size_t done = 0; !out->error && done < out->used;) {
        ssize_t written = write(out->fd, out->buffer + done, out->used - done);
        if (written > 0)
            done += (size_t)written;
        else if (written == 0 || errno != EINTR)
            out->error = written == 0 ? EIO : errno;
    }
    out->room -= out->used;
    out->used = 0;
}

static void put(struct json_writer *out, char character) {
    if (out->used == sizeof out->buffer)
        flush(out);
    out->buffer[out->used++] = character;
}

static void put_all(struct json_writer *out, const char *text) {
    while (*text)
        put(out, *text++);
}

static void put_escape(struct json_writer *out, const char *prefix, unsigned char byte) {
    static const char digits[] = "0123456789abcdef";
    put_all(out, prefix);
    put(out, digits[byte >> 4]);
    put(out, digits[byte & 15]);
}

static void put_quoted(struct json_writer *out, const char *text) {
    put(out, '"');
    while (*text) {
        unsigned char byte = (unsigned char)*text;
        size_t length = utf8_length(text);
        if (length == 0 || byte < ' ' || byte == 0x7f) {
            put_escape(out, length == 0 ? "\\\\x" : "\\u00", byte);
            text++;
            continue;
        }
        if (byte == '"' || byte == '\\')
            put(out, '\\');
        while (length-- > 0)
            put(out, *text++);
    }
    put(out, '"');
}

static void new_line(struct json_writer *out, unsigned depth) {
    put(out, '\n');
    while (depth-- > 0)
        put_all(out, "  ");
}

static void start_item(struct json_writer *out, const char *key) {
    if (out->has_items)
        put(out, ',');
    if (out->depth > 0 && out->depth <= DEEPEST_LINE)
        new_line(out, out->depth);
    else if (out->has_items)
        put(out, ' ');
    out->has_items = true;
    if (key) {
        put_quoted(out, key);
        put_all(out, ": ");
    }
}

void json_begin(struct json_writer *out, int fd, uint64_t room) {
    out->fd = fd;
    out->error = 0;
    out->room = room;
    out->depth = 0;
    out->has_items = false;
    out->used = 0;
}

int json_end(struct json_writer *out) {
    put(out, '\n');
    flush(out);
    return out->error;
}

void json_open(struct json_writer *out, const char *key, char bracket) {
    start_item(out, key);
    put(out, bracket);
    out->depth++;
    out->has_items = false;
}

void json_close(struct json_writer *out, char bracket) {
    out->depth--;
    if (out->has_items && out->depth < DEEPEST_LINE)
        new_line(out, out->depth);
    put(out, bracket);
    out->has_items = true;
}

void json_text(struct json_writer *out, const char *key, const char *text) {
    start_item(out, key);
    if (text)
        put_quoted(out, text);
    else
        put_all(out, "null");
}

void json_number(struct json_writer *out, const char *key, uint64_t number) {
    char digits[sizeof "18446744073709551615"] = "";
    char *first = digits + sizeof digits - 1;
    do {
        *--first = (char)('0' + number % 10);
        number /= 10;
    } while (number > 0);
    start_item(out, key);
    put_all(out, first);
}

void json_flag(struct json_writer *out, const char *key, bool flag) {
    start_item(out, key);
    put_all(out, flag ? "true" : "false");
}
