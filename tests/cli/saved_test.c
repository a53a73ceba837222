/* Plans as people and programs really save them give the clean file's result. */
#include "support/cli.h"

#define CLEAN                                                                                      \
	"actions:\n  b:\n    run: |\n      note b\n      note c\n    require: a\n  a:\n    run: "  \
	"note a\n"
#define AS_CLEAN .states = "b:succeeded a:succeeded", .log = "a b c"
#define SAVED(filter)                                                                              \
	CLEAN, .script = "{ " filter "; } <plan.yaml >saved; mv saved plan.yaml\n" RUN, AS_CLEAN

static const struct cli_case cases[] = {
	{ "clean", CLEAN, AS_CLEAN },
	{ "CRLF", SAVED("awk '{ printf \"%s\\r\\n\", $0 }'") },
	{ "CR", SAVED("tr '\\n' '\\r'") },
	{ "UTF-16", SAVED("printf '\\377\\376'; sed 's/./&@/g' | tr '\\n' % | sed 's/%/%@/g' | tr "
			  "%@ '\\n\\0'") },
	{ "a byte-order mark", "\xef\xbb\xbf" CLEAN, AS_CLEAN },
	{ "comments and document marks", "# A plan.\n---\n\n" CLEAN "    # The end.\n...\n---\n",
	  AS_CLEAN },
	{ "empty values",
	  "env:\npools:\ngoal:\n" CLEAN "    require:\n    env:\n    retry:\n    timeout: ~\n",
	  AS_CLEAN },
	{ "through a pipe", CLEAN, .script = "cat plan.yaml | dagring run - --report report.json",
	  AS_CLEAN },
	{ "through a pipe, with a nested plan", .nested = CLEAN,
	  .script = "echo 'actions: {n: {plan: sub/nested.yaml}}' | dagring run /dev/stdin",
	  .log = "a b c" },
	{ "accents and spaces",
	  "actions:\n"
	  "  étape une: {plan: mon dossier/plan é.yaml}\n"
	  "  010: {require: étape une, cleanup: Yes, timeout: 1m 30s}\n",
	  .script = "mkdir 'mon dossier'; echo 'actions: {日本: {run: note ü}}' >'mon dossier/plan "
		    "é.yaml'\n"
		    "LC_ALL=C " RUN,
	  .states = "étape une:succeeded étape une/日本:succeeded 010:succeeded", .log = "ü",
	  .shows = { "succeeded étape une/日本" } },
	{ "anchors, aliases and merges",
	  "x-first: &first {env: {V: first}, run: note $V}\n"
	  "x-second: &second {env: {V: second}, require: a}\n"
	  "actions:\n"
	  "  a: *first\n"
	  "  b: {<<: [*second, *first]}\n"
	  "  c: {env: {V: own}, <<: *first, require: b}\n",
	  .log = "first second own" },
	{ "a long chain of merges",
	  .script = "{ echo actions:; echo '  0: &0 {run: x}'\n"
		    "seq 10000 | awk '{ print \"  \" $1 \": &\" $1 \" {<<: *\" $1 - 1 \", run: "
		    "y}\" }'\n"
		    "} | dagring check -",
	  .shows = { "valid: 10001 actions" } },
	{ "JSON, with tabs, nulls and numbers",
	  "{\n\t\"actions\":{\n\t\t\"a\":{\"run\":[\"note\",\"a\\/"
	  "b\",1.10],\"sleep\":null,\"require\":null,\"env\":[],\n"
	  "\t\t\"cost\":1e-05,\"cleanup\":false,\"wave\":2.0}\n\t}\n}\n",
	  .log = "a/b 1.10" },
	{ "JSON with surrogate pairs",
	  "\xef\xbb\xbf{\"actions\": {\"\\ud83d\\ude80\": {\"run\": [\"note\", \"\\uD83D\\uDE00 "
	  "\\\\ud83d\\\\ude00\"]}}}",
	  .states = "🚀:succeeded", .log = "😀 \\ud83d\\ude00" },
	{ "JSON with characters that YAML takes for line ends",
	  "{\"actions\": {\"a\": {\"run\": [\"note\", \"x \xe2\x80\xa8 \xc2\x85\x7f\"]}}}",
	  .log = "x \xe2\x80\xa8 \xc2\x85\x7f" },
	{ "an error in JSON keeps its line",
	  "{\"actions\": {\"\\ud83d\\ude80\": {},\n\"a\": {\"rn\": 1}}}", .status = 2,
	  .shows = { "plan.yaml:2:7" } },
	{ "what looks like a pair in YAML stays as typed",
	  "{actions: {a: {run: [note, '\\ud83d\\ude00']}}}", .log = "\\ud83d\\ude00" },
};

int main(void)
{
	return RUN_CLI_CASES(cases);
}
