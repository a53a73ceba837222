/* Errors as text, and the library's version. */
#include "base/error.h"
#include <dagring/inbox.h>
#include <dagring/process.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

int error_set(struct dgr_error *error, int code, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	if (error)
		vsnprintf(error->text, sizeof(error->text), format, args);
	va_end(args);
	return code;
}

const char *dgr_strerror(int64_t code)
{
	if (code >= 0)
		return "Success";
	if (code == DGR_FAILED)
		return "An action failed";
	if (code == DGR_ORPHANED)
		return "Actions were still running at the orphan timeout";
	if (code == DGR_PROCESS_FAILED)
		return "The process failed";
	if (code == DGR_SUPERSEDED)
		return "A newer item took its place";
	if (code == DGR_DROPPED)
		return "Recovery made the item needless";
	if (code == -ETIMEDOUT)
		return "Timed out";

	const char *text = code > INT_MIN ? strerrordesc_np((int)-code) : NULL;

	return text ? text : "Unknown error";
}

const char *dgr_version(void)
{
	return DGR_VERSION;
}
