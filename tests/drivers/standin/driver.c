#include "tests/drivers/standin/driver.h"

#include <string.h>

struct driver driver;

static const void *dynamic_table(const struct link_map *object, int tag) {
    for (const ElfW(Dyn) *entry = object->l_ld; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag != tag)
            continue;
        /* The loader relocates these entries only if their segment is writable. */
        uintptr_t address = entry->d_un.d_ptr;
        return (const void *)(address < object->l_addr ? address + object->l_addr : address);
    }
    return NULL;
}

/* ELF states the number only through its hash tables. */
static uint32_t symbol_count(const struct link_map *object) {
    const uint32_t *table = dynamic_table(object, DT_HASH);
    if (table)
        return table[1];
    table = dynamic_table(object, DT_GNU_HASH);
    if (!table)
        return 0;
    uint32_t bucket_count = table[0], first_hashed = table[1], filter_words = table[2], last = 0;
    const uint32_t *buckets = table + 4 + filter_words * (sizeof(ElfW(Addr)) / sizeof *table);
    const uint32_t *chains = buckets + bucket_count;
    for (uint32_t i = 0; i < bucket_count; i++)
        last = buckets[i] > last ? buckets[i] : last;
    if (last < first_hashed)
        return first_hashed;
    while (!(chains[last - first_hashed] & 1))
        last++;
    return last + 1;
}

static void *find_export(const struct link_map *object, const char *name) {
    const ElfW(Sym) *symbols = dynamic_table(object, DT_SYMTAB);
    const char *names = dynamic_table(object, DT_STRTAB);
    for (uint32_t i = symbols && names ? symbol_count(object) : 0; i--;)
        if (symbols[i].st_shndx != SHN_UNDEF && !strcmp(names + symbols[i].st_name, name))
            return (void *)(object->l_addr + symbols[i].st_value);
    return NULL;
}

void driver_bind(const struct link_map *object) {
#define BIND(name) driver.name = find_export(object, #name);
    DRIVER_CALLS(BIND)
}
