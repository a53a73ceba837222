# install and uninstall, with the GNU directory variables and DESTDIR. See docs/install.md.

PREFIX ?= /usr/local
prefix = $(PREFIX)
exec_prefix = $(prefix)
bindir = $(exec_prefix)/bin
libdir = $(exec_prefix)/lib
includedir = $(prefix)/include
datarootdir = $(prefix)/share
datadir = $(datarootdir)
mandir = $(datarootdir)/man
docdir = $(datarootdir)/doc/dagring
pkgconfigdir = $(libdir)/pkgconfig
completiondir = $(datadir)/bash-completion/completions
# Not to be set: the CMake files find the libraries from there.
override cmakedir = $(libdir)/cmake/dagring

INSTALL ?= install
INSTALL_PROGRAM ?= $(INSTALL)
INSTALL_DATA ?= $(INSTALL) -m 644
LDCONFIG ?= /sbin/ldconfig

HEADERS := $(wildcard include/dagring/*.h)
CXX_HEADERS := $(wildcard include/dagring/*.hpp)
MANUAL := $(BUILD)/man/libdagring.7
DOCS := $(wildcard README.md CHANGELOG.md docs/*.md docs/*.svg)
EXAMPLE_FILES := $(patsubst docs/%,%,$(wildcard docs/examples/*.* docs/examples/*/*))
CMAKE_FILES := dagring-config.cmake dagring-config-version.cmake

$(MANUAL): scripts/manual.awk include/dagring.h $(HEADERS)
	rm -rf $(@D) && mkdir -p $(@D)
	awk -v out=$(@D) -v version=$(VERSION) -f $^

.PHONY: manual install install-library install-tools install-strip uninstall
manual library: $(MANUAL)

# $(call put,FILES,FOLDER)
put = $(INSTALL) -d "$(DESTDIR)$(2)" && $(INSTALL_DATA) $(1) "$(DESTDIR)$(2)"
# $(call fill_in,NAME,FOLDER) installs packaging/NAME.in, with the directories of this install.
fill_in = $(INSTALL) -d "$(DESTDIR)$(2)" && sed \
	-e 's|@VERSION@|$(VERSION)|; s|@SONAME@|$(SONAME)|; s|@prefix@|$(prefix)|' \
	-e 's|@libdir@|$(libdir)|; s|@includedir@|$(includedir)|; s|=$(prefix)/|=$${prefix}/|' \
	-e '/^prefix=/s| |\\ |g' \
	-e "s|@lib_to_include@|$$(realpath -m --relative-to="$(DESTDIR)$(libdir)" "$(DESTDIR)$(includedir)")|" \
	packaging/$(1).in >"$(DESTDIR)$(2)/$(1)" && chmod 644 "$(DESTDIR)$(2)/$(1)"
# The pages go into one folder, so their links lose "docs/". A link out of it becomes plain text.
put_pages = $(INSTALL) -d "$(DESTDIR)$(docdir)" && for page in $(DOCS); do \
	sed -E 's,\]\(docs/,](,g; s,\[([^]]*)\]\((\.\./|include/|CONTRIBUTING)[^)]*\),\1,g' $$page \
	>"$(DESTDIR)$(docdir)/$${page\#\#*/}" && chmod 644 "$(DESTDIR)$(docdir)/$${page\#\#*/}" || exit; done
# Only a real install by root concerns the loader's cache.
refresh_loader = $(if $(DESTDIR),,[ "$$(id -u)" != 0 ] || $(LDCONFIG))

install: install-library install-tools

install-library: library
	$(call put,include/dagring.h include/dagring.hpp,$(includedir))
	$(call put,$(HEADERS) $(CXX_HEADERS),$(includedir)/dagring)
	$(call put,$(STATIC),$(libdir))
	$(INSTALL_PROGRAM) $(SHARED) "$(DESTDIR)$(libdir)"
	ln -sf $(notdir $(SHARED)) "$(DESTDIR)$(libdir)/$(SONAME)"
	ln -sf $(SONAME) "$(DESTDIR)$(libdir)/libdagring.so"
	$(call fill_in,dagring.pc,$(pkgconfigdir))
	$(foreach file,$(CMAKE_FILES),$(call fill_in,$(file),$(cmakedir)) &&) :
	$(call put,$(BUILD)/man/*.3,$(mandir)/man3)
	$(call put,$(MANUAL),$(mandir)/man7)
	$(put_pages)
	for file in $(EXAMPLE_FILES); do \
		$(INSTALL_DATA) -D docs/$$file "$(DESTDIR)$(docdir)/$$file" || exit; done
	$(refresh_loader)

# $(call put_tool,NAME,MANUAL SECTION)
define put_tool
	$(INSTALL) -d "$(DESTDIR)$(bindir)" "$(DESTDIR)$(completiondir)"
	$(INSTALL_PROGRAM) $(BUILD)/$(1) "$(DESTDIR)$(bindir)"
	$(INSTALL_DATA) docs/completion/$(1).bash "$(DESTDIR)$(completiondir)/$(1)"
	$(call put,docs/man/$(1).$(2),$(mandir)/man$(2))
endef

# A tool whose libraries are missing is left out, as `make` says.
install-tools: all
	$(if $(COMMAND_MISSING),,$(call put_tool,dagring,1))
	$(if $(TRACE_MISSING),,$(call put_tool,dagring-trace,8))

install-strip:
	$(MAKE) INSTALL_PROGRAM='$(INSTALL_PROGRAM) -s' install

# $(call remove,NAMES,FOLDER)
remove = rm -f $(foreach name,$(1),"$(DESTDIR)$(2)/"$(name))

uninstall:
	$(call remove,dagring.h dagring.hpp $(patsubst include/%,%,$(HEADERS) $(CXX_HEADERS)),$(includedir))
	$(call remove,libdagring.a libdagring.so $(SONAME) $(notdir $(SHARED)),$(libdir))
	$(call remove,dagring.pc,$(pkgconfigdir))
	$(call remove,$(CMAKE_FILES),$(cmakedir))
	$(call remove,dagring dagring-trace,$(bindir))
	$(call remove,dagring dagring-trace,$(completiondir))
	$(call remove,man1/dagring.1 man3/dgr_*.3 man7/libdagring.7 man8/dagring-trace.8,$(mandir))
	$(call remove,$(notdir $(DOCS)) $(EXAMPLE_FILES),$(docdir))
	for folder in "$(DESTDIR)$(includedir)/dagring" "$(DESTDIR)$(cmakedir)" \
		"$(DESTDIR)$(docdir)"/examples/*/ "$(DESTDIR)$(docdir)/examples" "$(DESTDIR)$(docdir)"; do \
		[ ! -d "$$folder" ] || rmdir --ignore-fail-on-non-empty "$$folder"; done
	$(refresh_loader)
