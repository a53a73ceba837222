# dagring-trace, with its BPF programs embedded. Nothing else needs these tools.

CLANG ?= clang
BPFTOOL ?= $(firstword $(shell command -v bpftool) $(wildcard /usr/sbin/bpftool) bpftool)
TRACE_MISSING := $(strip \
	$(foreach tool,$(CLANG) $(BPFTOOL),$(if $(shell command -v $(tool)),,$(tool))) \
	$(foreach lib,libbpf jansson,$(shell $(PKG_CONFIG) --exists $(lib) 2>/dev/null || echo $(lib))))

TRACE := $(BUILD)/dagring-trace
TRACE_OBJECTS := $(call objects,$(wildcard src/trace/*.c))
TRACE_SKELETON := $(BUILD)/obj/bpf/trace.skel.h
# The skeleton is generated code, and a system header so that it is spared our warnings.
TRACE_FLAGS := -iquote src -iquote bpf -isystem $(dir $(TRACE_SKELETON))
BPF_FLAGS = -target bpf -mcpu=v3 -O2 -g -Wall $(if $(WERROR),-Werror) -iquote src \
	-D__TARGET_ARCH_$(if $(filter aarch64%,$(shell $(CC) -dumpmachine)),arm64,x86) \
	-idirafter /usr/include/$(shell $(CC) -print-multiarch)

# Linking drops the DWARF and keeps the BTF.
$(BUILD)/obj/bpf/trace.bpf.o: bpf/trace.bpf.c $(wildcard bpf/*.h) src/base/probe_record.h
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -c $< -o $(@:.o=.full.o)
	$(BPFTOOL) gen object $@ $(@:.o=.full.o)

$(TRACE_SKELETON): $(BUILD)/obj/bpf/trace.bpf.o
	$(BPFTOOL) gen skeleton $< > $@

$(TRACE_OBJECTS): OWN_FLAGS := $(TRACE_FLAGS)
$(TRACE_OBJECTS): $(TRACE_SKELETON)

$(TRACE): $(TRACE_OBJECTS)
	$(LINK) -o $@ $^ -lbpf -ljansson

.PHONY: trace
all: trace
ifeq ($(TRACE_MISSING),)
trace: $(TRACE)
else
trace:
	@echo "Note: dagring-trace is left out. To build it, install: $(TRACE_MISSING)"
endif
