/* HTTP/1.x messages, left in their stream's buffer: http_parser only finds where each one ends. */
#ifndef HTTP_H
#define HTTP_H

#include <dagring.h>
#include <http_parser.h>

struct message {
	const void *data; /* until the stream is next consumed or received from */
	size_t size;	  /* how much is known to be this message */
	bool complete;
	bool answers_head; /* so it has no body, whatever its headers say */
	http_parser parser;
};

void message_begin(struct message *message, enum http_parser_type type);

/*
 * Parses what has come, given the completion of a dgr_task_receive() for more than message->size,
 * and sets `complete`. Returns 0, that completion's error, -EPROTO, or -EMSGSIZE past @limit.
 */
int message_parse(struct message *message, struct dgr_net_stream *stream, int64_t received,
		  size_t limit);

#endif
