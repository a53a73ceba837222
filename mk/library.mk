# libdagring, shared and static.

LIB_FOLDERS := base graph ring sched run ops journal report executor inbox
LIB_SOURCES := $(wildcard $(LIB_FOLDERS:%=src/%/*.c))
LIB_OBJECTS := $(call objects,$(LIB_SOURCES))
LIB_LIBS := -luring
SONAME := libdagring.so.$(firstword $(subst ., ,$(VERSION)))
STATIC := $(BUILD)/libdagring.a
SHARED := $(BUILD)/libdagring.so.$(VERSION)
OBJCOPY ?= objcopy

$(LIB_OBJECTS): OWN_FLAGS := -iquote src -fPIC -fvisibility=hidden -fno-semantic-interposition

# One object with its internal symbols made local, so that none can clash with the host's.
$(STATIC): $(LIB_OBJECTS)
	$(CC) -r -nostdlib -o $(BUILD)/obj/dagring.o $^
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
