# Installing, uninstalling, the source tarball and Debian's packages.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
INCLUDEDIR ?= $(PREFIX)/include
LIBDIR ?= $(PREFIX)/lib
DATADIR ?= $(PREFIX)/share
DOCDIR ?= $(DATADIR)/doc/asyncgen
INSTALL ?= install
# asyncgen looks there, wherever it has been put.
PRIVATE_DIR = $(patsubst %/,%,$(dir $(BINDIR:%/=%)))/libexec/asyncgen

# Outside the system's own folders, programs would not find libasyncrt.so without a run path.
RPATH ?= $(if $(filter /lib% /usr/lib%,$(LIBDIR)),,-Wl$(comma)-rpath$(comma)$(LIBDIR))
# nodelete: a worker may still be running a plugin's code when the plugin is closed.
LINK_FLAGS = -pthread -Wl,-z,nodelete $(RPATH)
SONAME = $(RUNTIME_SONAME)
STORE_MODULE = $($(STORE)_MODULE)

# As they lie here, so that the links between them work.
MANUAL := README.md CHANGELOG.md $(wildcard docs/* samples/*/*) \
	$(filter-out %_abi.h,$(wildcard runtime/include/*.h))

# $(call each_installed,DO) calls DO with a way to install, a file, its folder, and any new name.
define each_installed
$(call $1,program,$(ASYNCGEN),$(BINDIR))
$(foreach name,$(COMPILER_NAMES) $(ARCHIVER_NAMES),$(call $1,link,asyncgen,$(BINDIR),asyncgen-$(name)) \
	$(call $1,link,asyncgen.1,$(DATADIR)/man/man1,asyncgen-$(name).1))
$(foreach name,$(COMPILER_NAMES), \
	$(call $1,link,../../../$(notdir $(BINDIR:%/=%))/asyncgen,$(PRIVATE_DIR)/bin,$(name)))
$(call $1,program,$(GENERATOR),$(PRIVATE_DIR))
$(call $1,link,$(shell realpath -ms --relative-to='$(PRIVATE_DIR)' '$(LIBDIR)'),$(PRIVATE_DIR),lib)
$(foreach file,$(wildcard runtime/include/*.h),$(foreach folder,$(INCLUDEDIR) $(PRIVATE_DIR)/include, \
	$(call $1,data,$(file),$(folder))))
$(call $1,data,$(RUNTIME_STATIC),$(LIBDIR))
$(call $1,data,$(BUILD)/lib/$(SONAME),$(LIBDIR))
$(call $1,link,$(SONAME),$(LIBDIR),$(notdir $(RUNTIME_SHARED)))
$(call $1,form,runtime/asyncrt.pc.in,$(LIBDIR)/pkgconfig,asyncrt.pc)
$(foreach file,$(wildcard asyncgen/integration/*.cmake),$(call $1,form,$(file),$(LIBDIR)/cmake/asyncgen))
$(foreach STORE,sqlite postgres,$(if $(filter $(STORE),$(STORES))$(filter uninstall_one,$1), \
	$(call $1,data,$(BUILD)/lib/libasyncrt-$(STORE).a,$(LIBDIR)) \
	$(call $1,data,$(BUILD)/lib/libasyncrt-$(STORE).so.0,$(LIBDIR)) \
	$(call $1,link,libasyncrt-$(STORE).so.0,$(LIBDIR),libasyncrt-$(STORE).so) \
	$(call $1,form,runtime/store/asyncrt-store.pc.in,$(LIBDIR)/pkgconfig,asyncrt-$(STORE).pc) \
	$(call $1,form,runtime/store/ctl/asyncctl.1,$(DATADIR)/man/man1) \
	$(call $1,program,$(BUILD)/bin/asyncctl,$(BINDIR))))
$(call $1,form,asyncgen/integration/asyncgen.mk,$(DATADIR)/asyncgen)
$(call $1,form,asyncgen/integration/asyncgen.1,$(DATADIR)/man/man1)
$(call $1,data,asyncgen/integration/asyncgen.bash,$(DATADIR)/bash-completion/completions,asyncgen)
$(foreach file,$(MANUAL),$(call $1,data,$(file),$(DOCDIR)/$(dir $(file))))
endef

FORM_FIELDS := PREFIX BINDIR INCLUDEDIR LIBDIR DATADIR DOCDIR VERSION SONAME LINK_FLAGS STORE STORE_MODULE

installed_path = '$(DESTDIR)$3/$(or $4,$(notdir $2))'
install_program = $(INSTALL) -m 755 $2 $(installed_path)
install_data = $(INSTALL) -m 644 $2 $(installed_path)
install_link = ln -sfn $2 $(installed_path)
install_form = sed $(foreach field,$(FORM_FIELDS),-e 's|@$(field)@|$($(field))|g') $2 \
	>$(installed_path) && chmod 644 $(installed_path)
install_one = $(INSTALL) -d '$(DESTDIR)$3' && $(install_$1) || exit;
uninstall_one = rm -f $(installed_path);

.PHONY: install uninstall dist deb
install: all
	$(call announce,INSTALL,$(DESTDIR)$(PREFIX))
	$(call each_installed,install_one)

uninstall:
	$(call announce,UNINSTALL,$(DESTDIR)$(PREFIX))
	$(call each_installed,uninstall_one)
	-rmdir $(foreach folder,$(LIBDIR)/cmake/asyncgen $(DATADIR)/asyncgen $(PRIVATE_DIR)/include \
		$(PRIVATE_DIR)/bin $(PRIVATE_DIR),'$(DESTDIR)$(folder)')
	-find '$(DESTDIR)$(DOCDIR)' -depth -type d -exec rmdir {} +

DIST_NAME := asyncgen-$(VERSION)
DIST_FILES := Makefile README.md CHANGELOG.md asyncgen docs runtime samples templates tests \
	.ci .clang-format .clang-tidy .gitignore .make

dist:
	$(call announce,TAR,$(BUILD)/$(DIST_NAME).tar.gz)
	mkdir -p $(BUILD)
	tar --create --gzip --file $(BUILD)/$(DIST_NAME).tar.gz --sort=name --owner=0 --group=0 \
		--numeric-owner --exclude-backups --transform 's|^|$(DIST_NAME)/|S' $(DIST_FILES)

MAINTAINER ?= asyncgen developers <asyncgen@example.org>
DEB_FOLDER := $(BUILD)/deb

# From the tarball, and without this make's variables, so that Debian's flags alone apply.
deb: dist
	$(call announce,DEB,$(DEB_FOLDER))
	rm -rf $(DEB_FOLDER) && mkdir $(DEB_FOLDER)
	tar --extract --file $(BUILD)/$(DIST_NAME).tar.gz --directory $(DEB_FOLDER)
	cd $(DEB_FOLDER)/$(DIST_NAME) && cp -R .make/debian . && \
		sed -i -e 's|@VERSION@|$(VERSION)|' -e 's|@MAINTAINER@|$(MAINTAINER)|' \
			-e "s|@DATE@|$$(date -Ru $${SOURCE_DATE_EPOCH:+-d @$$SOURCE_DATE_EPOCH})|" \
			debian/control debian/changelog && \
		env -u MAKEFLAGS -u BUILD dpkg-buildpackage --build=binary --no-sign
	rm -rf $(DEB_FOLDER)/$(DIST_NAME)
