# The compressor example. The benchmark's pipeline row measures the same code.

COMPRESS := $(BUILD)/examples/compress

$(COMPRESS): $(call objects,$(wildcard docs/examples/compress/*.c)) $(STATIC)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ -lzstd $(LIB_LIBS) $(ALLOCATOR)

examples test-programs: $(COMPRESS)
