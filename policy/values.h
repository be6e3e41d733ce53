/* A key's value, between its text and its place in a policy or a rule. */
#pragma once

#include "policy/keys.h"
#include "policy/writer.h"

struct value {
    struct amount amount; /* every number, choice and set is in its `value` */
    struct span text;     /* paths, globs and presets; borrowed from what was parsed */
};

/* The cause reads on from "KEY = TEXT ". */
bool value_parse(const struct key *key, struct span text, struct value *value,
                 struct writer *cause);
void value_format(const struct key *key, struct value value, struct writer *out);
bool value_equals(struct value left, struct value right);

/* `owner` is the policy or the rule whose table holds the key. */
void value_store(const struct key *key, struct value value, void *owner);
struct value value_load(const struct key *key, const void *owner);

/* The site's ceiling on a key; AMOUNT_DEFAULT when it has none. */
struct amount value_ceiling(const struct key *key, const struct policy *policy);

/* Lowered to that ceiling. A size and a share can be compared only at run time, so between those
 * the asked value stands, unless the ceiling is 0. */
struct value value_in_effect(const struct key *key, const struct policy *policy);

/* The words that the key takes, and SIZE, PERCENT or PATH, with spaces between. */
void value_list_choices(const struct key *key, struct writer *out);
