#include "shim/base/program.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shim/base/loader.h"
#include "shim/base/pages.h"

struct image {
    const char *bytes;
    size_t size;
};

struct sign {
    const char *prefix;
    enum vendor vendor;
};

static const struct sign section_signs[] = {
    {".nv_fatbin", VENDOR_NVIDIA},
    {".hip_fatbin", VENDOR_AMD},
    {".llvm.offloading", VENDOR_NONE},
    {NULL, VENDOR_NONE},
};

static const struct sign library_signs[] = {
    {"libcuda.so", VENDOR_NVIDIA},    {"libcudart", VENDOR_NVIDIA},  {"libamdhip64", VENDOR_AMD},
    {"libhsa-runtime64", VENDOR_AMD}, {"libomptarget", VENDOR_NONE}, {NULL, VENDOR_NONE},
};

static void look_for(const struct sign *signs, const char *name, struct program *program) {
    for (; signs->prefix; signs++) {
        if (!starts_with(name, signs->prefix))
            continue;
        program->uses_gpu = true;
        if (program->vendor == VENDOR_NONE)
            program->vendor = signs->vendor;
    }
}

/* Empty unless it lies within the file. */
static struct image part(struct image whole, uint64_t offset, uint64_t size) {
    if (offset > whole.size || size > whole.size - offset)
        return (struct image){0};
    return (struct image){whole.bytes + offset, size};
}

/* Copied out, since a damaged file may misalign its tables. */
static bool read_entry(struct image table, size_t index, void *entry, size_t size) {
    if (index >= table.size / size)
        return false;
    memcpy(entry, table.bytes + index * size, size);
    return true;
}

static const char *string_at(struct image strings, uint64_t offset) {
    if (offset >= strings.size || strings.bytes[strings.size - 1] != '\0')
        return "";
    return strings.bytes + offset;
}

static struct image section_contents(struct image file, struct image sections, size_t index) {
    Elf64_Shdr section;
    if (!read_entry(sections, index, &section, sizeof section))
        return (struct image){0};
    return part(file, section.sh_offset, section.sh_size);
}

static void inspect_links(struct image dynamic, struct image strings, struct program *program) {
    Elf64_Dyn entry;
    for (size_t i = 0; read_entry(dynamic, i, &entry, sizeof entry) && entry.d_tag; i++) {
        if (entry.d_tag != DT_NEEDED)
            continue;
        const char *library = file_name(string_at(strings, entry.d_un.d_val));
        look_for(library_signs, library, program);
        program->has_openmp_code |= starts_with(library, "libomptarget");
        /* GCC keeps offloaded code in no section of its own. */
        static const char offload[] = "GOMP_offload_register";
        if (strings.bytes && starts_with(library, "libgomp") &&
            memmem(strings.bytes, strings.size, offload, sizeof offload - 1))
            program->uses_gpu = program->has_openmp_code = true;
    }
}

static bool read_header(struct image file, Elf64_Ehdr *header) {
    return read_entry(file, 0, header, sizeof *header) &&
           memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 && header->e_ident[EI_CLASS] == ELFCLASS64;
}

static bool inspect_image(struct image file, struct program *program) {
    Elf64_Ehdr header;
    if (!read_header(file, &header))
        return false;

    Elf64_Phdr segment;
    struct image segments = part(file, header.e_phoff, header.e_phnum * sizeof segment);
    for (size_t i = 0; read_entry(segments, i, &segment, sizeof segment); i++)
        program->is_dynamic |= segment.p_type == PT_INTERP;

    Elf64_Shdr section;
    struct image sections = part(file, header.e_shoff, header.e_shnum * sizeof section);
    struct image names = section_contents(file, sections, header.e_shstrndx);
    for (size_t i = 0; read_entry(sections, i, &section, sizeof section); i++) {
        const char *name = string_at(names, section.sh_name);
        look_for(section_signs, name, program);
        program->has_openmp_code |= starts_with(name, ".llvm.offloading");
        if (strcmp(name, ".hip_fatbin") == 0)
            program->hip_fatbin = (struct file_extent){(off_t)section.sh_offset, section.sh_size};
        if (starts_with(name, ".rodata") || starts_with(name, ".lrodata")) {
            program->constants_start = program->constants_start ?: section.sh_addr;
            program->constants_end = section.sh_addr + section.sh_size;
        }
        if (section.sh_type == SHT_DYNAMIC)
            inspect_links(section_contents(file, sections, i),
                          section_contents(file, sections, section.sh_link), program);
    }
    return true;
}

/* Empty on failure. */
static struct image map_file(const char *path) {
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return (struct image){0};
    struct stat status;
    void *bytes = MAP_FAILED;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    return bytes == MAP_FAILED ? (struct image){0} : (struct image){bytes, (size_t)status.st_size};
}

bool program_inspect(const char *path, struct program *program) {
    *program = (struct program){0};
    struct image file = map_file(path);
    bool is_elf = inspect_image(file, program);
    pages_unmap((void *)file.bytes, file.size);
    return is_elf;
}

bool program_list_variables(const char *path, variable_function *visit, void *argument) {
    struct image file = map_file(path), sections = {0};
    bool has_all = false;
    Elf64_Ehdr header;
    Elf64_Shdr section;
    Elf64_Sym symbol;
    if (read_entry(file, 0, &header, sizeof header))
        sections = part(file, header.e_shoff, header.e_shnum * sizeof section);
    for (size_t i = 0; read_entry(sections, i, &section, sizeof section); i++) {
        if (section.sh_type != SHT_SYMTAB && section.sh_type != SHT_DYNSYM)
            continue;
        has_all |= section.sh_type == SHT_SYMTAB;
        struct image symbols = section_contents(file, sections, i);
        for (size_t j = 0; read_entry(symbols, j, &symbol, sizeof symbol); j++) {
            if (ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_shndx != SHN_UNDEF)
                visit(symbol.st_value, symbol.st_size, argument);
        }
    }
    pages_unmap((void *)file.bytes, file.size);
    return has_all;
}

/* A program may put constants into a section of any name. */
static bool holds_constants(const Elf64_Shdr *section, const char *name) {
    static const char *const others[] = {
        ".nv",     "__nv",    ".hip", ".llvm.offloading", ".gnu.", ".eh_frame", ".gcc_except_table",
        ".sframe", ".interp", NULL};
    return section->sh_type == SHT_PROGBITS &&
           (section->sh_flags & (SHF_ALLOC | SHF_WRITE | SHF_EXECINSTR)) == SHF_ALLOC &&
           !file_is_one_of(name, others);
}

bool program_list_constants(const char *path, variable_function *visit, void *argument) {
    struct image file = map_file(path), sections = {0}, names = {0};
    uint64_t start = 0, end = 0;
    Elf64_Ehdr header;
    Elf64_Shdr section;
    if (read_header(file, &header)) {
        sections = part(file, header.e_shoff, header.e_shnum * sizeof section);
        names = section_contents(file, sections, header.e_shstrndx);
    }
    for (size_t i = 0; read_entry(sections, i, &section, sizeof section); i++) {
        if (!holds_constants(&section, string_at(names, section.sh_name)))
            continue;
        bool follows = end && section.sh_addr - end < page_size();
        if (end && !follows)
            visit(start, end - start, argument);
        start = follows ? start : section.sh_addr;
        end = section.sh_addr + section.sh_size;
    }
    if (end)
        visit(start, end - start, argument);
    pages_unmap((void *)file.bytes, file.size);
    return end != 0;
}

static const char *find_symbol(struct image file, uint64_t offset) {
    Elf64_Ehdr header;
    if (!read_header(file, &header))
        return "";
    Elf64_Phdr segment = {0};
    struct image segments = part(file, header.e_phoff, header.e_phnum * sizeof segment);
    for (size_t i = 0; segment.p_type != PT_LOAD; i++) {
        if (!read_entry(segments, i, &segment, sizeof segment))
            return "";
    }
    uint64_t address = round_down(segment.p_vaddr, page_size()) + offset;

    Elf64_Shdr section;
    struct image sections = part(file, header.e_shoff, header.e_shnum * sizeof section);
    for (size_t i = 0; read_entry(sections, i, &section, sizeof section); i++) {
        if (section.sh_type != SHT_SYMTAB && section.sh_type != SHT_DYNSYM)
            continue;
        Elf64_Sym symbol;
        struct image symbols = section_contents(file, sections, i);
        for (size_t at = 0; read_entry(symbols, at, &symbol, sizeof symbol); at++) {
            if (ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_shndx != SHN_UNDEF &&
                address - symbol.st_value < symbol.st_size)
                return string_at(section_contents(file, sections, section.sh_link), symbol.st_name);
        }
    }
    return "";
}

bool program_symbol_at(const char *path, uint64_t offset, char *name, size_t capacity) {
    struct image file = map_file(path);
    const char *found = find_symbol(file, offset);
    size_t length = strnlen(found, capacity - 1);
    memcpy(name, found, length);
    name[length] = '\0';
    pages_unmap((void *)file.bytes, file.size);
    return length > 0;
}

const char *program_own_path(void) {
    /* Started as `ld.so PROGRAM`, the kernel's idea of the executable is the loader. */
    bool through_loader = getauxval(AT_BASE) == 0;
    return through_loader ? program_invocation_name : "/proc/self/exe";
}

/* The names of its libraries and imports. The executable is listed first. */
static int find_own_names(struct dl_phdr_info *object, size_t size, void *pointer) {
    (void)size;
    struct image *names = pointer;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        if (object->dlpi_phdr[i].p_type != PT_DYNAMIC)
            continue;
        const Elf64_Dyn *entry = (void *)(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);
        for (; entry->d_tag; entry++) {
            /* The loader leaves a read-only table's addresses unrelocated. */
            if (entry->d_tag == DT_STRTAB && entry->d_un.d_ptr >= object->dlpi_addr)
                names->bytes = (const char *)entry->d_un.d_ptr;
            else if (entry->d_tag == DT_STRSZ)
                names->size = entry->d_un.d_val;
        }
    }
    return 1;
}

/* GPU code is of no use to a program that can neither load a runtime nor register it with one. */
static bool may_use_gpu(void) {
    static const char *const imports[] = {
        "dlopen",           "dlmopen",        "dlsym", "RegisterFatBinary",
        "offload_register", "__tgt_register", NULL};
    struct image names = {0};
    dl_iterate_phdr(find_own_names, &names);
    /* A long table takes longer to search than the file. */
    bool may = !names.bytes || names.size > 16 * KIB;
    for (const char *const *name = imports; *name && !may; name++)
        may = memmem(names.bytes, names.size, *name, strlen(*name));
    for (const struct sign *sign = library_signs; sign->prefix && !may; sign++)
        may = memmem(names.bytes, names.size, sign->prefix, strlen(sign->prefix));
    return may;
}

void program_inspect_self(struct program *program) {
    *program = (struct program){.is_dynamic = true};
    if (may_use_gpu())
        program_inspect(program_own_path(), program);
}
