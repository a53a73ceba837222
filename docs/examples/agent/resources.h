/*
 * The resources that the reconciler and the node agent manage.
 *
 * A resource is the words NAME KIND VALUE, and then the names of the resources that it refers to.
 * It lives in the file NAME.res. Its value and references can be updated in place; a new kind means
 * deleting it and creating it again. To manage something real, replace this and files.c.
 */
#ifndef AGENT_RESOURCES_H
#define AGENT_RESOURCES_H

#include <dagring.h>

#define MAX_NAME 64
#define RESOURCE_SUFFIX ".res"
#define BLANKS " \t\r\n"

struct resource {
	char **words;
	const char *name;
	const char *kind;
	char **references; /* sorted */
	size_t reference_count;
	char *file;
	char *content; /* the same for two resources only if they are the same */
	char *storage;
};

/* Sorted by name. Start with all zeros, and call resources_clear() even after an error. */
struct resources {
	struct resource *all;
	size_t count;
};

/* Write a sentence to @error, and return @code. */
int explain(struct dgr_error *error, int code, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* Up to MAX_NAME letters, digits, - and _: safe in a path and in the name of an event. */
bool is_name(const char *text);

/* Resources are separated by line ends or semicolons. From # to the end of a line is a comment. */
int resources_parse(struct resources *resources, const char *text, struct dgr_error *error);

/* Read the resources that exist in @folder. It blocks. */
int resources_load(struct resources *resources, int folder, struct dgr_error *error);

void resources_clear(struct resources *resources);

bool refers_to(const struct resource *resource, const char *name);

#endif
