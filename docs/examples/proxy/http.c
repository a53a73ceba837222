/* Finds the end of an HTTP message in a buffer that grows, up to a limit, as bytes come. */
#include "http.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define FIRST_CAPACITY 4096

ssize_t buffer_reserve(struct buffer *buffer, size_t limit)
{
	if (buffer->size >= limit)
		return -EMSGSIZE;
	if (buffer->size == buffer->capacity) {
		size_t capacity = MIN(MAX(buffer->capacity * 2, FIRST_CAPACITY), limit);
		char *data = realloc(buffer->data, capacity);

		if (!data)
			return -ENOMEM;
		buffer->data = data;
		buffer->capacity = capacity;
	}
	return (ssize_t)(buffer->capacity - buffer->size);
}

void buffer_fini(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){ 0 };
}

void message_begin(struct message *message, enum http_parser_type type)
{
	struct buffer *buffer = &message->buffer;

	buffer->size -= message->size;
	if (buffer->size)
		memmove(buffer->data, buffer->data + message->size, buffer->size);
	else if (buffer->capacity > FIRST_CAPACITY)
		buffer_fini(buffer); /* an idle connection holds little */
	message->size = 0;
	message->complete = false;
	http_parser_init(&message->parser, type);
	message->parser.data = message;
}

/* Returning 1 tells the parser that no body follows. */
static int on_headers_complete(http_parser *parser)
{
	const struct message *message = parser->data;

	return message->answers_head || parser->status_code == HTTP_STATUS_NO_CONTENT ||
	       parser->status_code == HTTP_STATUS_NOT_MODIFIED;
}

static int on_message_complete(http_parser *parser)
{
	struct message *message = parser->data;

	/* An interim response, such as 100 Continue, counts as part of the final one. */
	if (parser->status_code / 100 != 1) {
		message->complete = true;
		http_parser_pause(parser, 1);
	}
	return 0;
}

int message_parse(struct message *message, bool input_ended)
{
	static const http_parser_settings settings = {
		.on_headers_complete = on_headers_complete,
		.on_message_complete = on_message_complete,
	};
	const struct buffer *buffer = &message->buffer;

	if (message->size < buffer->size)
		message->size += http_parser_execute(&message->parser, &settings,
						     buffer->data + message->size,
						     buffer->size - message->size);
	if (input_ended && !message->complete)
		http_parser_execute(&message->parser, &settings, NULL, 0);
	if (message->complete)
		return 0;
	return input_ended || message->parser.http_errno != HPE_OK ? -EPROTO : 0;
}
