# The dagring command, and what its tests need.

COMMAND_SOURCES := $(wildcard src/cli/*.c src/cli/*/*.c)
COMMAND_OBJECTS := $(call objects,$(COMMAND_SOURCES))
COMMAND_LIBS := -lyaml -ljansson

$(COMMAND_OBJECTS): OWN_FLAGS := -iquote src -DXXH_INLINE_ALL

$(BUILD)/dagring: $(COMMAND_OBJECTS) $(STATIC)
	$(LINK) -o $@ $^ $(COMMAND_LIBS) $(LIB_LIBS) $(ALLOCATOR)

COMMAND_MISSING := $(strip $(foreach lib,yaml-0.1 jansson jemalloc, \
	$(shell $(PKG_CONFIG) --exists $(lib) 2>/dev/null || echo $(lib))))

.PHONY: command
all: command
test-programs: $(BUILD)/dagring
command: $(if $(COMMAND_MISSING),,$(BUILD)/dagring)
	$(if $(COMMAND_MISSING),@echo "Note: dagring is left out. It needs: $(COMMAND_MISSING)")

$(BUILD)/tests/cli/%: OWN_LIBS := -ljansson
