/*
 * Keeping samples, in maps whose sizes the loader fixes: histograms of all, the slowest few, and on
 * request a stream of every one. A sample is in all of its row's histograms or in none.
 */
#ifndef BPF_TALLY_BPF_H
#define BPF_TALLY_BPF_H

/*
 * These two are a chained hash table, from which nothing is deleted. A sample looks up a cell for
 * each part, and the kernel's own hash map would take a call for each. Cell 0 ends every chain.
 */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct cell);
} cells SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, __u32);
} chains SEC(".maps");

/* Bounds a loop for the verifier. There are as many chains as cells, so none comes near it. */
#define LONGEST_CHAIN 32
#define GOLDEN_RATIO 0x9e3779b97f4a7c15

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, __u64);
	__type(value, struct row_names);
} rows SEC(".maps");

/* Each CPU's slowest tasks, in no order. There are two lists: see slowest_list. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__type(key, __u32);
	__type(value, struct sample);
} slowest SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 2);
	__type(key, __u32);
	__type(value, struct floor);
} floors SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} timeline SEC(".maps");

const volatile __u32 cell_count, slowest_count;
const volatile bool want_timeline;

__u32 last_cell;    /* the index that was handed out last, which may be past the end */
__u32 slowest_list; /* 0 or 1: the one being filled, while the reader empties the other */
struct losses losses;

static __always_inline __u32 octave_of(__u64 ns)
{
	/* The nth hexadecimal digit from the right is the number of bits in n. */
	const __u64 widths = 0x4444444433332210;
	__u64 rest = ns >> OCTAVE_BITS;
	__u32 octave = 0;

	/* Without branches, which the verifier would follow in every combination. */
#pragma unroll
	for (__u32 step = 32; step >= 4; step /= 2) {
		__u64 negated = -(rest >> step);

		barrier_var(negated);
		negated = (negated >> 63) * step;
		rest >>= negated;
		octave += negated;
	}
	return octave + (widths >> rest * 4 & 0xf);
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

static __always_inline struct cell *cell_at(__u32 index)
{
	return bpf_map_lookup_elem(&cells, &index);
}

static __always_inline __u32 *chain_of(__u64 key)
{
	__u32 index = (key * GOLDEN_RATIO >> 32) * cell_count >> 32;

	return bpf_map_lookup_elem(&chains, &index);
}

/*
 * Find or make the cell for @key. A new cell heads its chain before its link is set, so another
 * thread may miss a cell further down, and make a second with that key. That is harmless: the
 * reader adds up all cells. Return: an index, past the end if there is no room.
 */
__noinline __u32 cell_seek(const struct probe_record *record, __u64 key, __u32 part, __u32 octave)
{
	__u32 *chain = chain_of(key), index = chain ? *chain : 0;
	struct cell *cell;

	for (int i = 0; i < LONGEST_CHAIN && index && (cell = cell_at(index)); i++) {
		if (cell->key == key)
			return index;
		index = cell->next;
	}
	if (!record || !chain || last_cell >= cell_count || !row_create(record))
		return cell_count;
	index = __sync_fetch_and_add(&last_cell, 1) + 1;
	cell = cell_at(index);
	if (cell) {
		cell->key = key;
		cell->part = part;
		cell->octave = octave;
		cell->row = record->key;
		cell->next = __sync_lock_test_and_set(chain, index);
	}
	return index;
}

static __always_inline struct cell *cell_open(const struct probe_record *record, __u32 part,
					      __u32 octave)
{
	__u64 key =
		record->key ^ (((record->thread * PARTS + part) * OCTAVES + octave) * GOLDEN_RATIO);
	__u32 *chain = chain_of(key);
	struct cell *cell = chain ? cell_at(*chain) : NULL;

	return cell && cell->key == key ? cell : cell_at(cell_seek(record, key, part, octave));
}

/* Count one part of a sample, or with a @step of -1 take that back. Return: whether it had room. */
static __always_inline bool tally_part(const struct probe_record *record, __u32 part, __u64 ns,
				       __s64 step)
{
	__u32 octave = octave_of(ns);
	struct cell *cell = cell_open(record, part, octave);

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
	if (part != PART_TOTAL || record->outcome != PROBE_FAILED)
		return true;
	if (record->result == -ECANCELED) {
		cell->canceled += step;
	} else {
		cell->errors += step;
		cell->last_error = record->result;
	}
	return true;
}

/* Count every part of a sample, or none. Return: whether there was room. */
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

struct search {
	struct floor floor;
	__u32 list;
};

/* A step of bpf_loop(), which finds the quickest task in a list. */
static long lower_floor(__u32 slot, struct search *search)
{
	const struct sample *sample =
		bpf_map_lookup_elem(&slowest, &(__u32){ SLOWEST_KEY(search->list, slot) });

	if (sample && sample->part_ns[PART_TOTAL] < search->floor.ns) {
		search->floor.ns = sample->part_ns[PART_TOTAL];
		search->floor.slot = slot;
	}
	return 0;
}

static __always_inline void keep_if_slow(const struct sample *sample)
{
	struct search next = { .floor.ns = ~0ULL, .list = slowest_list };
	struct floor *floor = bpf_map_lookup_elem(&floors, &next.list);

	if (!floor || sample->part_ns[PART_TOTAL] <= floor->ns)
		return;
	if (__sync_lock_test_and_set(&floor->busy, 1)) {
		__sync_fetch_and_add(&losses.samples, 1);
		return;
	}
	if (sample->part_ns[PART_TOTAL] > floor->ns)
		bpf_map_update_elem(&slowest, &(__u32){ SLOWEST_KEY(next.list, floor->slot) },
				    sample, BPF_ANY);
	bpf_loop(slowest_count, lower_floor, &next, 0);
	floor->ns = next.floor.ns;
	floor->slot = next.floor.slot;
	barrier();
	floor->busy = 0;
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
