/* Entries are changed on their way to the kernel, and completions before the library reads them. */
#include "inject/unreliable.h"
#include "io/opcodes.h"
#include "io/ring.h"
#include "model/plan.h"

/* In user_data: this no-op stands for an operation that was interrupted. */
#define INTERRUPTED (1ULL << 63)
#define LASTING (INT32_MAX / 2)

atomic_int upsets[UPSETS];

static _Atomic uint64_t draws;
static atomic_int entries_left;
static int rarity[UPSETS];
static _Thread_local struct io_uring *own_ring;

static int choose(int count)
{
	uint64_t state = atomic_fetch_add_explicit(&draws, 1, memory_order_relaxed);

	return random_below(&state, count);
}

static bool befalls(enum upset upset)
{
	bool happens = rarity[upset] && !choose(rarity[upset]);

	atomic_fetch_add_explicit(&upsets[upset], happens, memory_order_relaxed);
	return happens;
}

void unreliable_boot(uint64_t seed)
{
	draws = seed << 32;
	entries_left = LASTING;
	for (int upset = 0; upset < UPSETS; upset++)
		rarity[upset] = choose(3) ? 4 << choose(3) : 0;
}

void unreliable_fail_after(int entries)
{
	entries_left = entries;
}

int unreliable_failed_entries(void)
{
	return MAX(-entries_left, 0);
}

static int refusal(void)
{
	static const int passing[] = { -EINTR, -EAGAIN, -EBUSY, -ENOMEM };

	if (atomic_fetch_sub_explicit(&entries_left, 1, memory_order_relaxed) <= 0) {
		upsets[UPSET_FAILED_FOR_GOOD]++;
		return -EPERM;
	}
	return befalls(UPSET_REFUSED_ENTRY) ? passing[choose(ARRAY_SIZE(passing))] : 0;
}

static void spoil_entry(struct io_uring_sqe *sqe)
{
	bool transfers = sqe->opcode == IORING_OP_READ || sqe->opcode == IORING_OP_WRITE;

	if (sqe->opcode == IORING_OP_ASYNC_CANCEL && befalls(UPSET_MISSED_CANCEL))
		*sqe = (struct io_uring_sqe){ .user_data = sqe->user_data };
	else if (opcode_traits(sqe) & OPCODE_RESTARTS && befalls(UPSET_INTERRUPTED_OPERATION))
		*sqe = (struct io_uring_sqe){ .user_data = sqe->user_data | INTERRUPTED };
	else if (transfers && sqe->len > 1 && befalls(UPSET_SHORT_TRANSFER))
		sqe->len = 1 + choose((int)sqe->len - 1);
}

static void spoil_completions(struct io_uring *ring)
{
	struct io_uring_cqe *last = NULL;

	for (unsigned int i = 0, count = io_uring_cq_ready(ring); i < count; i++) {
		struct io_uring_cqe *cqe =
			&ring->cq.cqes[(*ring->cq.khead + i) & ring->cq.ring_mask];

		if (cqe->user_data & INTERRUPTED) {
			cqe->user_data &= ~INTERRUPTED;
			cqe->res = -EINTR;
		}
		if (last && last->user_data != cqe->user_data &&
		    befalls(UPSET_REORDERED_COMPLETION)) {
			struct io_uring_cqe earlier = *last;

			*last = *cqe;
			*cqe = earlier;
		}
		last = cqe;
	}
}

static int submit(struct io_uring *ring, bool get_events)
{
	struct io_uring_sq *sq = &ring->sq;
	unsigned int count = sq->sqe_tail - *sq->khead;
	int result = refusal();

	own_ring = ring;
	if (result)
		return result;
	if (count > 1 && befalls(UPSET_SHORT_SUBMISSION))
		count = 1 + choose((int)count - 1);
	for (unsigned int i = 0; i < count; i++)
		spoil_entry(&sq->sqes[(*sq->khead + i) & sq->ring_mask]);
	sq->sqe_head = sq->sqe_tail;
	io_uring_smp_store_release(sq->ktail, sq->sqe_tail);
	result = io_uring_enter(ring->ring_fd, count, 0, get_events ? IORING_ENTER_GETEVENTS : 0,
				NULL);
	spoil_completions(ring);
	return result;
}

int __wrap_io_uring_submit(struct io_uring *ring)
{
	return submit(ring, false);
}

int __wrap_io_uring_submit_and_get_events(struct io_uring *ring)
{
	return submit(ring, true);
}

int __wrap_io_uring_enter2(unsigned int fd, unsigned int count, unsigned int least,
			   unsigned int flags, sigset_t *arg, size_t size)
{
	int result = refusal() ?: io_uring_enter2(fd, count, least, flags, arg, size);

	spoil_completions(own_ring);
	return result;
}
