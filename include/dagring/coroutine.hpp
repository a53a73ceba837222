/* The errors and the coroutine type of dagring.hpp. Include that, not this. */
#ifndef DAGRING_COROUTINE_HPP
#define DAGRING_COROUTINE_HPP

#include <dagring.h>

#include <coroutine>
#include <exception>
#include <system_error>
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

} // namespace dgr

#endif
