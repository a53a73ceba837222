/*
 * dagring for C++20: owning handles, lambdas as actions, and coroutines that co_await any wait.
 *
 * All scheduling is the C library's, and each wrapper converts to its C handle, so every C function
 * applies. Making or adding something throws dgr::error. A wait gives its completion as in C, and
 * throws only what a callable threw. A dgr::error that leaves a callable gives its code as the
 * result.
 *
 * A callable takes nothing, or a dgr::task &. It returns void, a result as a C callback does, or a
 * dgr::coroutine. It must not call dgr_task_then(), since co_await does that.
 */
#ifndef DAGRING_HPP
#define DAGRING_HPP

#include <dagring/task.hpp>

#include <functional>
#include <span>

namespace dgr
{

/* Set the size of a C options struct: sized<dgr_run_opts>({ .timeout_ns = DGR_SECOND }). */
template <typename Opts> Opts sized(Opts opts = {})
{
	opts.sz = sizeof(opts);
	return opts;
}

/* Owns a C handle. */
template <typename T, void (*Free)(T *)> class handle
{
public:
	explicit handle(T *owned = nullptr) : pointer(owned)
	{
	}
	T *get() const
	{
		return pointer.get();
	}
	operator T *() const
	{
		return get();
	}

protected:
	struct deleter {
		void operator()(T *owned) const
		{
			Free(owned);
		}
	};
	std::unique_ptr<T, deleter> pointer;
};

using inbox = handle<dgr_inbox, dgr_inbox_free>;
using journal = handle<dgr_journal, dgr_journal_free>;
using poller = handle<dgr_poller, dgr_poller_free>;
using stream = handle<dgr_net_stream, dgr_stream_free>;
using report = handle<dgr_report, dgr_report_free>;

class graph : public handle<dgr_graph, dgr_graph_free>
{
public:
	graph()
	{
		dgr_graph *made;

		check(dgr_graph_new(&made), "cannot create a graph");
		pointer.reset(made);
	}

	/*
	 * Add an action that requires @prerequisites, and return its id. Runs may call it at once,
	 * on several threads. A run that executor::start() or task::child() began keeps the
	 * callable; for any other, keep this graph.
	 */
	template <typename F>
	int add(const char *name, F callable, std::initializer_list<int> prerequisites = {})
	{
		auto kept = std::make_shared<action<F>>(std::move(callable), state.get());

		state->callables.push_back(kept);

		int id = check(dgr_graph_add(get(), name, action<F>::begin, kept.get()),
			       "cannot add an action");

		for (int prerequisite : prerequisites)
			check(dgr_graph_require(get(), id, prerequisite),
			      "cannot require an action");
		return id;
	}

	void seal()
	{
		if (int err = dgr_graph_seal(get()))
			throw error(err, dgr_graph_error(get()));
	}

private:
	friend class executor;
	friend task;

	template <typename F> struct action {
		F callable;
		detail::graph_state *state;

		action(F given, detail::graph_state *owner)
		    : callable(std::move(given)), state(owner)
		{
		}

		static int64_t begin(dgr_task *raw, void *arg) noexcept
		{
			action &self = *static_cast<action *>(arg);

			try {
				/* One that has no task cannot wait, and so needs no memory. */
				if constexpr (std::is_invocable_r_v<int64_t, F &> || requires {
						      {
							      self.callable()
							      } -> std::same_as<void>;
					      }) {
					return detail::call(self.callable);
				} else {
					task *made = new task::of<std::reference_wrapper<F>>(
						self.callable);

					made->state = self.state;
					return task::begin(raw, made);
				}
			} catch (...) {
				return self.state->keep(raw, detail::failure::current());
			}
		}
	};

	std::shared_ptr<detail::graph_state> state = std::make_shared<detail::graph_state>();
};

inline coroutine task::child(const graph &children, void *data)
{
	return await_child(children.state, dgr_task_child(raw, children, data));
}

template <typename F> coroutine task::serve(int fd, F callable, dgr_serve_opts opts)
{
	graph connection;

	connection.state->is_awaited = false;
	connection.add("serve", [&callable](task &own) {
		return callable(own, static_cast<dgr_net_stream *>(dgr_task_data(own)));
	});
	connection.seal();
	opts.sz = sizeof(opts);
	opts.graph = connection;
	co_return co_await dgr_task_serve(raw, fd, nullptr, &opts);
}

/* Like dgr_run_free(), the destructor cancels a run that has not ended, and does not wait. */
class run : public handle<dgr_run, dgr_run_free>
{
public:
	/* As dgr_run_wait(). If an exception failed an action, that of the first is thrown again.
	 */
	int wait() const
	{
		int status = dgr_run_wait(get());

		if (std::exception_ptr exception = status ? state->find(get()) : nullptr)
			std::rethrow_exception(exception);
		return status;
	}

	int64_t result(int action) const
	{
		return dgr_run_result(get(), action);
	}

private:
	friend class executor;
	run(dgr_run *started, detail::graph_state *of_graph) : handle(started), state(of_graph)
	{
	}
	detail::graph_state *state; /* kept until the run is released */
};

class executor : public handle<dgr_executor, dgr_executor_free>
{
public:
	explicit executor(dgr_executor_opts opts = {})
	{
		dgr_error cause = {};
		dgr_executor *made;

		opts.sz = sizeof(opts);
		opts.error = &cause;
		check(dgr_executor_new(&opts, &made), cause.text);
		pointer.reset(made);
	}

	/* As dgr_run_start(). The graph may be destroyed at once. */
	[[nodiscard]] run start(const graph &sealed, dgr_run_opts opts = {}) const
	{
		auto context = std::make_unique<run_context>(run_context{ sealed.state, opts });

		opts.sz = sizeof(opts);
		opts.context = context.get();
		opts.done = opts.done ? run_context::done : nullptr;
		opts.release = run_context::release;
		check(dgr_run_start(get(), sealed, &opts, &context->started), "cannot start a run");
		return { context.release()->started, sealed.state.get() };
	}

private:
	struct run_context {
		std::shared_ptr<detail::graph_state> state;
		dgr_run_opts given;
		dgr_run *started = nullptr;

		void *callers() const
		{
			return given.context ? given.context : given.data;
		}

		static void done(dgr_run *ended, int status, void *arg)
		{
			const auto *self = static_cast<run_context *>(arg);

			self->given.done(ended, status, self->callers());
		}

		static void release(void *arg)
		{
			std::unique_ptr<run_context> self(static_cast<run_context *>(arg));

			self->state->forget(self->started);
			if (self->given.release)
				self->given.release(self->callers());
		}
	};
};

template <typename T> class channel : public handle<dgr_channel, dgr_channel_free>
{
	static_assert(std::is_trivially_copyable_v<T> && sizeof(T) <= DGR_MAX_ITEM_SIZE,
		      "send a pointer instead");

public:
	channel(dgr_executor *of_executor, size_t capacity)
	{
		dgr_channel *made;

		check(dgr_channel_new(of_executor, sizeof(T), capacity, &made),
		      "cannot create a channel");
		pointer.reset(made);
	}

	/* For a task to co_await. */
	[[nodiscard]] int64_t send(dgr_task *sender, const T &item) const
	{
		return dgr_task_channel_send(sender, get(), &item);
	}
	[[nodiscard]] int64_t receive(dgr_task *receiver, std::span<T> items) const
	{
		return dgr_task_channel_receive(receiver, get(), items.data(), items.size());
	}

	/* For a thread. */
	int send(const T &item, uint64_t timeout_ns = DGR_FOREVER) const
	{
		return dgr_channel_send(get(), &item, timeout_ns);
	}
	int64_t receive(std::span<T> items, uint64_t timeout_ns = DGR_FOREVER) const
	{
		return dgr_channel_receive(get(), items.data(), items.size(), timeout_ns);
	}

	void close() const
	{
		dgr_channel_close(get());
	}
};

} // namespace dgr

#endif
