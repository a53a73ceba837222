# The dagring command, and what its tests need.

COMMAND_SOURCES := $(wildcard src/cli/*.c src/cli/*/*.c)
COMMAND_OBJECTS := $(call objects,$(COMMAND_SOURCES))
COMMAND_LIBS := -lyaml -ljansson -lglib-2.0 -lm
# GLib 2.68 is the oldest that a supported distribution has. Its headers are spared our warnings.
COMMAND_FLAGS := -iquote src -DXXH_INLINE_ALL -DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_68 \
	-DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_68 \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags-only-I glib-2.0 2>/dev/null))

$(COMMAND_OBJECTS): OWN_FLAGS := $(COMMAND_FLAGS)

$(BUILD)/dagring: $(COMMAND_OBJECTS) $(STATIC)
	$(LINK) -o $@ $^ $(COMMAND_LIBS) $(LIB_LIBS) $(ALLOCATOR)

COMMAND_MISSING := $(strip $(foreach lib,yaml-0.1 jansson glib-2.0 jemalloc, \
	$(shell $(PKG_CONFIG) --exists $(lib) 2>/dev/null || echo $(lib))))

.PHONY: command
all: command
test-programs: $(BUILD)/dagring
command: $(if $(COMMAND_MISSING),,$(BUILD)/dagring)
	$(if $(COMMAND_MISSING),@echo "Note: dagring is left out. It needs: $(COMMAND_MISSING)")

$(BUILD)/tests/cli/%: OWN_LIBS := -ljansson
