/* The part of dagring.hpp that runs callables and coroutines as tasks. Include that, not this. */
#ifndef DAGRING_TASK_HPP
#define DAGRING_TASK_HPP

#include <dagring.h>

#include <coroutine>
#include <exception>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <system_error>
#include <type_traits>
#include <utility>

namespace dgr
{

/* The result of an action or a subtask that an exception has left, unless that is an error. */
inline constexpr int thrown = -EBADE;

class error : public std::system_error
{
public:
	error(int code, const char *what) : std::system_error(-code, std::generic_category(), what)
	{
	}
};

/* Throw if @result is an error, and otherwise pass it on. */
template <typename T> T check(T result, const char *what = "dagring")
{
	if (result < 0)
		throw error(static_cast<int>(result), what);
	return result;
}

class graph;
class task;

/*
 * What a coroutine returns. It ends with co_return of a result. It may co_await what a C function
 * that starts a wait returns, DGR_PENDING itself, or another such coroutine.
 */
class [[nodiscard]] coroutine
{
public:
	struct promise_type;
	using frame = std::coroutine_handle<promise_type>;

	struct promise_type {
		int64_t result = 0; /* of the wait, and at last of the coroutine */
		std::exception_ptr exception;
		frame caller, callee;

		struct wait {
			int64_t &result;

			bool await_ready() const noexcept
			{
				return result != DGR_PENDING;
			}
			void await_suspend(frame) const noexcept
			{
			}
			int64_t await_resume() const noexcept
			{
				return result;
			}
		};

		struct call : std::suspend_always {
			promise_type &callee;

			int64_t await_resume() const
			{
				if (callee.exception)
					std::rethrow_exception(callee.exception);
				return callee.result;
			}
		};

		coroutine get_return_object()
		{
			return coroutine(frame::from_promise(*this));
		}
		std::suspend_always initial_suspend() const noexcept
		{
			return {};
		}
		std::suspend_always final_suspend() const noexcept
		{
			return {};
		}
		void return_value(int64_t value) noexcept
		{
			result = value;
		}
		void unhandled_exception() noexcept
		{
			exception = std::current_exception();
		}
		wait await_transform(int64_t started) noexcept
		{
			return { result = started };
		}

		call await_transform(coroutine &&other) noexcept
		{
			callee = other.owned;
			callee.promise().caller = frame::from_promise(*this);
			return { {}, callee.promise() };
		}
	};

	coroutine(coroutine &&other) noexcept : owned(std::exchange(other.owned, {}))
	{
	}

	~coroutine()
	{
		if (owned)
			owned.destroy();
	}

private:
	friend task;
	explicit coroutine(frame made) : owned(made)
	{
	}
	frame owned;
};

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
	virtual ~task() = default;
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
		std::list<std::unique_ptr<task>> made;
		task &subtask = *made.emplace_back(std::make_unique<of<F>>(std::move(callable)));

		subtask.parent = this;
		subtask.is_kept = opts.flags & DGR_SPAWN_KEEP;
		subtask.place = made.begin();
		opts.sz = sizeof(opts);
		{
			std::lock_guard guard(lock);

			subtasks.splice(subtasks.end(), made);
		}
		has_spawned = true;

		int err = dgr_task_spawn(raw, begin, &subtask, &opts);

		if (err)
			remove(subtask);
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

		co_return rethrow(arg ? remove(*static_cast<task *>(arg)) : nullptr, result);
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
	virtual coroutine body() = 0;

	static int64_t rethrow(const std::exception_ptr &exception, int64_t result)
	{
		if (exception)
			std::rethrow_exception(exception);
		return result;
	}

	std::exception_ptr remove(task &subtask)
	{
		std::unique_ptr<task> removed;
		std::lock_guard guard(lock);

		removed = std::move(*subtask.place);
		subtasks.erase(subtask.place);
		return removed->failed.exception;
	}

	/* Forget what a join has dropped, and return the exception behind its @result, if any. */
	std::exception_ptr joined(int64_t result)
	{
		std::lock_guard guard(lock);
		std::exception_ptr first = first_failed.behind(result);

		if (first || !result)
			first_failed = {};
		if (!dgr_task_kept(raw))
			subtasks.remove_if([&](const auto &subtask) {
				if (subtask->is_kept && !first)
					first = subtask->failed.behind(result);
				return subtask->is_kept;
			});
		return first;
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

	/* The library would join the subtasks itself, but could not pass their exception on. */
	coroutine live()
	{
		int64_t result;

		try {
			result = co_await body();
		} catch (...) {
			failed = detail::failure::current();
			result = failed.result;
		}
		if (!has_spawned)
			co_return result;
		if (result < 0)
			dgr_task_cancel_subtasks(raw);
		dgr_task_timeout(raw, DGR_FOREVER);

		int64_t error = co_await dgr_task_join(raw);

		/* The callable may have left dgr_task_until_shutdown() in force. */
		if (error == -ESHUTDOWN)
			co_await dgr_task_join(raw);
		if (result < 0 || !error)
			co_return result;
		failed = { joined(error), error };
		co_return error;
	}

	static int64_t begin(dgr_task *raw, void *arg) noexcept
	{
		task &self = *static_cast<task *>(arg);

		self.raw = raw;
		try {
			coroutine root = self.live();

			self.current = std::exchange(root.owned, {});
		} catch (...) {
			return self.end(-ENOMEM);
		}
		return resume(raw, 0, arg);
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
		result = current.promise().result;
		current.destroy();
		return self.end(result);
	}

	int64_t end(int64_t result) noexcept
	{
		if (!parent) {
			std::unique_ptr<task> self(this);

			return failed.exception ? state->keep(raw, failed) : result;
		}
		if (is_kept)
			return result;
		if (failed.exception) {
			std::lock_guard guard(parent->lock);

			/* The library ignores the errors of those that the parent has canceled. */
			if (!parent->first_failed.exception || parent->first_was_canceled) {
				parent->first_failed = failed;
				parent->first_was_canceled = dgr_task_canceled(raw);
			}
		}
		parent->remove(*this);
		return result;
	}

	dgr_task *raw = nullptr;
	coroutine::frame current; /* the innermost */
	detail::failure failed;
	detail::graph_state *state = nullptr; /* an action's */
	task *parent = nullptr;		      /* a subtask's, like the next two */
	std::list<std::unique_ptr<task>>::iterator place;
	bool is_kept = false, has_spawned = false;

	std::mutex lock; /* for the rest */
	std::list<std::unique_ptr<task>> subtasks;
	detail::failure first_failed; /* of those that are not kept */
	bool first_was_canceled = false;
};

template <typename F> struct task::of final : task {
	F callable;

	explicit of(F given) : callable(std::forward<F>(given))
	{
	}

	coroutine body() override
	{
		if constexpr (std::is_invocable_v<F &, task &>)
			co_return co_await detail::call(callable, static_cast<task &>(*this));
		else
			co_return co_await detail::call(callable);
	}
};

} // namespace dgr

#endif
