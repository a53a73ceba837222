# The reconciler example, and the node agent that is built on it.

AGENT_EXAMPLES := $(BUILD)/examples/reconciler $(BUILD)/examples/agent
agent_objects = $(call objects,$(1:%=docs/examples/agent/%.c))

$(BUILD)/examples/reconciler: $(call agent_objects,reconciler)
$(BUILD)/examples/agent: $(call agent_objects,agent job)
$(AGENT_EXAMPLES): $(call agent_objects,plan resources files) $(STATIC)
	@mkdir -p $(@D)
	$(LINK) -o $@ $(filter %.o,$^) $(STATIC) $(LIB_LIBS) $(ALLOCATOR)

.PHONY: examples
examples test-programs: $(AGENT_EXAMPLES)
