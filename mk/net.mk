# The examples that put dagring together with another library, and what the network's tests need.

NET_EXAMPLES := $(addprefix $(BUILD)/examples/,download in_libuv)

$(BUILD)/examples/download: OWN_LIBS := -lcurl
$(BUILD)/examples/in_libuv: OWN_LIBS := -luv

$(NET_EXAMPLES): $(BUILD)/examples/%: $(BUILD)/obj/docs/examples/%.o $(STATIC)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(OWN_LIBS) $(LIB_LIBS) $(ALLOCATOR)

examples test-programs: $(NET_EXAMPLES)

$(BUILD)/tests/net/gather_test: OWN_LIBS := -Wl,--wrap=clock_gettime
$(BUILD)/obj/tests/examples/network_test.o: OWN_FLAGS += -DLINK_COMMAND='"$(LINK)"'
