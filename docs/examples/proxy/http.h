/* HTTP/1.x messages, kept as the bytes that came: http_parser only finds where each one ends. */
#ifndef HTTP_H
#define HTTP_H

#include <http_parser.h>
#include <stdbool.h>
#include <sys/types.h>

struct buffer {
	char *data;
	size_t size, capacity;
};

struct message {
	struct buffer buffer; /* the message, then whatever was sent after it */
	size_t size;	      /* how much of the buffer is known to be this message */
	bool complete;
	bool answers_head; /* so it has no body, whatever its headers say */
	http_parser parser;
};

/* Makes room to append to @buffer. Returns how much there is, -ENOMEM, or -EMSGSIZE at @limit. */
ssize_t buffer_reserve(struct buffer *buffer, size_t limit);
void buffer_fini(struct buffer *buffer);

/* Begins a message, in zeroed memory or after the one that @message holds. */
void message_begin(struct message *message, enum http_parser_type type);

/* Parses what has been appended, and sets `complete`. Returns 0 or -EPROTO. */
int message_parse(struct message *message, bool input_ended);

#endif
