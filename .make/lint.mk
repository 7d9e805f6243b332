# Formatting, static analysis and warnings as errors.

# Golden files and fixtures are data: their layout, and their mistakes, are on purpose.
FORMATTED = $(shell find asyncgen runtime samples tests \( -name golden -o -name fixtures \) \
	-prune -o \( -name '*.[ch]' -o -name '*.cpp' \) -print)
SCRIPTS := .ci/run $(wildcard .make/*.sh asyncgen/*.sh tests/*/*.sh asyncgen/integration/*.bash)
LINT_GOALS := lint-format lint-scripts lint-gcc lint-clang

.PHONY: format lint $(LINT_GOALS)
lint: $(LINT_GOALS)

format:
	clang-format -i $(FORMATTED)

lint-format:
	clang-format --dry-run --Werror $(FORMATTED)

lint-scripts:
	shellcheck $(SCRIPTS)

lint-gcc:
	$(MAKE) BUILD=$(BUILD)/lint-gcc CC=gcc WERROR=1 all samples test-programs bench-c-programs

lint-clang:
	$(MAKE) BUILD=$(BUILD)/lint-clang CC=clang WERROR=1 TIDY=1 all samples test-programs bench-c-programs

# clang-tidy runs as part of compiling, so it sees each file's real flags, runs in parallel under
# -j, and looks again only at what has changed. Generated files are left out.
ifdef TIDY
TIDY_SOURCE = $(filter-out $(BUILD)/%,$<)
LINTER = $(if $(TIDY_SOURCE),sh .make/tidy.sh $(TIDY_SOURCE))
endif
