/*
 * What only the kernel knows of a task: when its thread was off the CPU, and when its io_uring
 * operations were submitted and done. That gathers in a trail, until the task's probe takes it.
 *
 * These programs see the whole system. The target's threads are those that have hit one of its
 * probes, so no process id is compared and pid namespaces make no difference.
 */
#ifndef BPF_TRAIL_BPF_H
#define BPF_TRAIL_BPF_H

#define RELOCATED __attribute__((preserve_access_index))

struct task_struct {
	int pid;
} RELOCATED;

struct io_cqe {
	__u64 user_data;
} RELOCATED;

struct io_kiocb {
	__u8 opcode;
	struct io_cqe cqe;
} RELOCATED;

struct hrtimer {
	void *function;
} RELOCATED;

struct io_timeout_data {
	struct io_kiocb *req;
	struct hrtimer timer;
} RELOCATED;

struct worker {
	__u64 calling; /* address of the word that names the task in a callback */
	__u64 task;    /* what that held when the thread last left the CPU */
	__u64 left_ns;
	bool preempted;
};

struct trail {
	__u64 first_ns; /* 0: empty */
	__u64 preempted_ns;
	__u64 blocked_ns;
	/* The operation in flight. */
	__u64 request;
	__u64 submitted_ns;
	__u64 woken_ns;
	__u64 stalled_ns; /* waiting for its worker between two steps in the kernel */
	__u32 opcode;
	__u32 polled; /* woken_ns is when its socket or pipe became ready */
	/* Those that have completed. */
	__u64 submitted_sum_ns;
	__u64 io_ns;
	__u64 slowest_ns;
	__u32 slowest_opcode;
	__u32 operations;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct worker);
} workers SEC(".maps");

/* By probe_record.trail. The library reuses its tasks, so a trail is emptied and not deleted. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__type(key, __u64);
	__type(value, struct trail);
} trails SEC(".maps");

/* The target's monotonic clock minus the kernel's: not 0 in a time namespace. */
const volatile __s64 clock_offset_ns;
const volatile bool completes_with_entry;

static __always_inline __u64 target_clock(void)
{
	return bpf_ktime_get_ns() + clock_offset_ns;
}

static __always_inline struct trail *trail_open(__u64 task, __u64 now_ns)
{
	static const struct trail empty;
	struct trail *trail = bpf_map_lookup_elem(&trails, &task);

	if (!trail) {
		bpf_map_update_elem(&trails, &task, &empty, BPF_NOEXIST);
		trail = bpf_map_lookup_elem(&trails, &task);
	}
	if (trail && !trail->first_ns)
		trail->first_ns = now_ns;
	return trail;
}

static __always_inline void operation_done(struct trail *trail, __u64 done_ns)
{
	__u64 io_ns = done_ns - trail->submitted_ns - trail->stalled_ns;

	if (io_ns >= trail->slowest_ns) {
		trail->slowest_ns = io_ns;
		trail->slowest_opcode = trail->opcode;
	}
	trail->submitted_sum_ns += trail->submitted_ns;
	trail->io_ns += io_ns;
	trail->operations++;
	trail->request = 0;
	trail->woken_ns = 0;
}

/* A completion that overflows its ring passes no io_uring_complete, but the task has moved on. */
static __always_inline void trail_catch_up(struct trail *trail)
{
	if (trail->woken_ns)
		operation_done(trail, trail->woken_ns);
}

/* Empty a trail into @out, which is left alone if it holds nothing since @ready_ns. */
static __always_inline void trail_take(__u64 task, __u64 ready_ns, struct trail *out)
{
	struct trail *trail = bpf_map_lookup_elem(&trails, &task);

	if (!trail || !trail->first_ns)
		return;
	trail_catch_up(trail);
	/* An older trail is an earlier task's at this address, which ended without a probe. */
	if (trail->first_ns >= ready_ns)
		*out = *trail;
	*trail = (struct trail){};
}

/*
 * The thread is on the CPU, so any absence from a callback is over. The kernel does not show every
 * switch, so this is called at each sight of the thread, and not only as it is switched in.
 */
static __always_inline void worker_returns(struct worker *worker)
{
	if (!worker->task)
		return;

	__u64 now_ns = target_clock();
	struct trail *trail = trail_open(worker->task, now_ns);

	worker->task = 0;
	if (trail && worker->preempted)
		trail->preempted_ns += now_ns - worker->left_ns;
	else if (trail)
		trail->blocked_ns += now_ns - worker->left_ns;
}

static __always_inline void worker_register(__u64 calling)
{
	struct worker *worker = bpf_task_storage_get(&workers, bpf_get_current_task_btf(), NULL,
						     BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (!worker)
		return;
	worker->calling = calling;
	worker_returns(worker);
}

static __always_inline void worker_leaves(struct worker *worker, bool preempted)
{
	worker_returns(worker);
	/* The address space is still this thread's. A failed read gives 0. */
	bpf_probe_read_user(&worker->task, sizeof(worker->task), (void *)worker->calling);
	worker->left_ns = target_clock();
	worker->preempted = preempted;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct *prev, struct task_struct *next,
	     unsigned int prev_state)
{
	const unsigned int task_running = 0;
	struct worker *worker = bpf_task_storage_get(&workers, prev, NULL, 0);

	if (worker)
		worker_leaves(worker, preempt || prev_state == task_running);
	worker = bpf_task_storage_get(&workers, next, NULL, 0);
	if (worker)
		worker_returns(worker);
	return 0;
}

/* The tracepoint's name depends on the kernel, so the loader gives it. */
SEC("tp_btf")
int BPF_PROG(on_submit, struct io_kiocb *request)
{
	struct trail *trail;
	__u64 now_ns;

	if (!request->cqe.user_data ||
	    !bpf_task_storage_get(&workers, bpf_get_current_task_btf(), NULL, 0))
		return 0;
	now_ns = target_clock();
	trail = trail_open(request->cqe.user_data, now_ns);
	if (trail) {
		trail_catch_up(trail);
		trail->request = (__u64)request;
		trail->opcode = request->opcode;
		trail->submitted_ns = now_ns;
		trail->stalled_ns = 0;
		trail->polled = false;
	}
	return 0;
}

/* Another process may use the same user_data, but not the same request. */
static __always_inline struct trail *trail_of(struct io_kiocb *request, __u64 task)
{
	struct trail *trail = task ? bpf_map_lookup_elem(&trails, &task) : NULL;

	return trail && trail->request == (__u64)request ? trail : NULL;
}

/*
 * A worker's ring defers its task work: the kernel posts a completion only when the worker next
 * enters it. So an operation is done when that work is queued, and the rest is the worker's delay.
 * Work that it queues again after its poll has fired is only the worker retrying.
 */
static __always_inline int request_woken(struct io_kiocb *request, bool polled)
{
	struct trail *trail = trail_of(request, BPF_CORE_READ(request, cqe.user_data));

	if (trail && (polled || !trail->polled)) {
		trail->woken_ns = target_clock();
		trail->polled = polled;
	}
	return 0;
}

SEC("tp_btf/io_uring_task_add")
int BPF_PROG(on_poll_woken, struct io_kiocb *request)
{
	return request_woken(request, true);
}

/* No tracepoint shows other task work being queued, so the loader names a function to hook. */
SEC("fentry")
int BPF_PROG(on_work_queued, struct io_kiocb *request)
{
	return request_woken(request, false);
}

/*
 * Without fentry, this sees timeouts expire, and only file operations are left out. For a timer
 * that is not io_uring's it reads a meaningless pointer, which matches no request in trail_of().
 */
SEC("tp_btf/hrtimer_expire_entry")
int BPF_PROG(on_timer, struct hrtimer *timer)
{
	struct io_timeout_data *timeout =
		(void *)timer - bpf_core_field_offset(struct io_timeout_data, timer);

	return request_woken(BPF_CORE_READ(timeout, req), false);
}

/* The worker may only pass a woken operation on to a kernel thread, as Linux 6.1 does for pipes. */
SEC("tp_btf/io_uring_queue_async_work")
int BPF_PROG(on_passed_on, struct io_kiocb *request)
{
	struct trail *trail = trail_of(request, BPF_CORE_READ(request, cqe.user_data));

	if (trail && trail->woken_ns) {
		trail->stalled_ns += target_clock() - trail->woken_ns;
		trail->woken_ns = 0;
		trail->polled = false;
	}
	return 0;
}

/* The third argument is the user_data or, in later kernels, an entry that begins with it. */
SEC("tp_btf/io_uring_complete")
int BPF_PROG(on_complete, void *ring, struct io_kiocb *request, const __u64 *entry)
{
	struct trail *trail = trail_of(request, completes_with_entry ? *entry : (__u64)entry);

	if (trail && request)
		operation_done(trail, trail->woken_ns ?: target_clock());
	return 0;
}

#endif
