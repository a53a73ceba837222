# Reads samples, "SECOND MEMORY_KIB DESCRIPTORS THREADS", of the process in the variable name.
# Each figure moves with the work that is in hand, but only a leak raises its lowest value. The first
# quarter is the warm-up. It fails if the last quarter's lowest is above the second's and the slack.

function lowest(column, quarter,    i, least) {
	for (i = int(NR * (quarter - 1) / 4) + 1; i <= NR * quarter / 4; i++)
		if (least == "" || sample[i, column] < least)
			least = sample[i, column]
	return least
}

function judge(column, what, slack,    early, late, grew) {
	early = lowest(column, 2)
	late = lowest(column, 4)
	grew = late > early + slack
	printf "%-4s %-5s %-14s %6d, then %6d  (%d more allowed)\n", grew ? "GREW" : "flat", name, what,
		early, late, slack
	failed += grew
}

{
	for (column = 2; column <= 4; column++)
		sample[NR, column] = $column + 0
}

END {
	if (NR < 40) {
		print name ": " NR " samples are too few to judge"
		exit 1
	}
	judge(2, "resident KiB", 512)
	judge(3, "descriptors", 8)
	judge(4, "threads", 4)
	exit failed > 0
}
