/* The guide's server, and the examples with libcurl and libuv, all over loopback. */
#include "support/scripted.h"
#include "support/test.h"

/*
 * `start NAME COMMAND...` runs a server until the script ends, and sets $port and $pid. libcurl
 * must not send anything to a proxy that the environment names.
 */
#define PRELUDE                                                                                    \
	"export no_proxy='*' NO_PROXY='*' PATH='" BUILD_DIR "/examples':$PATH; pids=\n"            \
	"trap 'kill $pids 2>/dev/null || true; wait' EXIT\n"                                       \
	"start() { name=$1; shift; mkfifo $name.out; \"$@\" >$name.out 2>&1 <${input-/dev/null} &" \
	"\n pid=$!; pids=\"$pids $pid\"; exec 3<>${input-/dev/null} 4<$name.out\n"                 \
	"  port=$(grep -m 1 -E '^(listening on|ACCEPT) ' <&4); port=${port##*:}; }\n"

static void test_the_server_in_the_guide(void **state)
{
	(void)state;
	need_programs("bash");
	assert_script(
		"sed -n '/^## A server/,/^```$/p' '" SOURCE_DIR "/docs/guide.md' |\n"
		"  sed '1,/^```c$/d; $d' >echo.c\n"
		"[ $(wc -l <echo.c) -lt 60 ]\n" LINK_COMMAND " -I'" SOURCE_DIR
		"/include' echo.c '" BUILD_DIR "/libdagring.a' -luring -o echo\n" PRELUDE
		"input=input; mkfifo input; start echo ./echo 127.0.0.1:0\n"
		"head -c 3000000 /dev/urandom >sent\n"
		/* The last client stays, and sees the end when the server's input has ended. */
		"bash -ec 'exec 5<>/dev/tcp/127.0.0.1/$0 6<>/dev/tcp/127.0.0.1/$0\n"
		"  cat sent >&5 & head -c 3000000 <&5 | cmp - sent\n"
		"  echo hi >&6; head -n 1 <&6 >heard; cat <&6' $port 3>&- >rest &\n"
		"client=$!; until [ -s heard ]; do kill -0 $client; sleep 0.01; done\n"
		"exec 3>&-; wait $pid; wait $client; grep -x hi heard; [ ! -s rest ]");
}

static void test_downloads_overlap_fail_alone_and_time_out(void **state)
{
	(void)state;
	assert_script(
		PRELUDE
		"start slow backend -w 3600000 slow; slow=http://127.0.0.1:$port/\n"
		"start fast backend -w 1 fast; fast=http://localhost:$port/\n"
		"download $(seq -f \"$fast%g\" 50) >out\n"
		"[ $(sort -u out | grep -c ': 200, 4 bytes$') = 50 ]\n"
		"if download nosuch://127.0.0.1/ $fast >out 2>err; then false; fi\n"
		"grep -x \"$fast: 200, 4 bytes\" out; grep 'nosuch.*Unsupported protocol' err\n"
		"if download -t 20 $slow 2>err; then false; fi; grep -i 'timed out' err");
}

static void test_downloads_over_tls(void **state)
{
	(void)state;
	need_programs("openssl");
	assert_script(
		PRELUDE
		"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes \\\n"
		"  -subj /CN=localhost -keyout key -out cert; head -c 300000 /dev/zero >file\n"
		"start tls openssl s_server -accept 127.0.0.1:0 -key key -cert cert -WWW\n"
		"download -c cert https://localhost:$port/file | grep ': 200, 300000 bytes$'\n"
		"if download https://localhost:$port/file 2>err; then false; fi; grep -i cert err");
}

static void test_serving_inside_libuv(void **state)
{
	(void)state;
	need_programs("bash");
	assert_script(PRELUDE
		      "start uv in_libuv 127.0.0.1:0\n"
		      "for i in 1 2 3; do\n"
		      "  bash -c 'cat </dev/tcp/127.0.0.1/$0' $port | grep -x 'up [0-9]* s'\n"
		      "done; kill -TERM $pid; wait $pid");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_the_server_in_the_guide),
		scratch_test(test_downloads_overlap_fail_alone_and_time_out),
		scratch_test(test_downloads_over_tls),
		scratch_test(test_serving_inside_libuv),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
