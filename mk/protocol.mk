# Model checks of the lock-free protocols. They need spin.

.PHONY: check-protocols
check-protocols:
	@tests/protocol/check
