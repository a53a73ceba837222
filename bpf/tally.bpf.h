/*
 * Keeping samples, in maps whose sizes the loader fixes: histograms of all, the slowest few, and on
 * request a stream of every one. A sample is in all of its row's histograms or in none.
 */
#ifndef BPF_TALLY_BPF_H
#define BPF_TALLY_BPF_H

/* By a hash of row, thread, part and octave. Nothing is ever deleted. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, __u64);
	__type(value, struct cell);
} cells SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, __u64);
	__type(value, struct row_names);
} rows SEC(".maps");

/* Each CPU's slowest tasks, in no order. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__type(key, __u32);
	__type(value, struct sample);
} slowest SEC(".maps");

/* The quickest of them, which is the next to go. */
struct podium {
	__u64 floor_ns;
	__u32 floor_slot;
	__u32 busy; /* a probe's program can be preempted by another on its CPU */
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct podium);
} podiums SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} timeline SEC(".maps");

const volatile __u32 slowest_count;
const volatile bool want_timeline;

struct losses losses;

static __always_inline __u32 octave_of(__u64 ns)
{
	__u64 rest = ns >> OCTAVE_BITS;
	__u32 octave = 0;

	/* Without branches, which the verifier would follow in every combination. */
#pragma unroll
	for (__u32 step = 32; step; step /= 2) {
		__u64 negated = -(rest >> step);

		barrier_var(negated);
		negated = (negated >> 63) * step;
		rest >>= negated;
		octave += negated;
	}
	return octave + rest;
}

/* Return: whether the row exists. */
static __always_inline bool row_create(const struct probe_record *record)
{
	static const struct row_names blank;
	__u64 key = record->key;
	struct row_names *names;

	if (bpf_map_lookup_elem(&rows, &key))
		return true;
	bpf_map_update_elem(&rows, &key, &blank, BPF_NOEXIST);
	names = bpf_map_lookup_elem(&rows, &key);
	if (!names)
		return false;
	names->action = record->action;
	bpf_probe_read_user_str(names->graph, NAME_SIZE, (void *)record->graph);
	bpf_probe_read_user_str(names->name, NAME_SIZE, (void *)record->name);
	return true;
}

static __always_inline struct cell *cell_open(const struct probe_record *record, __u32 part,
					      __u32 octave)
{
	static const struct cell empty;
	const __u64 golden_ratio = 0x9e3779b97f4a7c15;
	__u64 key =
		record->key ^ (((record->thread * PARTS + part) * OCTAVES + octave) * golden_ratio);
	struct cell *cell = bpf_map_lookup_elem(&cells, &key);

	if (cell || !row_create(record))
		return cell;
	bpf_map_update_elem(&cells, &key, &empty, BPF_NOEXIST);
	cell = bpf_map_lookup_elem(&cells, &key);
	if (cell) {
		cell->part = part;
		cell->octave = octave;
		cell->row = record->key;
	}
	return cell;
}

/* Count one part of a sample, or with a @step of -1 take that back. Return: whether it had room. */
__noinline int tally_part(const struct probe_record *record, __u32 part, __u64 ns, __s64 step)
{
	__u32 octave = octave_of(ns);
	struct cell *cell = record ? cell_open(record, part, octave) : NULL;

	if (!cell)
		return false;
	if (record->outcome == PROBE_NOT_RUN) {
		cell->not_run += step;
		return true;
	}
	cell->counts[(ns >> (octave ? octave - 1 : 0)) % OCTAVE_BUCKETS] += step;
	cell->sum_ns += ns * step;
	if (ns > cell->max_ns)
		cell->max_ns = ns;
	if (part == PART_TOTAL && record->outcome == PROBE_FAILED)
		cell->errors += step;
	return true;
}

/* Return: whether there was room. */
static __always_inline bool tally(const struct probe_record *record, const struct sample *sample)
{
	__u32 part;

	for (part = 0; part < PARTS; part++)
		if ((part == PART_TOTAL || sample->part_ns[part]) &&
		    !tally_part(record, part, sample->part_ns[part], 1))
			break;
	if (part == PARTS)
		return true;
	for (__u32 counted = 0; counted < part; counted++)
		if (counted == PART_TOTAL || sample->part_ns[counted])
			tally_part(record, counted, sample->part_ns[counted], -1);
	return false;
}

static long lower_floor(__u32 slot, struct podium *podium)
{
	const struct sample *sample = bpf_map_lookup_elem(&slowest, &slot);

	if (sample && sample->part_ns[PART_TOTAL] < podium->floor_ns) {
		podium->floor_ns = sample->part_ns[PART_TOTAL];
		podium->floor_slot = slot;
	}
	return 0;
}

static __always_inline void keep_if_slow(const struct sample *sample)
{
	struct podium *podium = bpf_map_lookup_elem(&podiums, &(__u32){ 0 });
	struct podium next = { .floor_ns = ~0ULL };

	if (!podium || sample->part_ns[PART_TOTAL] <= podium->floor_ns)
		return;
	if (__sync_lock_test_and_set(&podium->busy, 1)) {
		__sync_fetch_and_add(&losses.samples, 1);
		return;
	}
	if (sample->part_ns[PART_TOTAL] > podium->floor_ns)
		bpf_map_update_elem(&slowest, &podium->floor_slot, sample, BPF_ANY);
	bpf_loop(slowest_count, lower_floor, &next, 0);
	podium->floor_ns = next.floor_ns;
	podium->floor_slot = next.floor_slot;
	barrier();
	podium->busy = 0;
}

static __always_inline void keep(const struct probe_record *record, struct sample *sample)
{
	if (!tally(record, sample)) {
		__sync_fetch_and_add(&losses.dropped, 1);
		return;
	}
	if (record->outcome == PROBE_NOT_RUN)
		return;
	if (slowest_count && record->action != PROBE_WHOLE_RUN)
		keep_if_slow(sample);
	/* The reader polls: a wake-up would be at the target's expense. */
	if (want_timeline &&
	    bpf_ringbuf_output(&timeline, sample, sizeof(*sample), BPF_RB_NO_WAKEUP))
		__sync_fetch_and_add(&losses.samples, 1);
}

#endif
