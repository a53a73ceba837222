# Usage: awk -v out=FOLDER -v version=X.Y.Z -f scripts/manual.awk include/dagring.h HEADER...
#
# Turns the public headers into manual pages, so that each contract is written once: a page for each
# function, one for each header with its types, and libdagring(7) from the first file's comment.
# A function with no comment in the usual form is an error.

function replace(text, from, to,    done, at) {
	while ((at = index(text, from))) {
		done = done substr(text, 1, at - 1) to
		text = substr(text, at + length(from))
	}
	return done text
}

function verbatim(text) {
	text = replace(replace(text, "\\", "\\e"), "µ", "\\(mc")
	return "\\&" replace(replace(text, "-", "\\-"), "'", "\\(aq")
}

function prose(text,    done, word) {
	sub(/^ +/, "", text)
	text = verbatim(text)
	while (match(text, /@[a-z_]+|dgr_[a-z_]+\(\)|dagring\/[a-z]+\.h/)) {
		word = substr(text, RSTART, RLENGTH)
		if (word ~ /^@/)
			word = "\\fI" substr(word, 2) "\\fR"
		else if (word ~ /\)$/)
			word = "\\fB" substr(word, 1, RLENGTH - 2) "\\fR(3)"
		else
			word = "\\fBdgr_" substr(word, 9, RLENGTH - 10) "\\fR(3)"
		done = done substr(text, 1, RSTART - 1) word
		text = substr(text, RSTART + RLENGTH)
	}
	return done text "\n"
}

function tagged(tag, text) {
	return ".TP\n" prose(tag) prose(text)
}

# One line of a comment as roff. It keeps in `pending` what must precede a new paragraph.
function render(line,    before, key) {
	if (line == "") {
		pending = ".PP\n"
		return ""
	}
	before = pending
	pending = ""
	if (line ~ /^(@[a-z_]+: |  [^ ].*[^ ]  +[^ ]| - )/)
		in_list = 1
	else if (line !~ /^ / && in_list) {
		in_list = 0
		before = ".PP\n"
	}
	if (match(line, /^@[a-z_]+: /))
		return tagged(substr(line, 1, RLENGTH - 2), substr(line, RLENGTH))
	if (line ~ /^ - /)
		return ".IP \\(bu 2\n" prose(substr(line, 4))
	if (line ~ /^  [^ ]/ && match(substr(line, 3), /  +/))
		return tagged(substr(line, 3, RSTART - 1), substr(line, 2 + RSTART))
	return before prose(line)
}

function section(title, body) {
	sub(/^\.PP\n/, "", body)
	return body == "" ? "" : ".SH " title "\n" body
}

function write(name, number, summary, synopsis, rest,    file) {
	file = out "/" name "." number
	printf ".TH %s %d \"\" \"dagring %s\" \"dagring manual\"\n", toupper(name), number, version > file
	printf ".SH NAME\n%s \\- %s\n", name, substr(verbatim(summary), 3) > file
	printf ".SH SYNOPSIS\n.nf\n.B #include <dagring.h>\n%s.fi\n%s", synopsis, rest > file
	close(file)
}

# Splits the comment just read into part["DESCRIPTION"], part["THREADS"] and part["RETURN"].
function parse_comment(first,    i, line, name) {
	split("", part)
	name = "DESCRIPTION"
	pending = ""
	in_list = 0
	for (i = first; i <= lines; i++) {
		line = comment[i]
		if (sub(/^Thread safety: /, "", line))
			name = "THREADS"
		else if (sub(/^Return: /, "", line))
			name = "RETURN"
		if (line != comment[i] && line !~ /^dgr_/)
			line = toupper(substr(line, 1, 1)) substr(line, 2)
		part[name] = part[name] render(line)
	}
}

function write_function(declaration,    name, summary, threads) {
	match(declaration, /dgr_[a-z_]+\(/)
	name = substr(declaration, RSTART, RLENGTH - 1)
	if (index(comment[1], name "() - ") != 1) {
		print FILENAME ":" FNR ": " name "() has no comment that begins with its name" > "/dev/stderr"
		failed = 1
	}
	summary = comment[1] = substr(comment[1], length(name) + 6)
	parse_comment(1)
	sub(/\.( .*)?$/, "", summary)
	gsub(/@/, "", summary)
	threads = part["THREADS"] != "" ? part["THREADS"] : header_threads
	write(name, 3, summary, ".PP\n" declaration,
	      section("DESCRIPTION", part["DESCRIPTION"]) \
	      section("RETURN VALUE", part["RETURN"] != "" ? part["RETURN"] : declaration ~ /^\\&int / ? \
		      "Zero or more on success, else a negative errno.\n" : "") \
	      section("THREAD SAFETY", threads) \
	      ".SH SEE ALSO\n.BR " header " (3)\nfor the types,\n.BR libdagring (7)\n" \
	      "for the rules and errors that all functions share.\n")
	functions = functions tagged(name "()", summary ".")
	lines = 0
}

function write_header() {
	if (overview == "") {
		overview = header_text
		return
	}
	write(header, 3, "the types and functions of <dagring/" substr(header, 5) ".h>", "",
	      section("DESCRIPTION", header_text) section("THREAD SAFETY", header_threads) \
	      section("DEFINITIONS", types == "" ? "" : ".nf\n" types ".fi\n") \
	      section("FUNCTIONS", functions) ".SH SEE ALSO\n.BR libdagring (7)\n")
	sub(/\n(\.PP|\.TP)\n.*/, "\n", header_text)
	headers = headers ".TP\n.BR " header " (3)\n" header_text
}

function expand_tabs(text,    at) {
	while ((at = index(text, "\t")))
		text = substr(text, 1, at - 1) substr("        ", (at - 1) % 8 + 1) substr(text, at + 1)
	return text
}

FNR == 1 {
	if (NR > 1)
		write_header()
	header = FILENAME
	gsub(/.*\/|\.h$/, "", header)
	header = "dgr_" header
	types = functions = ""
	conditions = gap = 0
}

FNR == 1 || /^\/\*\*$/ {
	in_comment = FNR
	lines = 0
}

in_comment {
	line = $0
	ends = sub(/ ?\*\/$/, "", line)
	sub(/^(\/\*\*?| \*) ?/, "", line)
	if (line != "" || (lines && !ends))
		comment[++lines] = line
	if (ends && in_comment == 1) {
		parse_comment(1)
		header_text = part["DESCRIPTION"]
		header_threads = part["THREADS"]
	}
	if (ends)
		in_comment = 0
	next
}

/^DGR_API / || declaration != "" {
	line = expand_tabs($0)
	sub(/^(DGR_API |        )/, "", line)
	declaration = declaration verbatim(line) "\n"
	if (/;$/) {
		write_function(declaration)
		declaration = ""
	}
	next
}

# What is left are the types and constants, less the guard and what is conditional within it.
/^#if/ { conditions++ }
/^#endif/ { conditions--; next }
conditions != 1 || /^#(if|include|define DAGRING_)/ { next }
/^$/ { gap = types != ""; next }
{
	types = types (gap ? ".PP\n" : "") verbatim(expand_tabs($0)) "\n"
	gap = 0
}

END {
	write_header()
	write("libdagring", 7, "run dependency graphs on io_uring",
	      ".PP\ncc program.c $(pkg\\-config \\-\\-cflags \\-\\-libs dagring)\n",
	      section("DESCRIPTION", overview) \
	      section("PARTS", "Each part has a page, and so has each function.\n" headers) \
	      ".SH SEE ALSO\n.BR dagring (1),\n.BR dagring\\-trace (8),\n.BR io_uring (7)\n")
	exit failed
}
