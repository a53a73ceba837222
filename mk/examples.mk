# The snapshot and proxy examples, and the programs in the docs.

PROXY_SERVER := $(addprefix docs/examples/proxy/,server.c http.c setup.c)
EXAMPLES := $(addprefix $(BUILD)/examples/,snapshot proxy backend)

$(BUILD)/examples/snapshot: $(call objects,$(wildcard docs/examples/snapshot/*.c))
$(BUILD)/examples/proxy: $(call objects,$(PROXY_SERVER) $(addprefix docs/examples/proxy/,proxy.c fetch.c))
$(BUILD)/examples/backend: $(call objects,$(PROXY_SERVER) docs/examples/proxy/backend.c)
$(BUILD)/examples/proxy $(BUILD)/examples/backend: OWN_LIBS := -lhttp_parser

$(EXAMPLES): $(STATIC)
	@mkdir -p $(@D)
	$(LINK) -o $@ $(filter %.o,$^) $(STATIC) $(OWN_LIBS) $(LIB_LIBS) $(ALLOCATOR)

.PHONY: examples
examples test-programs: $(EXAMPLES)

# The programs in the docs are built as the library was, since they link its objects.
$(BUILD)/obj/tests/examples/docs_test.o: OWN_FLAGS += -DCOMPILER='"$(firstword $(CC))"' \
	-DLINK_COMMAND='"$(LINK)"'
