# Installing, uninstalling and the source tarball.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
INCLUDEDIR ?= $(PREFIX)/include
LIBDIR ?= $(PREFIX)/lib
INSTALL ?= install

# Outside the system's own folders, programs would not find libasyncrt.so without a run path.
RPATH ?= $(if $(filter /lib% /usr/lib%,$(LIBDIR)),,-Wl$(comma)-rpath$(comma)$${libdir})

PUBLIC_HEADERS := $(wildcard runtime/include/*.h)
INSTALLED_PC = $(DESTDIR)$(LIBDIR)/pkgconfig/asyncrt.pc

.PHONY: install uninstall dist
install: all
	$(call announce,INSTALL,$(DESTDIR)$(PREFIX))
	$(INSTALL) -d '$(DESTDIR)$(BINDIR)' '$(DESTDIR)$(INCLUDEDIR)' '$(DESTDIR)$(LIBDIR)/pkgconfig'
	$(INSTALL) -m 755 $(ASYNCGEN) '$(DESTDIR)$(BINDIR)'
	$(INSTALL) -m 644 $(PUBLIC_HEADERS) '$(DESTDIR)$(INCLUDEDIR)'
	$(INSTALL) -m 644 $(RUNTIME_STATIC) $(BUILD)/lib/$(RUNTIME_SONAME) '$(DESTDIR)$(LIBDIR)'
	ln -sf $(RUNTIME_SONAME) '$(DESTDIR)$(LIBDIR)/$(notdir $(RUNTIME_SHARED))'
	sed -e 's|@PREFIX@|$(PREFIX)|' -e 's|@VERSION@|$(VERSION)|' -e 's|@RPATH@|$(RPATH)|' \
		-e 's|@INCLUDEDIR@|$(INCLUDEDIR:$(PREFIX)/%=$${prefix}/%)|' \
		-e 's|@LIBDIR@|$(LIBDIR:$(PREFIX)/%=$${prefix}/%)|' runtime/asyncrt.pc.in >'$(INSTALLED_PC)'
	chmod 644 '$(INSTALLED_PC)'

uninstall:
	$(call announce,UNINSTALL,$(DESTDIR)$(PREFIX))
	rm -f '$(DESTDIR)$(BINDIR)/asyncgen' '$(INSTALLED_PC)' \
		$(foreach file,$(notdir $(PUBLIC_HEADERS)),'$(DESTDIR)$(INCLUDEDIR)/$(file)') \
		$(foreach file,$(notdir $(RUNTIME_STATIC) $(RUNTIME_SHARED)) $(RUNTIME_SONAME), \
			'$(DESTDIR)$(LIBDIR)/$(file)')

DIST_NAME := asyncgen-$(VERSION)
DIST_FILES := Makefile README.md CHANGELOG.md asyncgen docs runtime samples templates tests \
	.ci .clang-format .clang-tidy .gitignore .make

dist:
	$(call announce,TAR,$(BUILD)/$(DIST_NAME).tar.gz)
	mkdir -p $(BUILD)
	tar --create --gzip --file $(BUILD)/$(DIST_NAME).tar.gz --sort=name --owner=0 --group=0 \
		--numeric-owner --exclude-backups --transform 's|^|$(DIST_NAME)/|S' $(DIST_FILES)
