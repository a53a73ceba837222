# The examples, and the programs in the docs.

PROXY_SERVER := $(addprefix docs/examples/proxy/,server.c http.c setup.c)
AGENT_CORE := $(addprefix docs/examples/agent/,plan.c resources.c files.c)
EXAMPLES := $(addprefix $(BUILD)/examples/,snapshot proxy backend reconciler agent)
BAD_DISK := $(BUILD)/tests/examples/snapshot-on-bad-disk

$(BUILD)/examples/snapshot $(BAD_DISK): $(call objects,$(wildcard docs/examples/snapshot/*.c))
$(BUILD)/examples/proxy: $(call objects,$(PROXY_SERVER) $(addprefix docs/examples/proxy/,proxy.c fetch.c monitor.c))
$(BUILD)/examples/backend: $(call objects,$(PROXY_SERVER) docs/examples/proxy/backend.c)
$(BUILD)/examples/proxy $(BUILD)/examples/backend: OWN_LIBS := -lhttp_parser
$(BUILD)/examples/reconciler: $(call objects,$(AGENT_CORE) docs/examples/agent/reconciler.c)
$(BUILD)/examples/agent: $(call objects,$(AGENT_CORE) $(addprefix docs/examples/agent/,agent.c job.c))
$(BAD_DISK): $(call objects,tests/examples/bad_disk.c)
$(BAD_DISK): OWN_LIBS := -Wl,--wrap=ftruncate

$(EXAMPLES) $(BAD_DISK): $(STATIC)
	@mkdir -p $(@D)
	$(LINK) -o $@ $(filter %.o,$^) $(STATIC) $(OWN_LIBS) $(LIB_LIBS) $(ALLOCATOR)

.PHONY: examples
examples: $(EXAMPLES)
test-programs: $(EXAMPLES) $(BAD_DISK)

$(addprefix $(BUILD)/tests/examples/,proxy_test proxy_service_test): \
	$(call objects,tests/examples/proxy_rig.c)

# The programs in the docs are built as the library was, since they link its objects.
$(BUILD)/obj/tests/examples/docs_test.o: OWN_FLAGS += -DCOMPILER='"$(firstword $(CC))"' \
	-DLINK_COMMAND='"$(LINK)"'
