/* Reading resources, from a description or from the files that exist. */
#include "resources.h"

#include "files.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define NAME_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
#define FIRST_REFERENCE 3

int explain(struct dgr_error *error, int code, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(error->text, sizeof(error->text), format, args);
	va_end(args);
	/* It may quote input, which must not reach a terminal as commands. */
	for (char *at = error->text; *at; at++)
		if (*at < ' ' || *at > '~')
			*at = '?';
	return code;
}

bool is_name(const char *text)
{
	size_t length = strspn(text, NAME_BYTES);

	return length > 0 && length <= MAX_NAME && !text[length];
}

static int by_text(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

static int by_name(const void *a, const void *b)
{
	return strcmp(((const struct resource *)a)->name, ((const struct resource *)b)->name);
}

bool refers_to(const struct resource *resource, const char *name)
{
	return resource && bsearch(&name, resource->references, resource->reference_count,
				   sizeof(char *), by_text);
}

/* Split a resource's storage into words, and make the rest of it from them. */
static int parse(struct resource *resource, struct dgr_error *error)
{
	size_t length = strlen(resource->storage);
	char **words = resource->words = calloc(length / 2 + 2, sizeof(char *));
	char *end = resource->content = malloc(length + 1);
	char *rest = resource->storage;
	size_t count = 0;

	resource->file = malloc(MAX_NAME + sizeof(RESOURCE_SUFFIX));
	if (!words || !end || !resource->file)
		return -ENOMEM;
	while ((words[count] = strtok_r(NULL, BLANKS, &rest)))
		count++;
	for (size_t i = 0; i < count; i++)
		if ((i == 0 || i >= FIRST_REFERENCE) && !is_name(words[i]))
			return explain(error, -EINVAL,
				       "'%s' is not a name of up to %d letters, digits, - and _",
				       words[i], MAX_NAME);
	if (count < FIRST_REFERENCE)
		return explain(error, -EINVAL, "%s needs a kind and a value",
			       count ? words[0] : "a resource");

	resource->name = words[0];
	resource->kind = words[1];
	resource->references = words + FIRST_REFERENCE;
	resource->reference_count = count - FIRST_REFERENCE;
	qsort(resource->references, resource->reference_count, sizeof(char *), by_text);
	stpcpy(stpcpy(resource->file, resource->name), RESOURCE_SUFFIX);
	for (size_t i = 1; i < count; i++)
		end = stpcpy(stpcpy(end, words[i]), i + 1 < count ? " " : "\n");
	return 0;
}

/* Add the resource in @text, which is from malloc() and is taken over. */
static int add(struct resources *resources, char *text, struct dgr_error *error)
{
	size_t count = resources->count;
	bool full = (count & (count - 1)) == 0; /* the array doubles */
	struct resource *all =
		full ? reallocarray(resources->all, count * 2 + 1, sizeof(*all)) : resources->all;

	if (all)
		resources->all = all;
	if (!all || !text) {
		free(text);
		return -ENOMEM;
	}
	all[resources->count++] = (struct resource){ .storage = text };
	return parse(&all[count], error);
}

static int sort(struct resources *resources, struct dgr_error *error)
{
	if (resources->count)
		qsort(resources->all, resources->count, sizeof(*resources->all), by_name);
	for (size_t i = 1; i < resources->count; i++)
		if (by_name(&resources->all[i - 1], &resources->all[i]) == 0)
			return explain(error, -EINVAL, "%s is described twice",
				       resources->all[i].name);
	return 0;
}

static int check_references(const struct resources *resources, struct dgr_error *error)
{
	for (size_t i = 0; i < resources->count; i++) {
		const struct resource *resource = &resources->all[i];

		for (size_t j = 0; j < resource->reference_count; j++) {
			struct resource target = { .name = resource->references[j] };

			if (!bsearch(&target, resources->all, resources->count, sizeof(target),
				     by_name))
				return explain(error, -EINVAL,
					       "%s refers to %s, which is not described",
					       resource->name, target.name);
		}
	}
	return 0;
}

int resources_parse(struct resources *resources, const char *text, struct dgr_error *error)
{
	int err = 0;

	while (!err && *(text += strspn(text, BLANKS ";"))) {
		size_t length = strcspn(text, *text == '#' ? "\r\n" : "\r\n;#");

		if (*text != '#')
			err = add(resources, strndup(text, length), error);
		text += length;
	}
	return err ?: sort(resources, error) ?: check_references(resources, error);
}

struct loading {
	struct resources *resources;
	struct dgr_error *error;
};

static int load_one(int folder, const char *file, const char *name, void *arg)
{
	struct loading *loading = arg;
	char *content;
	char *text;

	if (!is_name(name))
		return 0; /* not one of ours */

	int err = file_read(folder, file, &content);

	if (err)
		return explain(loading->error, err, "%s: %s", file, dgr_strerror(err));
	if (asprintf(&text, "%s %s", name, content) < 0)
		text = NULL;
	free(content);

	struct dgr_error cause = { "out of memory" };

	err = add(loading->resources, text, &cause);
	return err ? explain(loading->error, err, "%s: %s", file, cause.text) : 0;
}

int resources_load(struct resources *resources, int folder, struct dgr_error *error)
{
	struct loading loading = { resources, error };

	return folder_each(folder, RESOURCE_SUFFIX, load_one, &loading) ?: sort(resources, error);
}

void resources_clear(struct resources *resources)
{
	for (size_t i = 0; i < resources->count; i++) {
		free(resources->all[i].words);
		free(resources->all[i].file);
		free(resources->all[i].content);
		free(resources->all[i].storage);
	}
	free(resources->all);
	*resources = (struct resources){ 0 };
}
