# The tests on other C libraries and on arm64. Each has a BUILD of its own, and in that a root.

# Left out: what needs BPF, a C++ compiler, the benchmark's peers, or this machine's compiler.
NOT_PORTED := trace/ bench/ examples/ soak/ scripts/ cxx/ faults/linking
PORT = $(BUILD)/$(@:test-%=%)
ROOT = $(abspath $(PORT))/root
ported_tests = $(patsubst $(BUILD)/%,$(PORT)/%, \
	$(filter-out $(addprefix $(BUILD)/tests/,$(addsuffix %,$(NOT_PORTED) $(1))),$(SELECTED_TESTS)))
# Without jemalloc: conda-forge's takes over free() but not aligned_alloc().
MAKE_PORT = PKG_CONFIG_LIBDIR=$(ROOT)/lib/pkgconfig $(MAKE) -s BUILD=$(PORT) WERROR=1 URING_FLAGS= ALLOCATOR= \
	CPPFLAGS='-isystem $(ROOT)/include -idirafter $(ROOT)/headers -Wno-deprecated-declarations' \
	library

$(BUILD)/%/root/ready: tests/ports/root
	@rm -rf $(@D)
	@scripts/packages $(if $(filter arm64,$*),qemu-arm64,$(if $(filter musl,$*),musl,library))
	@tests/ports/root $* $(@D)

.PHONY: test-glibc test-musl test-arm64
test-glibc: $(BUILD)/glibc/root/ready
	+@$(MAKE_PORT) $(PORT)/dagring $(PORT)/tests/container/confine $(ported_tests) \
		CC='$(CC) --sysroot=$(ROOT)/sysroot -B$(ROOT)/sysroot/usr/lib64' \
		LDFLAGS='-L$(ROOT)/lib -Wl,--disable-new-dtags,-rpath,$(ROOT)/sysroot/lib64:$(ROOT)/lib \
			-Wl,--dynamic-linker=$(ROOT)/sysroot/lib64/ld-linux-x86-64.so.2'
	@scripts/run-tests $(ported_tests)

test-musl: $(BUILD)/musl/root/ready
	+@$(MAKE_PORT) $(PORT)/dagring $(PORT)/tests/container/confine $(ported_tests) CC=musl-gcc \
		LDFLAGS='-L$(ROOT)/lib -Wl,-rpath,$(ROOT)/lib'
	@scripts/run-tests $(ported_tests)

test-arm64: $(BUILD)/arm64/root/ready
	+@$(MAKE_PORT) $(call ported_tests,cli/) CC=aarch64-linux-gnu-gcc \
		CPPFLAGS='-idirafter $(ROOT)/usr/include -idirafter $(ROOT)/headers' \
		LDFLAGS='--sysroot=$(ROOT) -L$(ROOT)/usr/lib/aarch64-linux-gnu'
	@ARM64_ROOT=$(ROOT) tests/kernel/run $(PORT) $(call ported_tests,cli/)
