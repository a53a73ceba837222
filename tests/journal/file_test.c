/* The file: what is accepted, what is refused untouched, and what happens when it cannot grow. */
#include "journal/format.h"
#include "support/journals.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define HEADER_SIZE sizeof(struct file_header)

/* The journal of a chain whose last action failed. */
static struct contents sample(struct dgr_executor *executor, const char *path)
{
	struct play *play = journaled_play("a>b>c>!d");

	assert_int_equal(run_journaled(executor, play->graph, path), DGR_FAILED);
	play_free(play);
	return contents_of(path);
}

static int64_t preview(struct dgr_task *task, void *part)
{
	return succeed(task, &((struct part *)part)->calls);
}

/* Resume the sample. Return: how many of its actions were restored, which must be the first. */
static int resume_sample(struct dgr_executor *executor, const char *path, uint64_t flags)
{
	struct play *play = journaled_play("a>b>c>d");
	struct dgr_journal *journal = open_journal(path, OPTS(journal, .flags = flags));
	int restored = 0;

	for (int id = 0; id < 4; id++)
		assert_ok(dgr_action_set_preview(play->graph, id, preview));
	assert_ok(play_run(play, executor,
			   OPTS(run, .journal = journal, .flags = flags ? DGR_RUN_DRY : 0)));
	while (restored < 4 && !play->parts[restored].calls)
		restored++;
	for (int id = restored; id < 4; id++)
		assert_int_equal(play->parts[id].calls, 1);
	play_free(play);
	dgr_journal_free(journal);
	return restored;
}

static size_t batch_end(const struct contents *contents, size_t offset)
{
	struct batch_header header;

	memcpy(&header, contents->data + offset, sizeof(header));
	return offset + sizeof(header) + header.size;
}

static size_t last_batch(const struct contents *contents)
{
	size_t offset = HEADER_SIZE;

	while (batch_end(contents, offset) < contents->size)
		offset = batch_end(contents, offset);
	return offset;
}

static void assert_refused(const char *path, const void *data, size_t size, int want,
			   const char *phrase)
{
	struct dgr_journal *journal = NULL;
	struct dgr_error error;

	write_contents(path, data, size);
	for (uint64_t flags = 0; flags <= DGR_JOURNAL_READ_ONLY; flags++) {
		assert_int_equal(dgr_journal_open(path,
						  OPTS(journal, .flags = flags, .error = &error),
						  &journal),
				 want);
		assert_null(journal);
		assert_non_null(strstr(error.text, phrase));
	}
	assert_contents(path, data, size);
}

static void test_a_cut_at_any_length_opens(void **state)
{
	char *path = journal_path_new();
	struct contents whole = sample(*state, path);
	size_t good = HEADER_SIZE;
	int restored = 0;

	for (size_t size = 0; size <= whole.size; size++) {
		write_contents(path, whole.data, size);

		int now = resume_sample(*state, path, DGR_JOURNAL_READ_ONLY);

		assert_in_range(now, restored, restored + 1);
		assert_contents(path, whole.data, size);
		restored = now;

		if (size >= batch_end(&whole, good))
			good = size;
		dgr_journal_free(open_journal(path, NULL));
		assert_int_equal(size_of(path), good);
		if (size % 61 == 0)
			assert_int_equal(resume_sample(*state, path, 0), restored);
	}
	assert_int_equal(restored, 3);
	free(whole.data);
	journal_path_free(path);
}

static void test_a_flipped_byte_before_the_tail_is_refused(void **state)
{
	char *path = journal_path_new();
	struct contents whole = sample(*state, path);
	size_t tail = last_batch(&whole);

	for (size_t at = 0; at < whole.size; at++) {
		whole.data[at] ^= 0x10;
		if (at < offsetof(struct file_header, version)) {
			assert_refused(path, whole.data, whole.size, -EMEDIUMTYPE, "not a dagring");
		} else if (at < offsetof(struct file_header, salt)) {
			assert_refused(path, whole.data, whole.size, -EPROTONOSUPPORT, "version");
		} else if (at < tail) {
			assert_refused(path, whole.data, whole.size, -EBADMSG, "damaged");
		} else {
			write_contents(path, whole.data, whole.size);
			assert_int_equal(resume_sample(*state, path, DGR_JOURNAL_READ_ONLY), 3);
		}
		whole.data[at] ^= 0x10;
	}
	free(whole.data);
	journal_path_free(path);
}

static void test_missing_and_zeroed_bytes_are_refused(void **state)
{
	char *path = journal_path_new();
	struct contents whole = sample(*state, path);
	size_t second = batch_end(&whole, HEADER_SIZE), third = batch_end(&whole, second);
	const size_t gaps[] = { 1, third - second };
	char *spoilt = malloc(whole.size);

	for (size_t i = 0; i < ARRAY_SIZE(gaps); i++) {
		memcpy(spoilt, whole.data, second);
		memcpy(spoilt + second, whole.data + second + gaps[i],
		       whole.size - second - gaps[i]);
		assert_refused(path, spoilt, whole.size - gaps[i], -EBADMSG, "damaged");
	}
	memset(whole.data + second, 0, third - second);
	assert_refused(path, whole.data, whole.size, -EBADMSG, "damaged");
	free(spoilt);
	free(whole.data);
	journal_path_free(path);
}

/* Each set of the last batch's pages may have reached the disk, with zeros for the others. */
static void test_a_tail_with_holes_is_torn(void **state)
{
	enum { PIECES = 6 };
	char *path = journal_path_new();
	struct contents whole = sample(*state, path);
	size_t start = batch_end(&whole, HEADER_SIZE), end = batch_end(&whole, start);
	size_t piece = (end - start + PIECES - 1) / PIECES;
	char *torn = malloc(end + piece);

	for (unsigned int lost = 0; lost < 1U << PIECES; lost++) {
		memcpy(torn, whole.data, end);
		for (size_t i = 0; i < PIECES; i++)
			if (lost & 1U << i)
				memset(torn + start + i * piece, 0, piece);
		write_contents(path, torn, end);
		assert_int_equal(resume_sample(*state, path, DGR_JOURNAL_READ_ONLY),
				 memcmp(torn, whole.data, end) == 0);
	}
	memset(torn, 0, HEADER_SIZE);
	write_contents(path, torn, HEADER_SIZE);
	assert_int_equal(resume_sample(*state, path, 0), 0);
	free(torn);
	free(whole.data);
	journal_path_free(path);
}

static void test_two_entries_of_one_name_are_refused(void **state)
{
	struct ledger ledger = { 0 };
	struct file_header header;
	struct bytes file = { 0 };
	char *path = journal_path_new();

	(void)state;
	assert_ok(ledger_set_identity(&ledger, "", 0));
	assert_ok(ledger_load(&ledger, NULL, 0, "twin", 4));
	assert_ok(ledger_load(&ledger, NULL, 0, "twin", 4));
	format_header(&header, 1, 0);
	assert_ok(format_snapshot(&file, &ledger, &header));
	assert_refused(path, file.items, file.count, -EBADMSG, "damaged");
	ledger_clear(&ledger);
	free(file.items);
	journal_path_free(path);
}

static void test_other_files_are_refused(void **state)
{
	static const char zeros[4096],
		plan[] = "actions:\n  fetch: {run: ./fetch.sh}\n  # and so on ...\n";
	char *path = journal_path_new();
	struct contents newer = sample(*state, path);
	struct dgr_journal *journal;

	newer.data[offsetof(struct file_header, version)]++;
	assert_refused(path, newer.data, newer.size, -EPROTONOSUPPORT, "format version 2");
	assert_refused(path, plan, strlen(plan), -EMEDIUMTYPE, "not a dagring journal");
	assert_refused(path, "x\n", 2, -EMEDIUMTYPE, "not a dagring journal");
	assert_refused(path, zeros, sizeof(zeros), -EMEDIUMTYPE, "not a dagring journal");

	assert_ok(unlink(path));
	assert_ok(mkfifo(path, 0600));
	for (uint64_t flags = 0; flags <= DGR_JOURNAL_READ_ONLY; flags++)
		assert_int_equal(dgr_journal_open(path, OPTS(journal, .flags = flags), &journal),
				 -EMEDIUMTYPE);
	assert_int_equal(dgr_journal_open(NULL, NULL, &journal), -EINVAL);
	assert_int_equal(dgr_journal_open(path, OPTS(journal, .flags = 1U << 20), &journal),
			 -EINVAL);
	free(newer.data);
	journal_path_free(path);
}

static void test_another_identity_is_refused_until_the_run_is_done(void **state)
{
	char *path = journal_path_new();
	struct dgr_journal *journal;

	for (int life = 0; life < 2; life++) {
		struct play *play = journaled_play(life ? "a" : "!a");

		journal = open_journal(path, OPTS(journal, .identity = "4.2"));
		play_run(play, *state, OPTS(run, .journal = journal));
		play_free(play);
		dgr_journal_free(journal);
		if (life)
			break;

		struct contents contents = contents_of(path);

		/* With a torn tail, which a refusal must not repair. */
		assert_refused(path, contents.data, contents.size - 1, -ESTALE,
			       "\"4.2\", not \"\"");
		assert_int_equal(dgr_journal_open(path, OPTS(journal, .identity = "4.3"), &journal),
				 -ESTALE);
		free(contents.data);
	}
	dgr_journal_free(open_journal(path, OPTS(journal, .identity = "4.3")));
	journal_path_free(path);
}

static int expect_busy(void *path)
{
	struct dgr_journal *journal;
	struct dgr_error error;

	return dgr_journal_open(path, OPTS(journal, .error = &error), &journal) != -EBUSY ||
	       !strstr(error.text, "in use");
}

static int free_journal(void *journal)
{
	dgr_journal_free(journal);
	return 0;
}

static void test_a_second_writer_is_refused(void **state)
{
	char *path = journal_path_new();
	struct contents contents = sample(*state, path);
	struct dgr_journal *journal = open_journal(path, NULL);

	assert_ok(in_child(free_journal, journal));
	assert_ok(expect_busy(path));
	assert_ok(in_child(expect_busy, path));
	assert_contents(path, contents.data, contents.size);
	dgr_journal_free(journal);
	assert_int_equal(resume_sample(*state, path, 0), 3);
	free(contents.data);
	journal_path_free(path);
}

static int count_descriptors_of(const char *path)
{
	static int descriptors[MAX_LISTED];
	struct stat journal, status;
	int count = 0;

	assert_ok(stat(path, &journal));
	for (int i = list_descriptors(descriptors); i--;)
		count += !fstat(descriptors[i], &status) && status.st_ino == journal.st_ino &&
			 status.st_dev == journal.st_dev;
	return count;
}

static void *close_soon(void *fd)
{
	nap(20 * DGR_MS);
	close(*(int *)fd);
	return NULL;
}

/* On SMB a lock bars a second descriptor. And a killed process's ring lets go of one only later. */
static void test_one_descriptor_has_the_lock_and_a_dead_holder_is_waited_for(void **state)
{
	char *path = journal_path_new();
	int left_over = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	pthread_t ring;

	(void)state;
	assert_ok(flock(left_over, LOCK_EX));
	assert_ok(pthread_create(&ring, NULL, close_soon, &left_over));

	struct dgr_journal *journal = open_journal(path, NULL);

	assert_ok(pthread_join(ring, NULL));
	assert_int_equal(count_descriptors_of(path), 1);
	dgr_journal_free(journal);
	journal_path_free(path);
}

static void test_reading_creates_nothing(void **state)
{
	char *path = journal_path_new();

	assert_int_equal(resume_sample(*state, path, DGR_JOURNAL_READ_ONLY), 0);
	assert_int_equal(access(path, F_OK), -1);
	journal_path_free(path);
}

/* From here on, every write to the journal meets the kernel's own full device. */
static void fill_the_disk(const char *path)
{
	static int descriptors[MAX_LISTED];
	int count = list_descriptors(descriptors), full = open("/dev/full", O_WRONLY | O_CLOEXEC);
	struct stat journal, status;

	assert_ok(stat(path, &journal));
	for (int i = 0; i < count; i++)
		if (!fstat(descriptors[i], &status) && status.st_ino == journal.st_ino &&
		    status.st_dev == journal.st_dev)
			assert_int_equal(dup3(full, descriptors[i], O_CLOEXEC), descriptors[i]);
	assert_ok(close(full));
}

static void test_a_full_disk_stops_the_run(void **state)
{
	struct play *play = journaled_play("a>@b>c>d a~+tidy d~tidy");
	char *path = journal_path_new();
	struct dgr_journal *journal = open_journal(path, NULL);

	play_start(play, *state, OPTS(run, .journal = journal));
	play_await(play, "b");
	fill_the_disk(path);
	play_release(play, "b", 0);
	assert_int_equal(dgr_run_wait(play->run), -ENOSPC);
	assert_int_equal(play_state(play, "c"), DGR_STATE_CANCELED);
	/* Not even the header could be written, so nothing may be undone. */
	assert_int_equal(play_part(play, "tidy")->calls, 0);
	assert_int_equal(dgr_run_start(*state, play->graph, OPTS(run, .journal = journal), NULL),
			 -ENOSPC);
	dgr_journal_free(journal);
	assert_int_equal(resume_sample(*state, path, 0), 1);
	play_free(play);
	journal_path_free(path);
}

static void test_a_cleanup_that_cannot_be_recorded_voids_the_journal(void **state)
{
	struct play *play = journaled_play("a>@b>c a~+tidy c~tidy");
	char *path = journal_path_new();
	struct dgr_journal *journal = open_journal(path, NULL);
	struct rlimit old;

	play_start(play, *state, OPTS(run, .journal = journal));
	play_await(play, "b");
	/* The next write is cut short, and the one after it fails. */
	assert_ok(getrlimit(RLIMIT_FSIZE, &old));
	assert_ok(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ size_of(path) + 10, old.rlim_max }));
	play_release(play, "b", 0);

	int status = dgr_run_wait(play->run);

	assert_ok(setrlimit(RLIMIT_FSIZE, &old));
	assert_int_equal(status, -EFBIG);
	assert_states(play, "succeeded a b tidy, canceled c");
	dgr_journal_free(journal);
	assert_int_equal(resume_sample(*state, path, DGR_JOURNAL_READ_ONLY), 0);
	free(sample(*state, path).data);
	assert_int_equal(resume_sample(*state, path, DGR_JOURNAL_READ_ONLY), 3);
	play_free(play);
	journal_path_free(path);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		GUARDED(test_one_descriptor_has_the_lock_and_a_dead_holder_is_waited_for),
		EMBEDDED(test_a_cut_at_any_length_opens),
		EMBEDDED(test_a_flipped_byte_before_the_tail_is_refused),
		EMBEDDED(test_missing_and_zeroed_bytes_are_refused),
		EMBEDDED(test_a_tail_with_holes_is_torn),
		GUARDED(test_two_entries_of_one_name_are_refused),
		EMBEDDED(test_other_files_are_refused),
		EMBEDDED(test_another_identity_is_refused_until_the_run_is_done),
		EMBEDDED(test_a_second_writer_is_refused),
		EMBEDDED(test_reading_creates_nothing),
		IN_EACH_MODE(test_a_full_disk_stops_the_run),
		IN_EACH_MODE(test_a_cleanup_that_cannot_be_recorded_voids_the_journal),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
