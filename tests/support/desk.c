/* The desk's callbacks and its records. desk.h says how a test uses it. */
#include "support/desk.h"

#include "support/test.h"

static int64_t read_letter(struct dgr_task *task, void *arg)
{
	struct letter *letter = dgr_task_data(task);
	int64_t result = letter->fails ? -EIO : 0;

	(void)arg;
	if (letter->is_held) {
		letter->token = dgr_task_token(task);
		result = DGR_PENDING;
	}
	letter->runs++;
	return result;
}

static int start_letter(struct dgr_item *item, void *arg)
{
	struct letter *letter = item->payload;
	struct desk *desk = arg;

	if (item->attempts == 1)
		letter->began = ++desk->clock;
	return dgr_item_run(item, desk->graph, OPTS(run, .data = letter));
}

static void note_outcome(struct dgr_item *item, struct dgr_run *run, int status, void *arg)
{
	struct letter *letter = item->payload;
	struct desk *desk = arg;

	(void)run;
	letter->status = status;
	if (status && letter->retries)
		dgr_item_retry(item, desk->retry_ns);
	letter->outcomes++;
}

static void note_release(struct dgr_item *item, void *arg)
{
	struct letter *letter = item->payload;
	struct desk *desk = arg;

	letter->released = ++desk->clock;
	letter->releases++;
}

struct desk *desk_new(struct dgr_executor *executor, const struct dgr_inbox_opts *given)
{
	struct dgr_inbox_opts opts = given ? *given : *OPTS(inbox);
	struct desk *desk = calloc(1, sizeof(*desk));

	assert_non_null(desk);
	desk->executor = executor;
	desk->retry_ns = HOUR_NS;
	desk->graph = graph_of(1, read_letter, NULL);
	assert_ok(dgr_graph_seal(desk->graph));
	opts.start = opts.start ?: start_letter;
	opts.outcome = opts.outcome ?: note_outcome;
	opts.release = opts.release ?: note_release;
	opts.arg = desk;
	assert_ok(dgr_inbox_new(executor, &opts, &desk->inbox));
	return desk;
}

void desk_free(struct desk *desk)
{
	dgr_inbox_free(desk->inbox);
	for (int i = 0; i < desk->count; i++)
		assert_int_equal(desk->letters[i].releases, 1);
	dgr_graph_free(desk->graph);
	free(desk);
}

int desk_try(struct desk *desk, const char *text)
{
	struct letter *letter = &desk->letters[desk->count];
	size_t marks = strspn(text, "!@*");
	const char *key = strchr(text, ' ') + 1;
	size_t size = strcspn(key, "@");
	uint64_t version = key[size] ? strtoull(key + size + 1, NULL, 10) : 0;
	char kind = text[marks];
	int err;

	assert_true(desk->count < MAX_LETTERS);
	*letter = (struct letter){ .desk = desk,
				   .fails = memchr(text, '!', marks),
				   .is_held = memchr(text, '@', marks),
				   .retries = memchr(text, '*', marks) };
	if (kind == 't')
		return dgr_inbox_terminate(desk->inbox, key, size);
	if (kind == 'r')
		err = dgr_inbox_recover(desk->inbox, key, size, version, letter);
	else
		err = dgr_inbox_post(desk->inbox, key, size, version,
				     kind == 'a'   ? DGR_ITEM_ADD
				     : kind == 'u' ? DGR_ITEM_UPDATE
						   : DGR_ITEM_DELETE,
				     letter);
	desk->count += err == 0;
	return err;
}

struct letter *desk_send(struct desk *desk, const char *texts)
{
	while (*texts) {
		char text[32];
		int length = (int)strcspn(texts, ",");

		snprintf(text, sizeof(text), "%.*s", length, texts);
		assert_ok(desk_try(desk, text));
		texts += length + strspn(texts + length, ", ");
	}
	return desk->count ? &desk->letters[desk->count - 1] : NULL;
}

void await_run(struct letter *letter)
{
	pump_until(letter->desk->executor, letter->runs > 0);
}

void await_outcome(struct letter *letter)
{
	pump_until(letter->desk->executor, letter->outcomes > 0);
}

void await_release(struct letter *letter)
{
	pump_until(letter->desk->executor, letter->releases > 0);
}

void desk_release(struct letter *letter)
{
	await_run(letter);
	assert_ok(dgr_token_complete(letter->token, 0));
}

static const char *error_name(int code)
{
#define NAMED(error) [error] = #error
	static const char *const names[256] = { NAMED(EACCES),	 NAMED(EDEADLK),    NAMED(EINVAL),
						NAMED(EIO),	 NAMED(EOWNERDEAD), NAMED(EROFS),
						NAMED(ETIMEDOUT) };

	return names[(uint8_t)code] ?: strerror(code);
}

static const char *fate(const struct letter *letter)
{
	switch (letter->outcomes ? letter->status : -EINPROGRESS) {
	case -EINPROGRESS:
		return "open";
	case 0:
		return "done";
	case DGR_FAILED:
		return "failed";
	case DGR_SUPERSEDED:
		return "superseded";
	case DGR_DROPPED:
		return letter->runs ? "dropped-but-ran" : "dropped";
	case -ECANCELED:
		return "canceled";
	case -ESHUTDOWN:
		return "shutdown";
	default:
		return error_name(-letter->status);
	}
}

const char *desk_fates(const struct desk *desk)
{
	static char text[MAX_LETTERS * 20];
	char *end = text;

	*end = '\0';
	for (int i = 0; i < desk->count; i++)
		end = stpcpy(stpcpy(end, i ? " " : ""), fate(&desk->letters[i]));
	return text;
}

void assert_fates(struct desk *desk, const char *want)
{
	assert_ok(dgr_inbox_drain(desk->inbox));
	assert_string_equal(desk_fates(desk), want);
}
