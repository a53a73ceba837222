# dagring-bench, which `make bench` builds and runs with BENCH_ARGS. A row is a file in bench/rows/.
# A peer that is not found is left out and shown as missing. TASKFLOW names the folder that holds
# taskflow/taskflow.hpp, if that is neither the system's nor where scripts/get-taskflow puts it.

BENCH := $(BUILD)/dagring-bench
TASKFLOW ?= $(BUILD)/taskflow/include

BENCH_OBJECTS := $(call objects,$(wildcard bench/harness/*.c bench/graphs/*.c bench/rows/*.c) \
	docs/examples/compress/compress.c)
BENCH_LIBS = $(LIB_LIBS) -ljansson -lyaml -lzstd -lm $(ALLOCATOR)

# Tables of contenders leave their last fields out.
BENCH_FLAGS := -iquote bench -iquote docs/examples -Wno-missing-field-initializers
$(BUILD)/obj/bench/%.o: OWN_FLAGS += $(BENCH_FLAGS)

# The peers get the library's own level of optimization, and no assertions.
$(BUILD)/obj/bench/%.o: bench/%.cpp
	@mkdir -p $(@D)
	$(CXX) -std=c++20 -DNDEBUG -Iinclude -isystem $(TASKFLOW) -Wall -Wextra $(if $(WERROR),-Werror) \
		$(OWN_FLAGS) $(CPPFLAGS) $(CXXFLAGS) -pthread -MMD -MP -c $< -o $@

# Looking for peers starts a compiler, so it is done only when they are wanted.
ifneq ($(filter bench bench-program everything $(BENCH),$(MAKECMDGOALS)),)
has_header = $(shell printf '\043if !__has_include(<$(1)>)\n\043error\n\043endif\n' | \
	$(2) -isystem $(TASKFLOW) $(CPPFLAGS) -E - >/dev/null 2>&1 && echo yes)
BENCH_PEERS := $(if $(call has_header,uv.h,$(CC) -xc),libuv) $(if $(SANITIZE),, \
	$(if $(call has_header,oneapi/tbb/flow_graph.h,$(CXX) -xc++),tbb) \
	$(if $(call has_header,taskflow/taskflow.hpp,$(CXX) -xc++),taskflow))
endif
PEER_LIBS_libuv := -luv
PEER_LIBS_tbb := -ltbb -lstdc++
PEER_LIBS_taskflow := -lstdc++ -latomic

# Changes when the set of peers does, so that the program is then linked again.
$(BUILD)/obj/bench/peers.list: bench-always
	@mkdir -p $(@D)
	@echo $(BENCH_PEERS) | cmp -s - $@ || echo $(BENCH_PEERS) >$@

$(BENCH): $(BENCH_OBJECTS) $(BENCH_PEERS:%=$(BUILD)/obj/bench/peers/%.o) $(STATIC) \
		$(BUILD)/obj/bench/peers.list
	$(LINK) -o $@ $(filter %.o %.a,$^) $(BENCH_LIBS) $(foreach p,$(BENCH_PEERS),$(PEER_LIBS_$(p)))

# The linkage row's programs.
LINKED := $(foreach l,static shared,$(BUILD)/bench/$(l)-jemalloc $(BUILD)/bench/$(l)-libc)
LINKED_OBJECTS := $(call objects,bench/linked.c $(addprefix bench/harness/,clock.c trial.c support.c pin.c) \
	$(wildcard bench/graphs/*.c))
$(filter %/static-jemalloc %/static-libc,$(LINKED)): $(STATIC)
$(filter %/shared-jemalloc %/shared-libc,$(LINKED)): $(SHARED)
$(LINKED): $(LINKED_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) -o $@ $(LINKED_OBJECTS) $(filter $(STATIC) $(SHARED),$^) -Wl,-rpath,'$$ORIGIN/..' \
		$(LIB_LIBS) -lm $(if $(filter %-jemalloc,$@),$(ALLOCATOR))

# For the tests: no peers, and some rows whose outcomes are known.
RIGGED_BENCH := $(BUILD)/tests/bench/rigged-bench
$(BUILD)/obj/tests/bench/rigged_rows.o: OWN_FLAGS += $(BENCH_FLAGS)
$(RIGGED_BENCH): $(BENCH_OBJECTS) $(call objects,tests/bench/rigged_rows.c) $(STATIC)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(BENCH_LIBS)
$(BUILD)/tests/bench/tool_test: OWN_LIBS += -ljansson
test-programs: $(RIGGED_BENCH) $(LINKED)

.PHONY: bench bench-program bench-always
bench-program: $(BENCH) $(LINKED) command $(addprefix $(BUILD)/examples/,snapshot proxy backend)
bench: bench-program
	$(BENCH) $(BENCH_ARGS)
