/* Channels: order, bounds, closing, and races with cancels and timeouts. */
#include "support/test.h"

#include <pthread.h>

struct party {
	struct dgr_channel *channel;
	int items[8];
	atomic_int waiting;
};

static struct dgr_channel *new_channel(struct dgr_executor *executor, size_t capacity)
{
	struct dgr_channel *channel;

	assert_ok(dgr_channel_new(executor, sizeof(int), capacity, &channel));
	return channel;
}

static int64_t send_one(struct dgr_task *task, void *arg)
{
	struct party *party = arg;
	int item = 7;
	int64_t pending = dgr_task_channel_send(task, party->channel, &item);

	party->waiting++;
	return pending;
}

static int64_t receive_some(struct dgr_task *task, void *arg)
{
	struct party *party = arg;
	int64_t pending = dgr_task_channel_receive(task, party->channel, party->items, 8);

	party->waiting++;
	return pending;
}

static void test_a_channel_is_bounded_and_ordered(void **state)
{
	struct party party = { .channel = new_channel(*state, 3) };

	for (int round = 0; round < 3; round++) {
		assert_int_equal(dgr_channel_receive(party.channel, party.items, 8, 0), -EAGAIN);
		assert_int_equal(dgr_channel_receive(party.channel, party.items, 8, 1), -ETIMEDOUT);
		for (int i = 0; i < 3; i++)
			assert_ok(dgr_channel_send(party.channel, &i, 0));
		assert_int_equal(dgr_channel_send(party.channel, &round, 0), -EAGAIN);
		assert_int_equal(dgr_channel_send(party.channel, &round, 1), -ETIMEDOUT);
		assert_int_equal(dgr_channel_receive(party.channel, party.items, 1, 0), 1);
		assert_ok(run_action(*state, send_one, &party));
		assert_int_equal(run_action(*state, receive_some, &party), 3);
		assert_memory_equal(party.items, ((int[]){ 1, 2, 7 }), 3 * sizeof(int));
	}
	dgr_channel_free(party.channel);
}

static void test_closing_refuses_senders_and_keeps_items(void **state)
{
	struct party party = { .channel = new_channel(*state, 1) };

	assert_ok(dgr_channel_send(party.channel, &(int){ 1 }, 0));

	struct dgr_run *sender = start_action(*state, send_one, &party);

	pump_until(*state, party.waiting);
	dgr_channel_close(party.channel);
	assert_int_equal(finish_action(sender), -EPIPE);
	assert_int_equal(dgr_channel_send(party.channel, &(int){ 2 }, DGR_FOREVER), -EPIPE);
	assert_int_equal(run_action(*state, receive_some, &party), 1);
	assert_int_equal(party.items[0], 1);
	assert_int_equal(run_action(*state, receive_some, &party), 0);
	assert_int_equal(dgr_channel_receive(party.channel, party.items, 1, DGR_FOREVER), 0);
	dgr_channel_free(party.channel);
}

static void test_freeing_is_safe_for_waiters(void **state)
{
	struct party party = { .channel = new_channel(*state, 0) };
	struct dgr_run *receiver = start_action(*state, receive_some, &party);

	pump_until(*state, party.waiting);
	dgr_channel_free(party.channel);
	assert_int_equal(finish_action(receiver), 0);
}

static void test_a_canceled_waiter_has_no_effect(void **state)
{
	struct party party = { .channel = new_channel(*state, 0) };

	for (int sends = 0; sends < 2; sends++) {
		struct dgr_run *run = start_action(*state, sends ? send_one : receive_some, &party);

		pump_until(*state, party.waiting > sends);
		dgr_run_cancel(run);
		assert_int_equal(finish_action(run), -ECANCELED);
		assert_int_equal(dgr_channel_send(party.channel, party.items, 0), -EAGAIN);
		assert_int_equal(dgr_channel_receive(party.channel, party.items, 1, 0), -EAGAIN);
	}
	dgr_channel_free(party.channel);
}

static int64_t misuse(struct dgr_task *task, void *arg)
{
	struct party *party = arg;

	party->items[0] = dgr_channel_send(party->channel, party->items, DGR_MS);
	party->items[1] = (int)dgr_task_channel_receive(task, party->channel, party->items, 0);
	party->items[2] = (int)dgr_task_channel_send(task, NULL, party->items);
	party->items[3] = (int)dgr_task_channel_send(task, party->channel, NULL);
	send_one(task, party);
	return -EIO;
}

static void test_misuse_is_refused(void **state)
{
	struct party party = { .channel = new_channel(*state, 1) };
	struct dgr_channel *other;

	assert_int_equal(run_action(*state, misuse, &party), -EIO);
	assert_memory_equal(party.items, ((int[]){ -EDEADLK, -EINVAL, -EINVAL, -EINVAL }),
			    4 * sizeof(int));
	assert_int_equal(dgr_channel_receive(party.channel, party.items, 1, 0), -EAGAIN);
	assert_int_equal(dgr_channel_receive(party.channel, party.items, 0, 0), -EINVAL);
	assert_int_equal(dgr_channel_send(NULL, party.items, 0), -EINVAL);
	assert_int_equal(dgr_channel_new(*state, 0, 1, &other), -EINVAL);
	assert_int_equal(dgr_channel_new(*state, DGR_MAX_ITEM_SIZE + 1, 1, &other), -EINVAL);
	assert_int_equal(dgr_channel_new(*state, 8, SIZE_MAX / 8 + 2, &other), -EINVAL);
	dgr_channel_free(party.channel);
}

#define SENDERS 3
#define ITEMS 3000

/* Two tasks and a thread at each end, whose every wait may time out. */
struct traffic {
	struct dgr_channel *channel;
	atomic_int senders, finished, received[SENDERS * ITEMS], disorder;
};

struct end {
	struct traffic *traffic;
	int next, stop, items[5], last[SENDERS];
	unsigned int turns;
};

static uint64_t next_timeout(struct end *end)
{
	return 5 * DGR_US * (end->turns++ % 7);
}

static void begin_sending(struct end *end)
{
	end->next = end->traffic->senders++ * ITEMS;
	end->stop = end->next + ITEMS;
}

static bool note_sent(struct end *end, int64_t result)
{
	if ((end->next += !result) < end->stop)
		return true;
	if (++end->traffic->finished == SENDERS)
		dgr_channel_close(end->traffic->channel);
	return false;
}

static bool note_received(struct end *end, int64_t count)
{
	for (int i = 0; i < count; i++) {
		int item = end->items[i];

		end->traffic->received[item]++;
		end->traffic->disorder += item < end->last[item / ITEMS];
		end->last[item / ITEMS] = item;
	}
	return count;
}

static int64_t go_on(struct dgr_task *task, int64_t result, void *arg)
{
	struct end *end = arg;

	if (result < 0 && result != -ETIMEDOUT)
		return result;
	if (!(end->stop ? note_sent(end, result) : note_received(end, result)))
		return 0;
	dgr_task_then(task, go_on, end);
	dgr_task_timeout(task, next_timeout(end));
	return end->stop ? dgr_task_channel_send(task, end->traffic->channel, &end->next)
			 : dgr_task_channel_receive(task, end->traffic->channel, end->items, 5);
}

static int64_t be_an_end(struct dgr_task *task, void *traffic)
{
	struct end *end = dgr_task_alloc(task, sizeof(*end));

	end->traffic = traffic;
	if (dgr_task_action(task) % 2)
		begin_sending(end);
	return go_on(task, -ETIMEDOUT, end);
}

static void *send_from_thread(void *traffic)
{
	struct end end = { .traffic = traffic };

	begin_sending(&end);
	while (note_sent(&end,
			 dgr_channel_send(end.traffic->channel, &end.next, next_timeout(&end))))
		;
	return NULL;
}

static void *receive_on_thread(void *traffic)
{
	struct end end = { .traffic = traffic };

	while (note_received(
		&end, dgr_channel_receive(end.traffic->channel, end.items, 5, next_timeout(&end))))
		;
	return NULL;
}

static void test_timeouts_lose_and_repeat_nothing(void **state)
{
	for (size_t capacity = 0; capacity <= 4; capacity += 4) {
		struct traffic traffic = { .channel = new_channel(*state, capacity) };
		struct dgr_graph *graph = graph_of(4, be_an_end, &traffic);
		pthread_t sender, receiver;

		assert_ok(pthread_create(&sender, NULL, send_from_thread, &traffic));
		assert_ok(pthread_create(&receiver, NULL, receive_on_thread, &traffic));
		assert_ok(finish_run(start_run(*state, graph, NULL)));
		pthread_join(sender, NULL);
		pthread_join(receiver, NULL);
		for (int i = 0; i < SENDERS * ITEMS; i++)
			assert_int_equal(traffic.received[i], 1);
		assert_int_equal(traffic.disorder, 0);
		dgr_graph_free(graph);
		dgr_channel_free(traffic.channel);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_a_channel_is_bounded_and_ordered),
		IN_EACH_MODE(test_closing_refuses_senders_and_keeps_items),
		IN_EACH_MODE(test_freeing_is_safe_for_waiters),
		IN_EACH_MODE(test_a_canceled_waiter_has_no_effect),
		IN_EACH_MODE(test_misuse_is_refused),
		IN_EACH_MODE(test_timeouts_lose_and_repeat_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
