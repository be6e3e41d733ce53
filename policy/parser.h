/* Reads the text of one policy file into a layer. */
#pragma once

#include "policy/loader.h"

enum { POLICY_MAX_FILE = 256 * 1024 };

/* `text` is UTF-8 and need not outlive the call. A preset that it names is read after it. */
void parser_read(struct loader *loader, enum layer layer, struct span text);

/* Reads the preset that the last layer named, if it named one. */
void parser_read_preset(struct loader *loader);
