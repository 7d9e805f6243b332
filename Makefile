# docs/building.md describes every goal and variable. Each top-level folder has its own build.mk;
# the rules that belong to no folder are in .make/.

comma := ,
BUILD ?= build$(if $(SANITIZE),/$(subst $(comma),-,$(SANITIZE)))
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
VERSION := $(shell sed -n 's/^.define ASYNC_VERSION "\(.*\)"/\1/p' runtime/include/asyncrt.h)

WARNINGS := -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wstrict-prototypes \
	-Wmissing-prototypes -Wformat=2 -Wundef -Wwrite-strings $(if $(WERROR),-Werror)
COMPILE = $(call announce,CC,$<)$(LINTER) $(CC) -std=c11 -D_GNU_SOURCE -pthread $(WARNINGS) \
	-Iruntime/include $(CPPFLAGS) $(CFLAGS) -MMD -MP

ifdef SANITIZE
override CFLAGS += -fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer
endif

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:

# $(call announce,VERB,FILE) in a recipe prints one line in place of its commands.
ifndef V
ifeq ($(findstring s,$(filter-out -%,$(firstword $(MAKEFLAGS)x))),)
announce = $(info $()  $1 $2)
endif
.SILENT:
endif

# $(call optional,WHAT,MODULES) is non-empty if pkg-config finds MODULES. Otherwise plain `make`
# says that it left WHAT out.
optional = $(or $(shell $(PKG_CONFIG) --exists $2 && echo found),$(eval \
	LEFT_OUT += 'Left out $1: pkg-config does not find $2.'))

ifneq ($(filter deps,$(MAKECMDGOALS)),)
include .make/deps.mk
else

.PHONY: all clean
all:
	$(if $(LEFT_OUT),@printf '%s\n' $(LEFT_OUT))

clean:
	rm -rf $(BUILD)

-include runtime/build.mk runtime/store/build.mk asyncgen/build.mk samples/build.mk tests/build.mk
include .make/install.mk .make/lint.mk .make/assurance.mk

endif
