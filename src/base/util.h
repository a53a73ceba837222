/* Macros that every folder uses. */
#ifndef BASE_UTIL_H
#define BASE_UTIL_H

#include <dagring/base.h>
#include <stdalign.h>
#include <stdatomic.h>

#define CACHE_LINE 64

/* Checked in debug and sanitizer builds. A library that ships never aborts its host. */
#ifdef DGR_DEBUG
#include <assert.h>
#define invariant(condition) assert(condition)
#else
#define invariant(condition) ((void)sizeof(!(condition)))
#endif

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define NEVER_INLINE static __attribute__((noinline))
/* For what a hot function seldom calls: the call is then moved out of its way. */
#define COLD __attribute__((cold, noinline))

#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)
#define ARRAY_SIZE(a) (sizeof(a) / sizeof((a)[0]))
/* For qsort(): -1, 0 or 1. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define container_of(ptr, type, member) ((type *)(void *)((char *)(ptr)-offsetof(type, member)))

#ifndef MIN
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif

/* Every atomic access names its order; these only shorten the spelling. */
#define load(object, order) atomic_load_explicit(object, memory_order_##order)
#define store(object, value, order) atomic_store_explicit(object, value, memory_order_##order)
#define exchange(object, value, order) atomic_exchange_explicit(object, value, memory_order_##order)
#define fetch(op, object, value, order)                                                            \
	atomic_fetch_##op##_explicit(object, value, memory_order_##order)
#define compare_exchange(object, expected, value, order, failure_order)                            \
	atomic_compare_exchange_strong_explicit(object, expected, value, memory_order_##order,     \
						memory_order_##failure_order)

/* Add to a statistic that has one writer. Relaxed: its readers order nothing by it. */
static inline void count_up(_Atomic uint64_t *counter, int64_t amount)
{
	store(counter, load(counter, relaxed) + (uint64_t)amount, relaxed);
}

static inline uint64_t add_saturating(uint64_t a, uint64_t b)
{
	return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

static inline uint64_t subtract_saturating(uint64_t a, uint64_t b)
{
	return a > b ? a - b : 0;
}

/* Rounded down, and 0 for 0. */
static inline uint32_t log2_of(uint64_t value)
{
	return 63 - (uint32_t)__builtin_clzll(value | 1);
}

static inline size_t round_up(size_t size, size_t unit)
{
	return (size + unit - 1) / unit * unit;
}

/* For a size that it knows, gcc would use a string instruction that is slow to start. */
static inline void zero_bytes(void *memory, size_t size)
{
	__asm__("" : "+r"(size));
	__builtin_memset(memory, 0, size);
}

/* Sequentially consistent. On x86, clang would use mfence, which is several times as slow. */
static inline void full_fence(void)
{
#if defined(__x86_64__)
	__asm__ volatile("lock orq $0, (%%rsp)" : : : "memory", "cc");
#else
	atomic_thread_fence(memory_order_seq_cst);
#endif
}

static inline void cpu_relax(void)
{
#if defined(__x86_64__)
	__builtin_ia32_pause();
#elif defined(__aarch64__)
	__asm__ volatile("isb");
#endif
}

#endif
