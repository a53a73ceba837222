/* Every row of the table of operations: what it refuses is never submitted, and the rest works. */
#include "io/opcodes.h"
#include "support/test.h"
#include "support/transfer.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>

#define FUTEX_32_PRIVATE 0x82
#define NO_FD (-1)

static int64_t submit(struct dgr_task *task, void *sqe)
{
	*dgr_task_sqe(task) = *(struct io_uring_sqe *)sqe;
	return DGR_PENDING;
}

static int64_t try_entry(void **state, struct io_uring_sqe sqe)
{
	return run_action(*state, submit, &sqe);
}

static bool has_one_worker(void **state)
{
	return counters_of(*state).workers == 1;
}

/* All that the entries below work on, made afresh for each. Paths are within the folder. */
struct props {
	char *path;
	int folder, file, pair[2], pipe[2], empty_pipe[2], listener, caller, unbound, epoll;
	struct sockaddr_un address;
	struct io_uring hosts_ring;
	pid_t child;
};

static char *buffer; /* registered, as is one file */
static struct iovec vector;

static uint64_t at(const void *pointer)
{
	return (uintptr_t)pointer;
}

static int new_socket(void)
{
	return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
}

static void props_init(struct props *p)
{
	*p = (struct props){ .path = temp_folder_new(), .address.sun_family = AF_UNIX };
	p->folder = open(p->path, O_DIRECTORY | O_CLOEXEC);
	p->file = openat(p->folder, "file", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	open_pair(p->pair);
	assert_ok(pipe2(p->pipe, O_CLOEXEC) | pipe2(p->empty_pipe, O_CLOEXEC));
	assert_int_equal(write(p->file, "abc", 3) + write(p->pair[1], "abc", 3) +
				 write(p->pipe[1], "abc", 3),
			 9);
	p->listener = new_socket();
	p->caller = new_socket();
	p->unbound = new_socket();
	snprintf(p->address.sun_path, sizeof(p->address.sun_path), "/proc/self/fd/%d/socket",
		 p->folder);
	assert_ok(bind(p->listener, (void *)&p->address, sizeof(p->address)));
	assert_ok(listen(p->listener, 4));
	assert_ok(connect(p->caller, (void *)&p->address, sizeof(p->address)));
	p->epoll = epoll_create1(EPOLL_CLOEXEC);
	assert_ok(epoll_ctl(p->epoll, EPOLL_CTL_ADD, p->pipe[0],
			    &(struct epoll_event){ .events = EPOLLIN }));
}

static void props_fini(struct props *p)
{
	const int fds[] = { p->folder, p->file, p->listener, p->caller, p->unbound, p->epoll };

	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		close(fds[i]);
	close_pair(p->pair);
	close_pair(p->pipe);
	close_pair(p->empty_pipe);
	if (p->hosts_ring.sq.sqes)
		io_uring_queue_exit(&p->hosts_ring);
	temp_folder_free(p->path);
}

#define A_DESCRIPTOR INT32_MAX

struct example {
	struct io_uring_sqe sqe;
	int result;
};

#define GIVES(result, ...) ((struct example){ { .opcode = opcode, __VA_ARGS__ }, result })

static struct example example_of_transfer(uint8_t opcode, const struct props *p)
{
	static struct msghdr message = { .msg_iov = &vector, .msg_iovlen = 1 };

	if (opcodes[opcode].traits & OPCODE_VECTORED)
		return GIVES(3, .fd = p->file, .addr = at(&vector), .len = 1);
	if (opcodes[opcode].traits & (OPCODE_READS | OPCODE_WRITES))
		return GIVES(3, .fd = p->file, .addr = at(buffer), .len = 3);
	switch (opcode) {
	case IORING_OP_SPLICE:
		return GIVES(3, .fd = p->file, .splice_fd_in = p->pipe[0],
			     .splice_off_in = UINT64_MAX, .len = 3);
	case IORING_OP_TEE:
		return GIVES(3, .fd = p->empty_pipe[1], .splice_fd_in = p->pipe[0], .len = 3);
	case IORING_OP_SEND:
	case IORING_OP_RECV:
		return GIVES(3, .fd = p->pair[0], .addr = at(buffer), .len = 3);
	case IORING_OP_SENDMSG:
	case IORING_OP_RECVMSG:
		return GIVES(3, .fd = p->pair[0], .addr = at(&message), .len = 1);
	default:
		fail_msg("opcode %d is allowed, and has no example", opcode);
		return GIVES(0);
	}
}

static struct example example_of_file_call(uint8_t opcode, const struct props *p)
{
	static const struct open_how how = { .flags = O_CLOEXEC };
	static struct statx status;

	switch (opcode) {
	case IORING_OP_OPENAT:
		return GIVES(A_DESCRIPTOR, .fd = p->folder, .addr = at("file"));
	case IORING_OP_OPENAT2:
		return GIVES(A_DESCRIPTOR, .fd = p->folder, .addr = at("file"), .off = at(&how),
			     .len = sizeof(how));
	case IORING_OP_CLOSE:
		return GIVES(0, .fd = dup(p->file));
	case IORING_OP_FSYNC:
	case IORING_OP_SYNC_FILE_RANGE:
	case IORING_OP_FADVISE:
	case OP_FTRUNCATE:
		return GIVES(0, .fd = p->file);
	case IORING_OP_FALLOCATE:
		return GIVES(0, .fd = p->file, .addr = 4096);
	case IORING_OP_MADVISE:
		return GIVES(0, .addr = at(buffer), .len = 4096);
	case IORING_OP_STATX:
		return GIVES(0, .fd = p->folder, .addr = at("file"), .off = at(&status));
	case IORING_OP_RENAMEAT:
	case IORING_OP_LINKAT:
		return GIVES(0, .fd = p->folder, .addr = at("file"), .len = p->folder,
			     .addr2 = at("new"));
	case IORING_OP_SYMLINKAT:
		return GIVES(0, .fd = p->folder, .addr = at("file"), .addr2 = at("new"));
	case IORING_OP_UNLINKAT:
		return GIVES(0, .fd = p->folder, .addr = at("file"));
	case IORING_OP_MKDIRAT:
		return GIVES(0, .fd = p->folder, .addr = at("new"), .len = 0700);
	/* Not every file system has attributes, but none has one with such a name. */
	case IORING_OP_FSETXATTR:
	case IORING_OP_FGETXATTR:
		return GIVES(-EOPNOTSUPP, .fd = p->file, .addr = at("no.such"));
	case IORING_OP_SETXATTR:
	case IORING_OP_GETXATTR:
		return GIVES(-EOPNOTSUPP, .addr = at("no.such"), .addr3 = at(p->path));
	case OP_FIXED_FD_INSTALL:
		return GIVES(A_DESCRIPTOR, .flags = IOSQE_FIXED_FILE);
	case IORING_OP_FILES_UPDATE:
		return GIVES(1, .addr = at(&p->file), .len = 1);
	default:
		return example_of_transfer(opcode, p);
	}
}

static struct example example_of(uint8_t opcode, struct props *p)
{
	static const struct __kernel_timespec instant = { .tv_nsec = 1 };
	static const sa_family_t any_name = AF_UNIX;
	static const uint32_t word = 1;
	static uint64_t waiter[3] = { 0, 0, FUTEX_32_PRIVATE };
	static struct epoll_event event;

	switch (opcode) {
	case IORING_OP_NOP:
		return GIVES(0);
	case IORING_OP_TIMEOUT:
		return GIVES(-ETIME, .addr = at(&instant), .len = 1);
	case IORING_OP_POLL_ADD:
		return GIVES(POLLIN, .fd = p->pipe[0], .poll_events = POLLIN);
	case IORING_OP_ASYNC_CANCEL:
		return GIVES(-ENOENT, .fd = p->file, .cancel_flags = IORING_ASYNC_CANCEL_FD);
	case IORING_OP_SOCKET:
		return GIVES(A_DESCRIPTOR, .fd = AF_UNIX, .off = SOCK_STREAM);
	case OP_BIND:
		return GIVES(0, .fd = p->unbound, .addr = at(&any_name), .addr2 = sizeof(any_name));
	case OP_LISTEN:
		return GIVES(0, .fd = p->listener, .len = 8);
	case IORING_OP_CONNECT:
		return GIVES(0, .fd = p->unbound, .addr = at(&p->address),
			     .off = sizeof(p->address));
	case IORING_OP_ACCEPT:
		return GIVES(A_DESCRIPTOR, .fd = p->listener);
	case IORING_OP_SHUTDOWN:
		return GIVES(0, .fd = p->pair[0], .len = SHUT_WR);
	case IORING_OP_EPOLL_CTL:
		return GIVES(0, .fd = p->epoll, .len = EPOLL_CTL_DEL, .off = p->pipe[0]);
	case OP_EPOLL_WAIT:
		return GIVES(1, .fd = p->epoll, .addr = at(&event), .len = 1);
	case OP_PIPE:
		close_pair(p->empty_pipe);
		return GIVES(0, .addr = at(p->empty_pipe));
	case IORING_OP_URING_CMD:
		return GIVES(-EOPNOTSUPP, .fd = p->pipe[0]);
	case IORING_OP_MSG_RING:
		assert_ok(io_uring_queue_init(1, &p->hosts_ring, 0));
		return GIVES(0, .fd = p->hosts_ring.ring_fd);
	case OP_WAITID:
		p->child = fork();
		if (!p->child)
			_exit(0);
		return GIVES(0, .fd = p->child, .len = P_PID, .file_index = WEXITED);
	case OP_FUTEX_WAIT:
	case OP_FUTEX_WAKE:
		return GIVES(opcode == OP_FUTEX_WAIT ? -EAGAIN : 0, .fd = FUTEX_32_PRIVATE,
			     .addr = at(&word), .addr3 = UINT32_MAX);
	case OP_FUTEX_WAITV:
		waiter[1] = at(&word);
		return GIVES(-EAGAIN, .addr = at(waiter), .len = 1);
	default:
		return example_of_file_call(opcode, p);
	}
}

static void register_resources(void **state)
{
	int file = memfd_create("registered", MFD_CLOEXEC);

	if (!buffer)
		buffer = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			      0);
	vector = (struct iovec){ buffer, 3 };
	executor_with(state, OPTS(executor, .files = &file, .file_count = 1, .buffers = &vector,
				  .buffer_count = 1));
	assert_ok(close(file));
}

/* It has those of Linux 6.1, but for the ones that concern a ring or a driver. */
static bool epoll_has(int opcode)
{
	return opcode <= IORING_OP_SOCKET && opcode != IORING_OP_ASYNC_CANCEL &&
	       opcode != IORING_OP_MSG_RING;
}

static void test_each_allowed_opcode_works(void **state)
{
	bool on_epoll = !uses_io_uring();
	struct io_uring_probe *probe = on_epoll ? NULL : io_uring_get_probe();

	register_resources(state);
	for (int opcode = 0; opcode < OPCODES; opcode++) {
		unsigned int traits = opcodes[opcode].traits;
		struct props props;

		if (!(traits & OPCODE_ALLOWED))
			continue;
		if (!on_epoll && !io_uring_opcode_supported(probe, opcode)) {
			print_message("skipped opcode %d, which this kernel lacks\n", opcode);
			continue;
		}
		if (on_epoll && !epoll_has(opcode)) {
			struct io_uring_sqe sqe = { .opcode = opcode, .fd = NO_FD };

			if (opcode_is_allowed(&sqe, has_one_worker(state)))
				assert_int_equal(try_entry(state, sqe), -EOPNOTSUPP);
			continue;
		}
		props_init(&props);

		struct example example = example_of(opcode, &props);
		int64_t result = try_entry(state, example.sqe);

		if (traits & OPCODE_ONE_RING && !has_one_worker(state))
			example.result = -EINVAL;
		if (example.result == A_DESCRIPTOR ? result <= 0 || close((int)result)
						   : result != example.result)
			fail_msg("opcode %d gave %ld", opcode, result);
		props_fini(&props);
	}
	io_uring_free_probe(probe);
}

/* With its descriptor and its addresses bad, the kernel would mostly give another error. */
static void assert_refused(void **state, struct io_uring_sqe sqe)
{
	sqe.fd = NO_FD;
	if (opcode_is_allowed(&sqe, has_one_worker(state)) || try_entry(state, sqe) != -EINVAL)
		fail_msg("opcode %d was not refused with flags %#x, %#x and %#x", sqe.opcode,
			 sqe.flags, sqe.ioprio, sqe.msg_flags);
}

#define REFUSED(...) assert_refused(state, (struct io_uring_sqe){ .opcode = __VA_ARGS__ })

static void test_all_that_the_table_does_not_allow_is_refused(void **state)
{
	for (int opcode = 0; opcode <= UINT8_MAX; opcode++) {
		if (opcode >= OPCODES || !(opcodes[opcode].traits & OPCODE_ALLOWED)) {
			REFUSED(opcode);
			continue;
		}
		REFUSED(opcode, .personality = 1);
		for (int shift = 0; shift < 32; shift++) {
			uint32_t bit = 1U << shift;

			if ((uint8_t)bit & ~(IOSQE_FIXED_FILE | IOSQE_ASYNC))
				REFUSED(opcode, .flags = bit);
			if ((uint16_t)bit & ~opcodes[opcode].ioprio)
				REFUSED(opcode, .ioprio = bit);
			if (bit & ~opcodes[opcode].flags)
				REFUSED(opcode, .msg_flags = bit);
		}
		if (opcodes[opcode].traits & OPCODE_HAS_SLOT && !has_one_worker(state))
			REFUSED(opcode, .file_index = 1);
	}
}

static void test_what_would_lose_data_is_not_in_the_table(void **state)
{
	REFUSED(IORING_OP_ACCEPT, .ioprio = IORING_ACCEPT_MULTISHOT);
	REFUSED(IORING_OP_RECV, .ioprio = IORING_RECV_MULTISHOT);
	REFUSED(IORING_OP_RECVMSG, .ioprio = IORING_RECV_MULTISHOT);
	REFUSED(IORING_OP_SEND, .ioprio = 1 << 4 /* a bundle */);
	REFUSED(IORING_OP_SEND, .msg_flags = MSG_ZEROCOPY);
	REFUSED(IORING_OP_POLL_ADD, .len = IORING_POLL_ADD_MULTI);
	REFUSED(IORING_OP_TIMEOUT, .len = 1, .timeout_flags = 1 << 6 /* multishot */);
	REFUSED(IORING_OP_TIMEOUT, .len = 1, .off = 1);
	REFUSED(IORING_OP_ASYNC_CANCEL, .addr = 1);
	REFUSED(IORING_OP_ASYNC_CANCEL, .cancel_flags = IORING_ASYNC_CANCEL_ANY);
	REFUSED(IORING_OP_PROVIDE_BUFFERS);
	REFUSED(IORING_OP_SEND_ZC);
	REFUSED(IORING_OP_SENDMSG_ZC);
	REFUSED(OP_READ_MULTISHOT);
}

static int64_t open_into_slot(void **state, const struct props *props)
{
	return try_entry(state, (struct io_uring_sqe){ IORING_OP_OPENAT, .fd = props->folder,
						       .addr = at("file"), .file_index = 1 });
}

static void test_a_direct_open_needs_one_worker(void **state)
{
	struct props props;
	char text[4] = "";

	register_resources(state);
	props_init(&props);
	assert_int_equal(open_into_slot(state, &props), has_one_worker(state) ? 0 : -EINVAL);
	try_entry(state, (struct io_uring_sqe){ IORING_OP_READ, IOSQE_FIXED_FILE, .addr = at(text),
						.len = 3 });
	assert_string_equal(text, has_one_worker(state) ? "abc" : "");
	props_fini(&props);
}

/* Or a program that was tried on one CPU would write to the wrong file on two. */
static int open_with_one_cpu(void *props)
{
	void *executor = NULL;
	cpu_set_t cpus;
	int file = STDIN_FILENO;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	assert_ok(sched_setaffinity(0, sizeof(cpus), &cpus));
	assert_ok(dgr_executor_new(OPTS(executor, .files = &file, .file_count = 1),
				   (struct dgr_executor **)&executor));
	assert_true(has_one_worker(&executor));
	assert_int_equal(open_into_slot(&executor, props), -EINVAL);
	dgr_executor_free(executor);
	return 0;
}

static void test_one_worker_by_chance_is_not_enough(void **state)
{
	struct props props;

	(void)state;
	props_init(&props);
	assert_ok(in_child(open_with_one_cpu, &props));
	props_fini(&props);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		GUARDED(test_one_worker_by_chance_is_not_enough),
		IN_EACH_MODE(test_each_allowed_opcode_works),
		IN_EACH_MODE(test_all_that_the_table_does_not_allow_is_refused),
		IN_EACH_MODE(test_what_would_lose_data_is_not_in_the_table),
		IN_EACH_MODE(test_a_direct_open_needs_one_worker),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
