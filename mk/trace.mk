# dagring-trace, with its BPF programs embedded. Nothing else needs these tools.

CLANG ?= clang
BPFTOOL ?= $(firstword $(shell command -v bpftool) $(wildcard /usr/sbin/bpftool) bpftool)
TRACE_MISSING := $(strip \
	$(foreach tool,$(CLANG) $(BPFTOOL),$(if $(shell command -v $(tool)),,$(tool))) \
	$(foreach lib,libbpf libelf jansson,$(shell $(PKG_CONFIG) --exists $(lib) 2>/dev/null || echo $(lib))))

TRACE := $(BUILD)/dagring-trace
TRACE_OBJECTS := $(call objects,$(wildcard src/trace/*.c))
TRACE_SKELETON := $(BUILD)/obj/bpf/trace.skel.h
# The skeleton is generated code, and a system header so that it is spared our warnings.
TRACE_FLAGS := -iquote src -iquote bpf -isystem $(dir $(TRACE_SKELETON))
BPF_FLAGS = -target bpf -mcpu=v3 -O2 -g -Wall $(if $(WERROR),-Werror) -iquote src \
	-D__TARGET_ARCH_$(if $(filter aarch64%,$(shell $(CC) -dumpmachine)),arm64,x86) \
	-idirafter /usr/include/$(shell $(CC) -print-multiarch)

# Linking drops the DWARF and keeps the BTF.
$(BUILD)/obj/bpf/trace.bpf.o: bpf/trace.bpf.c $(wildcard bpf/*.h) src/base/backend.h src/base/probe_record.h
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -c $< -o $(@:.o=.full.o)
	$(BPFTOOL) gen object $@ $(@:.o=.full.o)

$(TRACE_SKELETON): $(BUILD)/obj/bpf/trace.bpf.o
	{ echo '/* NOLINTBEGIN */' && $(BPFTOOL) gen skeleton $< && echo '/* NOLINTEND */'; } > $@

$(TRACE_OBJECTS): OWN_FLAGS := $(TRACE_FLAGS)
$(TRACE_OBJECTS): $(TRACE_SKELETON)

# It reads numbers as the command does, and lists tasks with files of the library that have no probe.
$(TRACE): $(TRACE_OBJECTS) $(call objects,src/cli/base/number.c \
	$(addprefix src/base/,memory.c names.c printable.c) \
	$(addprefix src/inspect/,census.c naming.c peek.c walk.c words.c))
	$(LINK) -o $@ $^ -lbpf -lelf -ljansson

.PHONY: trace
all: trace
ifeq ($(TRACE_MISSING),)
trace: $(TRACE)
else
trace:
	@echo "Note: dagring-trace is left out. To build it, install: $(TRACE_MISSING)"
endif

# For the benchmark: the linkage row's program, on a library whose probes are compiled out.
NO_PROBES := $(BUILD)/bench/no-probes
NO_PROBES_OBJECTS := $(LIB_SOURCES:%.c=$(BUILD)/obj/no-probes/%.o)

$(NO_PROBES_OBJECTS): OWN_FLAGS := $(LIB_FLAGS) -DDGR_NO_PROBES
$(NO_PROBES_OBJECTS): $(BUILD)/obj/no-probes/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -c $< -o $@

$(NO_PROBES): $(LINKED_OBJECTS) $(NO_PROBES_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LIB_LIBS) -lm $(ALLOCATOR)

bench-program: trace $(NO_PROBES) \
	$(if $(call has_header,http_parser.h,$(CC) -xc),$(addprefix $(BUILD)/examples/,proxy backend))

# The processes that the tests attach to. Each compiler chooses the probes' operands its own way.
SUBJECTS := $(BUILD)/tests/trace
SUBJECT_OBJECTS := $(call objects,tests/trace/subject.c tests/trace/plants.c tests/trace/hangs.c)
PROBE_OBJECT := $(BUILD)/obj/src/run/probe.o
STRIP ?= strip

$(SUBJECT_OBJECTS): OWN_FLAGS += -fPIC
$(BUILD)/obj/tests/trace/probe-%.o: src/run/probe.c $(PROBE_OBJECT)
	@mkdir -p $(@D)
	$* -std=gnu11 -D_GNU_SOURCE -Iinclude -iquote src -O2 -fPIC -c $< -o $@

$(SUBJECTS)/subject: $(SUBJECT_OBJECTS) $(STATIC)
$(SUBJECTS)/subject-gcc $(SUBJECTS)/subject-clang: $(SUBJECTS)/subject-%: $(SUBJECT_OBJECTS) \
	$(BUILD)/obj/tests/trace/probe-%.o $(filter-out $(PROBE_OBJECT),$(LIB_OBJECTS))
$(SUBJECTS)/loader: $(BUILD)/obj/tests/trace/loader.o
SUBJECT_PROGRAMS := $(addprefix $(SUBJECTS)/,subject subject-gcc subject-clang loader)
$(SUBJECT_PROGRAMS):
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LIB_LIBS)

$(SUBJECTS)/subject.so: $(SUBJECT_OBJECTS) $(SHARED)
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-rpath,'$$ORIGIN' -o $@ $^ $(LIB_LIBS)
	$(STRIP) -o $(@D)/libdagring.stripped $(SHARED)

$(filter $(SUBJECTS)/%,$(TESTS)): $(BUILD)/obj/tests/trace/rig.o
$(filter $(SUBJECTS)/%,$(TESTS)): OWN_LIBS += -ljansson

.PHONY: trace-test-programs
test-programs: trace-test-programs
trace-test-programs: trace $(filter $(SUBJECTS)/%,$(TESTS)) \
	$(if $(TRACE_MISSING),,$(SUBJECT_PROGRAMS) $(SUBJECTS)/subject.so)
