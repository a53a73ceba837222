# Fault injection. A file of __wrap_ functions is linked with the library first, and alone, so that
# it stands in for the library's calls and not for those of the test.

INJECT := $(BUILD)/obj/tests/inject
NM ?= $(shell $(CC) -print-prog-name=nm)
wraps_in = $$($(NM) $(1) | sed -n 's/.* T __wrap_/-Wl,--wrap=/p')

$(INJECT)/library-on-%.o: $(INJECT)/%.o $(LIB_OBJECTS)
	$(PARTIAL_LINK) -o $@ $(LIB_OBJECTS) $(call wraps_in,$<)

FAILURE_TESTS := $(addprefix $(BUILD)/tests/inject/,building_test network_test running_test \
	subtasks_test)
RING_TEST := $(BUILD)/tests/inject/ring_test
THREADS_TEST := $(BUILD)/tests/inject/threads_test

$(THREADS_TEST): $(addprefix $(INJECT)/,unreliable.o library-on-unreliable.o) \
	$(call objects,tests/model/plan.c)
$(FAILURE_TESTS): $(addprefix $(INJECT)/,sweep.o failures.o library-on-failures.o)
$(BUILD)/tests/inject/subtasks_test: $(call objects,tests/model/family.c tests/model/plan.c)
$(RING_TEST): $(addprefix $(INJECT)/,race.o stream.o kernel.o library-on-kernel.o) \
	$(call objects,$(addprefix tests/model/,plan.c trial.c check.c))
$(RING_TEST): OWN_LIBS = $(call wraps_in,$(INJECT)/ring_test.o)
$(BUILD)/tests/io/failure_test: OWN_LIBS = $(call wraps_in,$(BUILD)/obj/tests/io/failure_test.o)
$(BUILD)/tests/faults/crowds_test: OWN_LIBS = -Wl,--wrap=ring_flush

$(FAILURE_TESTS) $(RING_TEST) $(THREADS_TEST): $(BUILD)/tests/inject/%: $(INJECT)/%.o \
	$(BUILD)/obj/tests/support.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $(filter %.o,$^) $(TEST_SUPPORT) $(OWN_LIBS) $(LIB_LIBS) -lcmocka
