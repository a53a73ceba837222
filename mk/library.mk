# libdagring, shared and static.

LIB_FOLDERS := base graph io sched pool run task ops process net journal report inspect executor inbox
LIB_SOURCES := $(wildcard $(LIB_FOLDERS:%=src/%/*.c))
LIB_OBJECTS := $(call objects,$(LIB_SOURCES))
LIB_LIBS := $(shell $(PKG_CONFIG) --libs liburing 2>/dev/null || echo -luring)
URING_FLAGS := $(shell $(PKG_CONFIG) --cflags liburing 2>/dev/null)
SONAME := libdagring.so.$(firstword $(subst ., ,$(VERSION)))
STATIC := $(BUILD)/libdagring.a
SHARED := $(BUILD)/libdagring.so.$(VERSION)
OBJCOPY ?= $(shell $(CC) -print-prog-name=objcopy)

LIB_FLAGS := -iquote src -fPIC -fvisibility=hidden -fno-semantic-interposition
$(LIB_OBJECTS): OWN_FLAGS := $(LIB_FLAGS)

# One object with its internal symbols made local, so that none can clash with the host's.
# objcopy needs machine code for that, which under -flto gcc makes only when asked.
PARTIAL_LINK = $(CC) $(filter -flto% -O% -m%,$(CFLAGS)) $(filter -fuse-ld=%,$(LDFLAGS)) -r -nostdlib \
	$(shell $(CC) -flinker-output=nolto-rel -E -xc /dev/null >/dev/null 2>&1 && \
		echo $(if $(filter -flto%,$(CFLAGS)),-flinker-output=nolto-rel))
$(STATIC): $(LIB_OBJECTS)
	$(PARTIAL_LINK) -o $(BUILD)/obj/dagring.o $^
	$(OBJCOPY) --localize-hidden $(BUILD)/obj/dagring.o
	$(AR) rcs $@ $(BUILD)/obj/dagring.o

$(SHARED): $(LIB_OBJECTS) src/dagring.map
	$(LINK) -shared -Wl,-soname,$(SONAME),--version-script=src/dagring.map -o $@ \
		$(LIB_OBJECTS) $(LIB_LIBS)
	ln -sf $(@F) $(BUILD)/$(SONAME)
	ln -sf $(SONAME) $(BUILD)/libdagring.so

.PHONY: library
library: $(STATIC) $(SHARED)
all: library
