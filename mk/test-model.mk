# The property test is several files.

$(BUILD)/tests/model/model_test: $(call objects,$(wildcard tests/model/*.c))
