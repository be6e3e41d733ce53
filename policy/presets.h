/* The policies that ship with mmshim. */
#pragma once

struct preset {
    const char *description, *text;
};

/* Both have the same order. The names end with NULL; the first is `none`. */
extern const char *const preset_words[];
extern const struct preset presets[];
