/* The part of dagring.hpp that runs callables and coroutines as tasks. Include that, not this. */
#ifndef DAGRING_TASK_HPP
#define DAGRING_TASK_HPP

#include <dagring/coroutine.hpp>

#include <atomic>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <type_traits>

namespace dgr
{

class graph;

namespace detail
{

/* An exception that has left a callable, and the result that stands for it. */
struct failure {
	std::exception_ptr exception;
	int64_t result = 0;

	/* Within a handler. */
	static failure current() noexcept
	try {
		throw;
	} catch (const error &caught) {
		int code = caught.code().value();

		return { std::current_exception(), code > 0 ? -code : thrown };
	} catch (...) {
		return { std::current_exception(), thrown };
	}

	/* The exception, if it is what @given stands for. */
	std::exception_ptr behind(int64_t given) const
	{
		return given == result ? exception : nullptr;
	}
};

/* What a graph's runs need of it: the callables, and the exceptions that have left them. */
struct graph_state {
	std::list<std::shared_ptr<void>> callables;
	std::mutex lock;
	std::map<const dgr_run *, std::map<int, failure>> exceptions;
	bool is_awaited = true; /* somebody will ask for them */
	std::multimap<const dgr_run *, std::unique_ptr<task>> unjoined; /* see task::end() */

	int64_t keep(dgr_task *raw, const failure &failed) noexcept
	try {
		std::lock_guard guard(lock);

		if (is_awaited)
			exceptions[dgr_task_run(raw)][dgr_task_action(raw)] = failed;
		return failed.result;
	} catch (...) {
		return -ENOMEM;
	}

	/* That of the first action that failed by one. A retry may have succeeded since. */
	std::exception_ptr find(const dgr_run *run)
	{
		std::lock_guard guard(lock);

		if (auto found = exceptions.find(run); found != exceptions.end())
			for (const auto &[action, failed] : found->second)
				if (failed.behind(dgr_run_result(run, action)))
					return failed.exception;
		return nullptr;
	}

	void forget(const dgr_run *run)
	{
		std::lock_guard guard(lock);

		exceptions.erase(run);
		unjoined.erase(run);
	}
};

template <typename F, typename... Args> auto call(F &callable, Args &...args)
{
	if constexpr (std::is_void_v<decltype(callable(args...))>) {
		callable(args...);
		return int64_t{ 0 };
	} else {
		return callable(args...);
	}
}

} // namespace detail

/*
 * A task, as its callable sees it. A coroutine's locals end with it, before its subtasks do: let
 * those capture by value, or else join them on every path, exceptions included.
 */
class task
{
public:
	task(const task &) = delete;
	task &operator=(const task &) = delete;
	virtual ~task()
	{
		while (newest)
			delete std::exchange(newest, newest->older);
	}
	operator dgr_task *() const
	{
		return raw;
	}

	/*
	 * As dgr_task_spawn(). The callable is kept until the subtask has ended. A cancel or a
	 * timeout is returned and not thrown, lest it destroy locals that other subtasks use. A
	 * join reports it.
	 */
	template <typename F> int spawn(F callable, dgr_spawn_opts opts = {})
	{
		if (!spawns_until_sweep--)
			sweep();

		auto subtask = std::make_unique<of<F>>(std::move(callable));

		subtask->parent = this;
		subtask->was_spawned_kept = subtask->is_kept = opts.flags & DGR_SPAWN_KEEP;
		subtask->older = newest;
		opts.sz = sizeof(opts);

		int err = dgr_task_spawn(raw, begin, static_cast<task *>(subtask.get()), &opts);

		if (!err) {
			newest = subtask.release();
			must_join = true;
		}
		return err == -ECANCELED || err == -ETIMEDOUT
			       ? err
			       : check(err, "cannot spawn a subtask");
	}

	/* As dgr_task_join(). If the first error is an exception, it is thrown again. */
	coroutine join()
	{
		int64_t result = co_await dgr_task_join(raw);

		co_return rethrow(joined(result), result);
	}

	/* As dgr_task_join_next(). That subtask's exception is thrown again. */
	coroutine join_next()
	{
		void *arg = nullptr;
		int64_t result = co_await dgr_task_join_next(raw, &arg);

		co_return rethrow(arg ? static_cast<task *>(arg)->deliver() : nullptr, result);
	}

	/* As dgr_task_child(). An exception that failed one of its actions is thrown again. */
	coroutine child(const graph &children, void *data = nullptr);

	/*
	 * As dgr_task_serve(). The callable takes a task and a dgr_net_stream *, which is also that
	 * task's data. An exception ends its connection alone.
	 */
	template <typename F> coroutine serve(int fd, F callable, dgr_serve_opts opts = {});

private:
	friend graph;

	template <typename F> struct of;

	task() = default;
	/* Call the callable. If it gives a coroutine, that becomes `current`. */
	virtual int64_t start() = 0;
	virtual void destroy_callable() = 0;

	static int64_t rethrow(const std::exception_ptr &exception, int64_t result)
	{
		if (exception)
			std::rethrow_exception(exception);
		return result;
	}

	/* The result of this kept subtask has been taken. */
	std::exception_ptr deliver()
	{
		is_kept = false;
		return std::move(failed.exception);
	}

	/* Free the subtasks that have ended. Acquire: pairs with end(). */
	void sweep()
	{
		spawns_until_sweep = least_between_sweeps;
		for (task **link = &newest; *link;) {
			if (!(*link)->is_kept &&
			    (*link)->has_ended.load(std::memory_order_acquire)) {
				delete std::exchange(*link, (*link)->older);
			} else {
				link = &(*link)->older;
				spawns_until_sweep++;
			}
		}
	}

	/* Forget what a join has dropped, and return the exception behind its @result, if any. */
	std::exception_ptr joined(int64_t result)
	{
		std::exception_ptr first, oldest_kept;

		/* Relaxed: the join has ordered it, for every subtask that it covered. */
		if (any_failed.load(std::memory_order_relaxed)) {
			std::lock_guard guard(lock);

			if ((first = first_failed.behind(result)) || !result)
				first_failed = {};
		}
		for (task *subtask = dgr_task_kept(raw) ? nullptr : newest; subtask;
		     subtask = subtask->older)
			if (std::exchange(subtask->is_kept, false) &&
			    subtask->failed.behind(result))
				oldest_kept = subtask->failed.exception;
		must_join = result != 0;
		sweep();
		return first ? first : oldest_kept;
	}

	coroutine await_child(std::shared_ptr<detail::graph_state> kept, int64_t started)
	{
		if (started != DGR_PENDING)
			co_return started;

		int64_t status = co_await started;
		std::exception_ptr first = status ? kept->find(dgr_task_child_run(raw)) : nullptr;

		kept->forget(dgr_task_child_run(raw));
		co_return rethrow(first, status);
	}

	static int64_t adopt(int64_t result)
	{
		return result;
	}

	int64_t adopt(coroutine root)
	{
		current = std::exchange(root.owned, {});
		return DGR_PENDING;
	}

	/* Within a handler. */
	int64_t fail() noexcept
	{
		failed = detail::failure::current();
		return failed.result;
	}

	static int64_t begin(dgr_task *raw, void *arg) noexcept
	{
		task &self = *static_cast<task *>(arg);
		int64_t result;

		self.raw = raw;
		try {
			result = self.start();
		} catch (...) {
			result = self.fail();
		}
		if (self.current)
			return resume(raw, 0, arg);
		if (result != DGR_PENDING)
			return returned(raw, result, arg);
		dgr_task_then(raw, returned, arg);
		return DGR_PENDING;
	}

	/* A loop, so that calls between coroutines take no stack. */
	static int64_t resume(dgr_task *raw, int64_t result, void *arg) noexcept
	{
		task &self = *static_cast<task *>(arg);
		coroutine::frame &current = self.current;

		current.promise().result = result;
		for (current.resume(); !current.done() || current.promise().caller;
		     current.resume()) {
			if (!current.done() && !current.promise().callee) {
				dgr_task_then(raw, resume, arg);
				return DGR_PENDING;
			}
			current = current.done() ? current.promise().caller
						 : std::exchange(current.promise().callee, {});
		}
		try {
			result = rethrow(current.promise().exception, current.promise().result);
		} catch (...) {
			result = self.fail();
		}
		current.destroy();
		return returned(raw, result, arg);
	}

	/* The library would join the subtasks itself, but could not pass their exception on. */
	static int64_t returned(dgr_task *raw, int64_t result, void *arg) noexcept
	{
		task &self = *static_cast<task *>(arg);

		if (!self.must_join)
			return self.end(result);
		if (result < 0)
			dgr_task_cancel_subtasks(raw);
		self.verdict = result;
		return self.join_last();
	}

	int64_t join_last() noexcept
	{
		dgr_task_timeout(raw, DGR_FOREVER);
		dgr_task_then(raw, joined_last, this);

		int64_t started = dgr_task_join(raw);

		return started == DGR_PENDING ? started : end(failed.result = started);
	}

	static int64_t joined_last(dgr_task *, int64_t error, void *arg) noexcept
	{
		task &self = *static_cast<task *>(arg);
		std::exception_ptr exception = self.joined(error);

		if (error && self.verdict >= 0) {
			self.failed = { exception, error };
			self.verdict = error;
		}
		/* The callable may have left dgr_task_until_shutdown() in force. */
		if (error == -ESHUTDOWN)
			return self.join_last();
		self.must_join = false;
		return self.end(self.verdict);
	}

	/*
	 * The last join is refused if the callable has left another wait begun. Subtasks may then
	 * still be using this, so it is left to its parent's destructor, or kept as long as its
	 * run.
	 */
	int64_t end(int64_t result) noexcept
	{
		if (!parent)
			return end_action(result);
		if (failed.exception && !was_spawned_kept)
			parent->note_failure(failed, dgr_task_canceled(raw));
		if (!must_join) {
			destroy_callable();
			has_ended.store(true, std::memory_order_release);
		}
		return result;
	}

	int64_t end_action(int64_t result) noexcept
	{
		if (failed.exception)
			result = state->keep(raw, failed);
		if (!must_join) {
			delete this;
			return result;
		}
		try {
			std::lock_guard guard(state->lock);

			state->unjoined.emplace(dgr_task_run(raw), nullptr)->second.reset(this);
		} catch (...) {
			return -ENOMEM;
		}
		return result;
	}

	/* The library ignores the errors of those that the parent has canceled. */
	void note_failure(const detail::failure &of_subtask, bool was_canceled)
	{
		std::lock_guard guard(lock);

		any_failed.store(true, std::memory_order_relaxed);
		if (!first_failed.exception || first_was_canceled) {
			first_failed = of_subtask;
			first_was_canceled = was_canceled;
		}
	}

	static constexpr size_t least_between_sweeps = 64;

	dgr_task *raw = nullptr;
	coroutine::frame current; /* the innermost */
	detail::failure failed;
	detail::graph_state *state = nullptr; /* an action's */

	/* As a subtask. Only the parent uses `older` and `is_kept`. */
	task *parent = nullptr, *older = nullptr;
	bool was_spawned_kept = false, is_kept = false;
	std::atomic<bool> has_ended = false;

	/* As a parent, which owns its subtasks. */
	bool must_join = false;
	std::atomic<bool> any_failed = false;
	task *newest = nullptr;
	size_t spawns_until_sweep = least_between_sweeps;
	int64_t verdict = 0; /* the callable's, during the last join */

	std::mutex lock;	      /* for the rest */
	detail::failure first_failed; /* of those that are not kept */
	bool first_was_canceled = false;
};

template <typename F> struct task::of final : task {
	std::optional<F> callable;

	explicit of(F given) : callable(std::move(given))
	{
	}

	int64_t start() override
	{
		if constexpr (std::is_invocable_v<F &, task &>)
			return adopt(detail::call(*callable, static_cast<task &>(*this)));
		else
			return adopt(detail::call(*callable));
	}

	void destroy_callable() override
	{
		callable.reset();
	}
};

} // namespace dgr

#endif
