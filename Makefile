# Everything is built into $(BUILD). Each file in mk/ adds one product, or one family of checks.

BUILD ?= build
CFLAGS ?= -O2 -g
CXXFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config

VERSION := $(shell sed -n 's/.*DGR_VERSION "\(.*\)"/\1/p' include/dagring/base.h)
WARNINGS := -Wall -Wextra -Wconversion -Wshadow $(if $(WERROR),-Werror)
# SANITIZE=address,undefined or SANITIZE=thread; give each its own BUILD. They, and DEBUG=1, check
# the library's invariants too.
CHECKING := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
# The programs link jemalloc, except where a sanitizer must see the allocations.
ALLOCATOR := $(if $(SANITIZE),,-Wl,--push-state,--no-as-needed -ljemalloc -Wl,--pop-state)
MUSL := $(shell $(CC) -dM -E -include limits.h -xc /dev/null 2>&1 | grep -q __GLIBC__ || \
	echo -include src/base/musl.h)

# A target adds flags of its own through OWN_FLAGS.
COMPILE = $(CC) -std=gnu11 -D_GNU_SOURCE -Iinclude $(URING_FLAGS) $(WARNINGS) $(CHECKING) $(OWN_FLAGS) \
	$(if $(SANITIZE)$(DEBUG),-DDGR_DEBUG) $(MUSL) $(CPPFLAGS) $(CFLAGS) -pthread -MMD -MP
LINK = $(CC) $(CHECKING) $(CFLAGS) $(LDFLAGS) -pthread

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

.PHONY: all clean
.SECONDARY:
.DELETE_ON_ERROR:
all:

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -c $< -o $@

clean:
	rm -rf $(BUILD)

include mk/library.mk $(filter-out mk/library.mk,$(sort $(wildcard mk/*.mk)))
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
