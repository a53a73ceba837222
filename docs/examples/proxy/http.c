/* Finds the end of an HTTP message as its bytes come. */
#include "http.h"

void message_begin(struct message *message, enum http_parser_type type)
{
	*message = (struct message){ .parser.data = message };
	http_parser_init(&message->parser, type);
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

int message_parse(struct message *message, struct dgr_net_stream *stream, int64_t received,
		  size_t limit)
{
	static const http_parser_settings settings = {
		.on_headers_complete = on_headers_complete,
		.on_message_complete = on_message_complete,
	};

	if (received < 0)
		return (int)received;
	if (dgr_stream_peek(stream, &message->data) <= 0)
		return -EPROTO;
	/* A length of 0 tells the parser that the input has ended. */
	message->size += http_parser_execute(&message->parser, &settings,
					     (const char *)message->data + message->size,
					     received ? (size_t)received - message->size : 0);
	if (message->size > limit)
		return -EMSGSIZE;
	return message->complete || (received && !message->parser.http_errno) ? 0 : -EPROTO;
}
