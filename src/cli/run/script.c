/*
 * Text goes to the shell as an argument. It goes in a temporary file if it is too long for that, or
 * begins with "#!". That line is read here, so the file need not be on a mount that allows exec.
 */
#include "cli/run/script.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define BLANKS " \t"
#define LONGEST_SHEBANG 256

/* As the kernel does: an interpreter, and all the rest of the line as one argument. */
static void add_interpreter(GPtrArray *argv, const char *text, GPtrArray *memory)
{
	char *line = g_strstrip(own(memory, g_strndup(text + 2, strcspn(text + 2, "\n"))));
	char *rest = line + strcspn(line, BLANKS);

	g_ptr_array_add(argv, *line ? line : "/bin/sh");
	if (*rest) {
		*rest++ = '\0';
		g_ptr_array_add(argv, g_strchug(rest));
	}
}

static bool write_file(struct step *step, const char *text, char **path)
{
	g_autofree char *folder = g_canonicalize_filename(g_get_tmp_dir(), NULL);

	*path = g_build_filename(folder, "dagring-XXXXXX", NULL);

	int fd = g_mkstemp_full(*path, O_WRONLY | O_CLOEXEC, 0600);
	bool written = fd >= 0 && dprintf(fd, "%s", text) >= 0;

	if (fd >= 0 && close(fd) < 0)
		written = false;
	if (written)
		return true;
	step_set_cause(step, "cannot write its script in %s: %s; set TMPDIR", folder,
		       strerror(errno));
	if (fd >= 0)
		unlink(*path);
	g_clear_pointer(path, g_free);
	return false;
}

const char *const *script_arguments(struct step *step, GPtrArray *memory, char **file)
{
	const struct node *run = step->action->run;
	const char *text = run->type == NODE_SCALAR ? run->text : "";
	const char *start = text + strspn(text, BLANKS "\r\n");
	bool shebang = g_str_has_prefix(start, "#!"),
	     in_file = shebang || strlen(text) > MAX_STRING;

	if (in_file && !write_file(step, start, file))
		return NULL;

	GPtrArray *argv = g_ptr_array_new();

	if (shebang) {
		add_interpreter(argv, start, memory);
	} else if (run->type == NODE_SCALAR) {
		g_ptr_array_add(argv, "/bin/sh");
		g_ptr_array_add(argv, in_file ? "-e" : "-ec");
	}
	for (size_t i = 0; i < list_size(run); i++)
		g_ptr_array_add(argv, in_file ? *file : (void *)list_item(run, i)->text);
	g_ptr_array_add(argv, NULL);
	return own(memory, g_ptr_array_free(argv, false));
}

void script_remove(char **file)
{
	if (*file)
		unlink(*file);
	g_clear_pointer(file, g_free);
}

static char *find_program(const char *program, const char *directory, const char *search_path)
{
	g_auto(GStrv) folders = g_strsplit(strchr(program, '/') ? "." : search_path, ":", -1);

	for (char **folder = folders; *folder; folder++) {
		g_autofree char *base = g_canonicalize_filename(*folder, directory);
		g_autofree char *path = g_canonicalize_filename(program, base);
		struct stat status;

		if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0)
			return g_steal_pointer(&path);
	}
	return NULL;
}

char *script_explain_absence(const char *program, const char *directory, const char *search_path)
{
	g_autofree char *path = find_program(program, directory, search_path);
	FILE *file = path ? fopen(path, "re") : NULL;
	char line[LONGEST_SHEBANG] = "";

	if (!file)
		return NULL;

	bool is_script = fgets(line, sizeof(line), file) && g_str_has_prefix(line, "#!");
	char *name = line + 2 + strspn(line + 2, BLANKS);

	fclose(file);
	name[strcspn(name, BLANKS "\n")] = '\0';

	g_autofree char *interpreter = g_canonicalize_filename(name, directory);

	if (!is_script || access(interpreter, F_OK) == 0)
		return NULL;
	return g_strdup_printf("the interpreter of '%s' is missing: '%s'%s", program, name,
			       strchr(name, '\r') ? "; the file has Windows line ends" : "");
}
