// dagring.hpp: lambdas, coroutines, exceptions, and who keeps what alive.
#include <dagring.hpp>

#include <array>
#include <atomic>
#include <csetjmp>
#include <cstdarg>
#include <stdexcept>
#include <string>
#include <unistd.h>

extern "C" {
#include <cmocka.h>
}

static constexpr uint64_t hour_ns = 3600 * DGR_SECOND;

template <typename F> static int64_t result_of(F callable)
{
	dgr::executor executor;
	dgr::graph graph;

	graph.add("only", std::move(callable));
	graph.seal();

	dgr::run run = executor.start(graph);

	run.wait();
	return run.result(0);
}

template <typename F> static void assert_throws(const char *what, F callable)
{
	std::string caught = "nothing";

	try {
		result_of(std::move(callable));
	} catch (const std::exception &exception) {
		caught = exception.what();
	}
	assert_string_equal(caught.c_str(), what);
}

static void test_lambdas_are_actions(void **)
{
	dgr::executor executor;
	dgr::graph graph;
	int left = 0;
	int first = graph.add("void", [&] { left = 3; });
	auto four = std::make_unique<int>(4);
	int second = graph.add("value", [owned = std::move(four)] { return *owned; });
	int nap = graph.add("wait", [](dgr::task &task) { return dgr_task_sleep(task, DGR_MS); });
	int sum = graph.add("sum",
			    [&](dgr::task &task) { return left + dgr_task_result(task, second); },
			    { first, second, nap });

	graph.seal();

	dgr::run run = executor.start(graph);

	assert_int_equal(run.wait(), 0);
	assert_int_equal(run.result(sum), 7);
}

static void test_refusals_throw(void **)
{
	dgr::executor executor;
	dgr::graph graph;
	int code = 0;

	graph.add("a", [] {});
	try {
		(void)executor.start(graph);
	} catch (const dgr::error &error) {
		code = error.code().value();
	}
	assert_int_equal(code, EINVAL);
}

static dgr::coroutine read_byte(dgr::task &task, int fd)
{
	char byte = 0;

	dgr_task_timeout(task, DGR_MS);
	io_uring_prep_read(dgr_task_sqe(task), fd, &byte, 1, 0);

	int64_t size = co_await DGR_PENDING;

	co_return size < 0 ? size : byte;
}

static dgr::coroutine identity(int64_t value)
{
	co_return value;
}

static void test_coroutines_await_any_wait(void **)
{
	int ends[2];

	assert_int_equal(pipe(ends), 0);
	assert_int_equal(
		result_of([&](dgr::task &task) -> dgr::coroutine {
			int64_t result = co_await read_byte(task, ends[0]);

			if (result != -ETIMEDOUT)
				co_return -EIO;
			dgr::check(co_await dgr_task_write_all(task, ends[1], "x", 1, -1, nullptr));
			while (result == -ETIMEDOUT)
				result = co_await read_byte(task, ends[0]);
			for (int i = 0; i < 200000; i++)
				result = co_await identity(result);
			co_return result;
		}),
		'x');
	close(ends[0]);
	close(ends[1]);
}

static dgr::coroutine fibonacci(dgr::task &task, int n)
{
	int64_t sum = 0;
	dgr_spawn_opts keep = {};

	if (n < 2)
		co_return n;
	keep.flags = DGR_SPAWN_KEEP;
	for (int less : { n - 1, n - 2 })
		task.spawn([less](dgr::task &subtask) { return fibonacci(subtask, less); }, keep);
	while (dgr_task_kept(task))
		sum += co_await task.join_next();
	co_return sum;
}

static void test_subtasks_and_channels(void **)
{
	dgr::executor executor;
	dgr::channel<int> channel(executor, 2);
	dgr::graph graph;
	std::array<int, 4> items{};
	int64_t sum = 0;

	assert_int_equal(result_of([](dgr::task &task) { return fibonacci(task, 12); }), 144);
	graph.add("send", [&](dgr::task &task) -> dgr::coroutine {
		for (int i = 1; i <= 100; i++)
			task.spawn([&, i](dgr::task &subtask) { return channel.send(subtask, i); });

		int64_t error = co_await task.join();

		channel.close();
		co_return error;
	});
	graph.seal();

	dgr::run run = executor.start(graph);

	while (int64_t count = dgr::check(channel.receive(items)))
		for (int item : std::span(items).first(static_cast<size_t>(count)))
			sum += item;
	assert_int_equal(run.wait(), 0);
	assert_int_equal(sum, 5050);
}

static void fail_with_text()
{
	throw std::runtime_error("text");
}

static void test_an_exception_reaches_whoever_waits(void **)
{
	dgr::graph children;
	dgr_spawn_opts keep = {};

	keep.flags = DGR_SPAWN_KEEP;
	children.add("child", fail_with_text);
	children.seal();
	assert_throws("text", fail_with_text);
	assert_throws("text", [&](dgr::task &task) { return task.child(children); });
	assert_throws("text", [](dgr::task &task) {
		task.spawn([](dgr::task &subtask) { subtask.spawn(fail_with_text); });
	});
	assert_throws("text", [&](dgr::task &task) { task.spawn(fail_with_text, keep); });
	assert_throws("text", [](dgr::task &task) -> dgr::coroutine {
		task.spawn([](dgr::task &subtask) { return dgr_task_sleep(subtask, hour_ns); });
		co_await dgr_task_sleep(task, 1);
		throw std::runtime_error("text");
	});
	assert_int_equal(
		result_of([&](dgr::task &task) -> dgr::coroutine {
			int caught = 0;

			for (int round = 0; round < 2; round++) {
				task.spawn(fail_with_text, round ? keep : dgr_spawn_opts{});

				dgr::coroutine joining = round ? task.join_next() : task.join();

				try {
					co_await std::move(joining);
				} catch (const std::runtime_error &) {
					caught++;
				}
			}
			co_return caught;
		}),
		2);
}

static void test_an_error_gives_its_code(void **)
{
	assert_int_equal(result_of([](dgr::task &task) -> dgr::coroutine {
				 int64_t result = 0;
				 dgr_spawn_opts opts = {};

				 opts.result = &result;
				 task.spawn([] { dgr::check(-EPIPE); }, opts);
				 try {
					 co_await task.join();
				 } catch (const dgr::error &) {
					 co_return -result;
				 }
				 co_return 0;
			 }),
			 EPIPE);
}

static void test_a_canceled_subtasks_exception_hides_no_other(void **)
{
	assert_throws("text", [](dgr::task &task) -> dgr::coroutine {
		task.spawn([](dgr::task &subtask) -> dgr::coroutine {
			co_await dgr_task_sleep(subtask, hour_ns);
			throw std::runtime_error("canceled");
		});
		dgr_task_cancel_subtasks(task);
		co_await task.join();
		task.spawn(fail_with_text);
		co_return co_await task.join();
	});
}

/* The wait that was begun keeps the task from joining, so the subtask outlasts its callable. */
static void test_an_exception_may_leave_a_wait_and_subtasks(void **)
{
	auto token = std::make_shared<int>();
	auto abandon = [&](dgr::task &task) {
		task.spawn([&, kept = token](dgr::task &subtask) -> dgr::coroutine {
			co_await dgr_task_sleep(subtask, hour_ns);
			*token += token.use_count() == 2;
			co_return *kept;
		});
		dgr_task_sqe(task);
		fail_with_text();
	};

	assert_throws("text", abandon);
	assert_throws("text", [&](dgr::task &task) { task.spawn(abandon); });
	assert_int_equal(*token, 2);
	assert_int_equal(token.use_count(), 1);
}

static void test_a_cancel_between_spawns_keeps_the_locals(void **)
{
	bool outlived = false;

	assert_int_equal(result_of([&](dgr::task &task) -> dgr::coroutine {
				 bool ended = false;

				 task.spawn([&](dgr::task &subtask) -> dgr::coroutine {
					 co_await dgr_task_sleep(subtask, hour_ns);
					 co_return ended = true;
				 });
				 dgr_run_cancel(dgr_task_run(task));
				 task.spawn([] {});

				 int64_t error = co_await task.join();

				 outlived = ended;
				 co_return error;
			 }),
			 -ECANCELED);
	assert_true(outlived);
}

static dgr::coroutine echo_byte(dgr::task &task, dgr_net_stream *stream)
{
	const void *data;

	dgr::check(co_await dgr_task_receive(task, stream, 1));
	dgr_stream_peek(stream, &data);
	if (*static_cast<const char *>(data) == '!')
		fail_with_text();
	co_return co_await dgr_task_send(task, stream, data, 1);
}

static void test_a_lambda_serves_connections(void **)
{
	dgr_address address;

	dgr::check(dgr_address_parse("0", &address));

	int fd = dgr::check(dgr_address_listen(&address));
	std::string echoed;

	result_of([&](dgr::task &task) -> dgr::coroutine {
		task.spawn([fd](dgr::task &server) { return server.serve(fd, echo_byte); });
		for (char byte : { 'a', '!', 'b' }) {
			dgr_net_stream *made;
			const void *data;

			dgr::check(co_await dgr_task_connect(task, &address, nullptr, &made));

			dgr::stream stream(made);

			dgr::check(dgr_stream_write(stream, &byte, 1));
			co_await dgr_task_receive(task, stream, 1);
			echoed += dgr_stream_peek(stream, &data) > 0
					  ? *static_cast<const char *>(data)
					  : '-';
		}
		dgr_task_cancel_subtasks(task);
		co_return 0;
	});
	close(fd);
	assert_string_equal(echoed.c_str(), "a-b");
}

static void test_a_retry_that_succeeds_hides_the_exception(void **)
{
	dgr::executor executor;
	dgr::graph graph;
	auto retry = dgr::sized<dgr_retry_opts>();
	int flaky = graph.add("flaky", [](dgr::task &task) {
		if (dgr_task_attempt(task) == 1)
			fail_with_text();
	});

	retry.attempts = 2;
	retry.delay_ns = 1;
	dgr::check(dgr_action_set_retry(graph, flaky, &retry));
	graph.add("failing", [] { return -EIO; });
	graph.seal();
	assert_int_equal(executor.start(graph).wait(), DGR_FAILED);
}

static void test_a_run_keeps_its_callables_and_unwinds(void **)
{
	auto token = std::make_shared<int>();
	std::atomic<int> stage = 0;

	{
		dgr::executor executor;
		dgr_run_opts opts = {};

		opts.data = &stage;
		opts.done = [](dgr_run *, int, void *data) {
			*static_cast<std::atomic<int> *>(data) += 10;
		};
		opts.release = [](void *data) { *static_cast<std::atomic<int> *>(data) += 100; };

		dgr::run run = [&] {
			dgr::graph graph;

			graph.add("sleep", [token, &stage](dgr::task &task) -> dgr::coroutine {
				std::shared_ptr<int> local;

				local = token;
				stage = 1;
				*local = static_cast<int>(co_await dgr_task_sleep(task, hour_ns));
				co_return *token;
			});
			graph.seal();
			return executor.start(graph, opts);
		}();

		while (!stage)
			usleep(100);
		assert_int_equal(token.use_count(), 3);
	}
	assert_int_equal(*token, -ECANCELED);
	assert_int_equal(token.use_count(), 1);
	assert_int_equal(stage, 111);
}

int main()
{
	const CMUnitTest tests[] = {
		cmocka_unit_test(test_lambdas_are_actions),
		cmocka_unit_test(test_refusals_throw),
		cmocka_unit_test(test_coroutines_await_any_wait),
		cmocka_unit_test(test_subtasks_and_channels),
		cmocka_unit_test(test_an_exception_reaches_whoever_waits),
		cmocka_unit_test(test_an_error_gives_its_code),
		cmocka_unit_test(test_a_canceled_subtasks_exception_hides_no_other),
		cmocka_unit_test(test_an_exception_may_leave_a_wait_and_subtasks),
		cmocka_unit_test(test_a_cancel_between_spawns_keeps_the_locals),
		cmocka_unit_test(test_a_lambda_serves_connections),
		cmocka_unit_test(test_a_retry_that_succeeds_hides_the_exception),
		cmocka_unit_test(test_a_run_keeps_its_callables_and_unwinds),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
