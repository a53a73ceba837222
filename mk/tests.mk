# Each tests/AREA/NAME_test.c, or .cpp, is one cmocka program, linked with all of tests/support/.
# A test adds libraries through OWN_LIBS, and the programs that it drives to test-programs.

TEST_SOURCES := $(wildcard tests/*/*_test.c tests/*/*_test.cpp)
TESTS := $(addprefix $(BUILD)/,$(basename $(TEST_SOURCES)))
TEST_SUPPORT := $(BUILD)/obj/tests/support.a

$(BUILD)/obj/tests/%.o: OWN_FLAGS += -iquote tests -iquote src -Wno-conversion \
	-DBUILD_DIR='"$(abspath $(BUILD))"' -DSOURCE_DIR='"$(CURDIR)"'

$(BUILD)/obj/tests/%.o: tests/%.cpp
	@mkdir -p $(@D)
	$(CXX) -std=c++20 -Iinclude $(URING_FLAGS) $(WARNINGS) $(CHECKING) $(CPPFLAGS) $(CXXFLAGS) -pthread \
		-MMD -MP -c $< -o $@
$(BUILD)/tests/cxx/%: OWN_LIBS += -lstdc++

$(TEST_SUPPORT): $(call objects,$(wildcard tests/support/*.c))
	@mkdir -p $(@D)
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/tests/%_test: $(BUILD)/obj/tests/%_test.o $(TEST_SUPPORT) $(LIB_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) -o $@ $(filter %.o,$^) $(TEST_SUPPORT) $(OWN_LIBS) $(LIB_LIBS) -lcmocka

.PHONY: test-programs list-tests check
test-programs: $(TESTS)

# ONLY=TEXT picks the programs whose path holds that text.
SELECTED_TESTS = $(foreach test,$(TESTS),$(if $(findstring $(or $(ONLY),/),$(test)),$(test)))

list-tests:
	@echo $(SELECTED_TESTS)

check: test-programs
	@scripts/run-tests $(SELECTED_TESTS)
