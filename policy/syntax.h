/* Takes a policy file apart into lines, and a line into its parts. */
#pragma once

#include "policy/keys.h"
#include "policy/writer.h"

struct statement {
    enum { STATEMENT_NONE, STATEMENT_SETTING, STATEMENT_RULE, STATEMENT_MAIN_SECTION } kind;
    struct span name;
    struct span rest; /* of a setting: all that follows the `=` */
    bool is_variable; /* the name had MMSHIM_ in front */
};

struct span syntax_take_line(struct span *text);
bool syntax_statement(struct span line, struct statement *statement, struct writer *cause);

/* Finds the value in a setting's `rest`. Where a comment can start depends on the key. */
bool syntax_value(const struct key *key, struct span rest, struct span *value,
                  struct writer *cause);

/* Without blanks and one pair of quotes around it. */
struct span syntax_unquote(struct span text);
