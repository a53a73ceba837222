/*
 * The main process's side of a case: a process for each contender, and turns for each in rotation.
 *
 * At most one contender is ever running. Each leads a process group, so that the terminal's job
 * control cannot wake it out of turn, and so that what it started can be ended with it.
 */
#include "harness.h"

#include <fnmatch.h>
#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_CONTENDERS = 16, HANG_SECONDS = 120, LEAST_TURNS = 3 };

/* Past this, a case of brief turns has passes so long that a few of them are enough. */
static const uint64_t brief_case_ns = 1500 * DGR_MS;

static const int default_turns[] = { [PACE_BRIEF] = 7, [PACE_LONG] = 7, [PACE_SLOW] = 3 };

struct player {
	const struct contender *contender;
	struct trial *trial;
	pid_t pid; /* 0 unless it lives */
};

struct match {
	struct player players[MAX_CONTENDERS];
	int count;
	char folder[PATH_MAX];
	/* Blocked during a case and taken by sigtimedwait(), so that nothing is left behind. */
	sigset_t signals, old_mask;
};

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status, (void)type, (void)walk;
	return remove(path);
}

static void end_match(struct match *match)
{
	for (int i = 0; i < match->count; i++) {
		pid_t pid = match->players[i].pid;

		if (pid > 0 && kill(-pid, SIGKILL) == 0)
			waitpid(pid, NULL, 0);
	}
	nftw(match->folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
	print_progress(NULL, 0, 0);
	sigprocmask(SIG_SETMASK, &match->old_mask, NULL);
}

static void note_exit(struct player *player, int status, bool hung)
{
	struct trial *trial = player->trial;

	player->pid = 0;
	if (status == 0 || trial->outcome == OUTCOME_FAILED)
		return;
	trial->outcome = OUTCOME_FAILED;
	if (hung)
		snprintf(trial->note, sizeof(trial->note), "a turn took over %d s", HANG_SECONDS);
	else if (WIFSIGNALED(status))
		snprintf(trial->note, sizeof(trial->note), "%s", strsignal(WTERMSIG(status)));
	else
		snprintf(trial->note, sizeof(trial->note), "exit status %d", WEXITSTATUS(status));
}

/* Wait until a running contender has stopped itself or is gone. */
static void await_player(struct match *match, struct player *player)
{
	bool hung = false;
	int status;

	while (waitpid(player->pid, &status, WUNTRACED | WNOHANG) != player->pid) {
		int caught = sigtimedwait(&match->signals, NULL,
					  &(struct timespec){ .tv_sec = HANG_SECONDS });

		if (caught < 0 && errno == EAGAIN) {
			hung = true;
			kill(-player->pid, SIGKILL);
		} else if (caught > 0 && caught != SIGCHLD) {
			end_match(match);
			exit(128 + caught);
		}
	}
	if (!WIFSTOPPED(status))
		note_exit(player, status, hung);
}

static void play(const struct match *match, const struct player *player, const void *work)
{
	char folder[] = "XXXXXX";

	trial_begin(player->trial);
	setpgid(0, 0);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	sigprocmask(SIG_SETMASK, &match->old_mask, NULL);
	if (chdir(match->folder) < 0 || !mkdtemp(folder) || chdir(folder) < 0)
		bench_fail("cannot make a folder in %s: %s", match->folder, strerror(errno));
	if (!player->contender->run)
		trial_missing("not in this build");
	player->contender->run(player->contender, work);
	_exit(EXIT_SUCCESS);
}

/* Start a contender, and let it set up until it asks for its first turn. */
static void add_player(struct match *match, const struct contender *contender,
		       const struct bench_case *spec)
{
	struct trial *trial = mmap(NULL, sizeof(*trial), PROT_READ | PROT_WRITE,
				   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct player *player = &match->players[match->count];
	pid_t pid = -1;

	if (trial != MAP_FAILED && match->count < MAX_CONTENDERS) {
		*trial = (struct trial){ .pace = spec->pace };
		*player = (struct player){ contender, trial, 0 };
		pid = fork();
	}
	if (pid < 0) {
		end_match(match);
		bench_fail("cannot start a process for %s", contender->name);
	}
	if (pid == 0)
		play(match, player, spec->work);
	setpgid(pid, pid);
	player->pid = pid;
	match->count++;
	await_player(match, player);
}

static void begin_match(struct match *match)
{
	static const int signals[] = { SIGCHLD, SIGINT, SIGTERM, SIGHUP };

	fflush(stdout);
	sigemptyset(&match->signals);
	for (size_t i = 0; i < COUNT_OF(signals); i++)
		sigaddset(&match->signals, signals[i]);
	sigprocmask(SIG_BLOCK, &match->signals, &match->old_mask);
	snprintf(match->folder, sizeof(match->folder), "%s/dagring-bench.XXXXXX", settings.scratch);
	if (!mkdtemp(match->folder))
		bench_fail("cannot make a folder in %s: %s", settings.scratch, strerror(errno));
}

/* The round after the last turn is for tearing down. A new contender leads each round. */
static void play_rounds(struct match *match, const struct bench_case *spec, int turns)
{
	bool hasty = spec->pace == PACE_BRIEF && !settings.samples;
	uint64_t start_ns = now_ns();

	for (int turn = 0; turn <= turns; turn++) {
		if (hasty && turn >= LEAST_TURNS && now_ns() - start_ns > brief_case_ns)
			turns = turn;
		print_progress(results_row_name(), turn, turns);
		for (int i = 0; i < match->count; i++) {
			struct player *player = &match->players[(i + turn) % match->count];

			player->trial->turns = turns;
			if (player->pid && kill(player->pid, SIGCONT) == 0)
				await_player(match, player);
		}
	}
}

static bool contender_chosen(const struct contender *contender)
{
	return !settings.only || fnmatch(settings.only, contender->name, 0) == 0;
}

bool bench_case(const struct bench_case *spec)
{
	int turns = settings.samples ? settings.samples : default_turns[spec->pace];
	struct match match = { 0 };

	if (!case_chosen(results_row_name(), spec->name))
		return false;
	begin_match(&match);
	print_progress(results_row_name(), 0, turns);
	for (const struct contender *contender = spec->contenders; contender->name; contender++)
		if (contender_chosen(contender))
			add_player(&match, contender, spec);

	play_rounds(&match, spec, turns);
	end_match(&match);
	if (match.count == 0)
		return false;

	results_add_case(spec);
	for (int i = 0; i < match.count; i++) {
		results_add_contender(match.players[i].contender, match.players[i].trial);
		munmap(match.players[i].trial, sizeof(struct trial));
	}
	results_show_case();
	return true;
}
