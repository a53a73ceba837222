# The source tarball, the Debian packages, and the checks that they work away from this checkout.

RELEASE := dagring-$(VERSION)
TARBALL := $(BUILD)/$(RELEASE).tar.gz
# Reproducible: every file has the time of the last commit, which an unpacked tarball remembers.
RELEASE_TIME = $(or $(SOURCE_DATE_EPOCH),$(if $(wildcard .git),$(shell git log -1 --format=%ct)), \
	$(shell stat -c %Y Makefile))

.PHONY: dist deb test-install test-fresh cross-arm64
dist:
	@mkdir -p $(BUILD)
	scripts/sources >$(BUILD)/dist.list
	tar -czf $(TARBALL) --transform 's|^|$(RELEASE)/|S' --mtime=@$(strip $(RELEASE_TIME)) \
		--owner=0 --group=0 --numeric-owner --mode=u+rw,go=u,go-w -T $(BUILD)/dist.list

# Built from the tarball, with Debian's flags in place of any that this make was given.
deb: dist
	rm -rf $(BUILD)/deb && mkdir $(BUILD)/deb
	tar -xzf $(TARBALL) -C $(BUILD)/deb
	cd $(BUILD)/deb/$(RELEASE) && cp -r packaging/debian . && \
		sed 's/@VERSION@/$(VERSION)/; s/@DATE@/$(shell date -uR -d @$(strip $(RELEASE_TIME)))/' \
			debian/changelog.in >debian/changelog && \
		env -u MAKEFLAGS -u MAKELEVEL -u BUILD dpkg-buildpackage --build=binary --no-sign
	@ls $(BUILD)/deb/*.deb

test-install: deb
	tests/install/run $(TARBALL) $(BUILD)/deb

test-fresh: dist
	tests/install/fresh $(TARBALL)

# The headers of liburing, xxHash and USDT serve every architecture, so this machine's are used. With
# no liburing for arm64 at hand, the shared library's calls to it are left unresolved.
cross-arm64:
	$(MAKE) BUILD=$(BUILD)/arm64 CC=aarch64-linux-gnu-gcc WERROR=1 LIB_LIBS= \
		CPPFLAGS='-idirafter /usr/include/$(shell $(CC) -print-multiarch)' library
	readelf -h $(BUILD)/arm64/libdagring.a $(BUILD)/arm64/libdagring.so | grep AArch64
