/* Reads an ELF file's USDT notes, which outlive strip(1). uprobe_multi.c says why not by libbpf. */
#include "sites.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "memory.h"
#include "trace.h"

/* A note's addresses. The provider, the name and the arguments follow, as strings. */
struct note {
	uint64_t site, base, semaphore;
};

/* Return: 0 if the file does not hold that address. */
static uint64_t offset_of(Elf *elf, uint64_t address)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
			return address - segment.p_vaddr + segment.p_offset;
	return 0;
}

#ifdef __x86_64__
/* In the order of struct pt_regs. */
static void name_register(char name[static 16], unsigned int index)
{
	static const char *const names[] = { "r15", "r14", "r13", "r12", "rbp", "rbx", "r11", "r10",
					     "r9",  "r8",  "rax", "rcx", "rdx", "rsi", "rdi" };

	snprintf(name, 16, "8@%%%s", names[index]);
}

/* Whether the kernel would rewrite a long nop at @offset into a system call, to spare a trap. */
static bool avoids_trap(Elf *elf, uint64_t offset)
{
	const long uprobe_call = 336;
	const uint64_t long_nop = PROBE_LONG_NOP;
	Elf_Data *code = elf_getdata_rawchunk(elf, (int64_t)offset, sizeof(long_nop), ELF_T_BYTE);

	/* The call is not for programs to make. ENXIO is from a kernel that wants another nop. */
	return code && !memcmp(code->d_buf, &long_nop, sizeof(long_nop)) &&
	       syscall(uprobe_call) < 0 && errno == EPROTO;
}
#else
static void name_register(char name[static 16], unsigned int index)
{
	snprintf(name, 16, "8@x%u", index);
}

static bool avoids_trap(Elf *elf, uint64_t offset)
{
	(void)elf;
	(void)offset;
	return false;
}
#endif

static uint64_t first_register(const char *arguments)
{
	size_t length = strcspn(arguments, " ");
	char name[16];

	for (unsigned int i = 0; i < REGISTERS; i++) {
		name_register(name, i);
		if (strlen(name) == length && !strncmp(name, arguments, length))
			return i;
	}
	errx(EXIT_FAILURE, "a dagring probe keeps its first argument in no register that is known");
}

static void add_site(struct sites *sites, Elf *elf, const struct note *note, const char *arguments)
{
	uint64_t offset = offset_of(elf, note->site);

	if (sites->count == MOST_SITES)
		errx(EXIT_FAILURE, "a dagring probe has more than %d sites", MOST_SITES);
	sites->offsets[sites->count] = offset + avoids_trap(elf, offset + 1);
	sites->semaphores[sites->count] = offset_of(elf, note->semaphore);
	sites->registers[sites->count++] = first_register(arguments);
}

static void read_note(struct sites sites[static PROBES], Elf *elf, const char *bytes, size_t size)
{
	static const char *const names[PROBES] = { "worker", "run", "action" };
	static const char provider[] = "dagring";
	struct note note;

	if (size <= sizeof(note) + sizeof(provider) || bytes[size - 1] ||
	    strcmp(bytes + sizeof(note), provider) != 0)
		return;
	memcpy(&note, bytes, sizeof(note));

	const char *name = bytes + sizeof(note) + sizeof(provider);
	const char *arguments = name + strlen(name) + 1;

	for (enum probe probe = 0; probe < PROBES; probe++)
		if (!strcmp(name, names[probe]) && arguments < bytes + size)
			add_site(&sites[probe], elf, &note, arguments);
}

void sites_find(struct sites sites[static PROBES], const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	memset(sites, 0, PROBES * sizeof(*sites));
	if (fd < 0)
		return;
	elf_version(EV_CURRENT);

	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);

	for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
		size_t next = 0, name, body;
		GElf_Shdr header;
		GElf_Nhdr note;
		Elf_Data *data;

		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_NOTE)
			continue;
		data = elf_getdata(section, NULL);
		while (data && (next = gelf_getnote(data, next, &note, &name, &body)))
			read_note(sites, elf, (const char *)data->d_buf + body, note.n_descsz);
	}
	elf_end(elf);
	close(fd);
}
