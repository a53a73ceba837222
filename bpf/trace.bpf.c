/*
 * The programs behind the library's probes. Each joins the process's record of a task with the
 * kernel's times for it (trail.bpf.h), into parts that add up exactly to the time from ready to
 * end.
 */
#include <asm/ptrace.h>
#include <linux/bpf.h>
#include <linux/errno.h>
#include <linux/types.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "trace.h"

#include "tally.bpf.h"
#include "trail.bpf.h"

/* The kernel lets only GPL-compatible programs read memory. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* No thread leaves the CPU and returns this quickly, so a shorter callback has no trail. */
#define LEAST_ABSENCE_NS 500

/* PROBE_PATH_OF() the one action to look at, or 0 for all. */
const volatile __u64 chosen_path;

/* Detaching takes a while for each probe. This ends all the figures at one moment. */
bool stopped;

/* Which of enum backend_choice the target's executors have. */
bool backends[BACKEND_CHOICES];

/*
 * Take @wanted_ns out of *@whole_ns, and return what was taken. The process and the kernel read
 * their clocks at slightly different moments, so @wanted_ns may be negative or exceed the whole.
 */
static __always_inline __u64 cut(__u64 *whole_ns, __u64 wanted_ns)
{
	__u64 ns = (__s64)wanted_ns < 0 ? 0 : wanted_ns;

	if (ns > *whole_ns)
		ns = *whole_ns;
	*whole_ns -= ns;
	return ns;
}

/* Divide a task's time into parts. It is global, so that the verifier checks it only once. */
__noinline int split(const struct probe_record *record, struct sample *sample)
{
	struct trail trail = {};
	__u64 *part_ns, ring_ns;
	bool may_have_left;

	if (!record || !sample)
		return 0;
	may_have_left = record->spent_ns[PROBE_CALLBACK] > LEAST_ABSENCE_NS;
	if (may_have_left)
		worker_register(record->calling);
	if (may_have_left || record->ring_entries)
		trail_take(record->trail, record->ready_ns, &trail);
	part_ns = sample->part_ns;
	part_ns[PART_QUEUE] = record->spent_ns[PROBE_QUEUE];
	part_ns[PART_POOL] = record->spent_ns[PROBE_POOL];
	part_ns[PART_BACKOFF] = record->spent_ns[PROBE_BACKOFF];
	part_ns[PART_JOURNAL] = record->spent_ns[PROBE_JOURNAL];
	part_ns[PART_WAIT] = record->spent_ns[PROBE_WAIT];
	part_ns[PART_LATE] = record->spent_ns[PROBE_LATE];

	part_ns[PART_CPU] = record->spent_ns[PROBE_CALLBACK];
	part_ns[PART_PREEMPTED] = cut(&part_ns[PART_CPU], trail.preempted_ns);
	part_ns[PART_BLOCKED] = cut(&part_ns[PART_CPU], trail.blocked_ns);

	/* On the epoll back end, the process has timed its operations itself. */
	if (record->backend - PROBE_BACKEND_MARK < BACKEND_CHOICES && record->io.operations) {
		trail.operations = record->io.operations;
		trail.io_ns = record->io.spent_ns;
		trail.submitted_sum_ns = record->io.began_ns;
		trail.slowest_opcode = record->io.slowest_opcode;
	}
	ring_ns = record->spent_ns[PROBE_RING];
	if (record->ring_entries && trail.operations != record->ring_entries) {
		__sync_fetch_and_add(&losses.unjoined, 1);
		/* The kernel's events are ignored on a thread that is not registered. */
		worker_register(record->calling);
	} else if (record->ring_entries) {
		part_ns[PART_IO] = cut(&ring_ns, trail.io_ns);
		/* An entry that waits to be submitted waits for a worker, like a ready task. */
		part_ns[PART_QUEUE] +=
			cut(&ring_ns, trail.submitted_sum_ns - record->ring_began_ns);
		part_ns[PART_LATE] += ring_ns;
		sample->opcode = (__s32)trail.slowest_opcode;
	}

	part_ns[PART_OTHER] = part_ns[PART_TOTAL];
	for (int part = PART_TOTAL + 1; part < PART_OTHER; part++)
		part_ns[PART_OTHER] -= part_ns[part];
	return 0;
}

static __always_inline void note_backend(__u64 choice)
{
	if (choice < BACKEND_CHOICES && !backends[choice])
		backends[choice] = true;
}

/*
 * The loader has read from the probe's note which register holds it, and made its index the cookie.
 * The verifier allows only constant offsets here, and the assembly keeps the compiler from merging
 * the loads. This is much quicker than bpf_probe_read_kernel().
 */
static __always_inline __u64 first_argument(struct pt_regs *registers)
{
	__u64 index = bpf_get_attach_cookie(registers), value = 0;

#pragma unroll
	for (int i = REGISTERS - 1; i >= 0; i--)
		if (index == i)
			asm volatile("%0 = *(u64 *)(%1 + %2)"
				     : "=r"(value)
				     : "r"(registers), "i"(i * sizeof(value)));
	return value;
}

/* dagring:action and dagring:run. The arguments after the first are for tools such as bpftrace. */
SEC("uprobe")
int on_end(struct pt_regs *registers)
{
	struct probe_record record;
	struct sample sample = { .opcode = NO_OPCODE };

	if (stopped)
		return 0;
	if (bpf_copy_from_user(&record, sizeof(record), (void *)first_argument(registers))) {
		__sync_fetch_and_add(&losses.dropped, 1);
		return 0;
	}
	sample.row = record.key;
	sample.tag = record.tag;
	sample.result = record.result;
	sample.ready_ns = record.ready_ns;
	sample.attempts = record.attempts;
	sample.outcome = record.outcome;
	sample.cpu = bpf_get_smp_processor_id();
	if (record.outcome != PROBE_NOT_RUN)
		sample.part_ns[PART_TOTAL] = record.end_ns - record.ready_ns;

	if (record.action != PROBE_WHOLE_RUN) {
		note_backend(record.backend - PROBE_BACKEND_MARK);
		if (record.outcome != PROBE_NOT_RUN)
			split(&record, &sample);
		if (chosen_path && chosen_path != PROBE_PATH_OF(record.key))
			return 0;
	}
	keep(&record, &sample);
	return 0;
}

/* dagring:worker, which comes before a thread's first callback. */
SEC("uprobe")
int on_worker(struct pt_regs *registers)
{
	worker_register(first_argument(registers));
	return 0;
}
