# The tests. Each folder of tests/ has a build.mk that makes one Check program of its *.c files:
#
#   $(eval $(call test_program,AREA,OBJECTS,COMPILE_FLAGS,LINK_FLAGS,NEEDS))
#
# OBJECTS are linked in; NEEDS are built before the program runs. Pass flags that hold a comma
# through a variable. The program is $(BUILD)/tests/AREA, and `make test-AREA` runs it.

CHECK_CFLAGS = $(shell $(PKG_CONFIG) --cflags check)
CHECK_LIBS = $(shell $(PKG_CONFIG) --libs check)
SUPPORT_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard tests/support/*.c))

define test_program
$1_TEST_OBJECTS := $$(patsubst %.c,$$(BUILD)/obj/%.o,$$(wildcard tests/$1/*.c))
TEST_PROGRAMS += $$(BUILD)/tests/$1

$$($1_TEST_OBJECTS): TEST_CFLAGS = $3

$$(BUILD)/tests/$1: $$($1_TEST_OBJECTS) $$(SUPPORT_OBJECTS) $2
	@mkdir -p $$(@D)
	$$(CC) -pthread $$(CFLAGS) $$(LDFLAGS) $$^ $4 $$(CHECK_LIBS) -o $$@

.PHONY: test-$1
test-$1: $$(BUILD)/tests/$1 $5
	$$(EMULATOR) $$< $$(TEST_OPTIONS) $$(ONLY)

-include $$($1_TEST_OBJECTS:.o=.d)
endef

$(BUILD)/obj/tests/%.o: tests/%.c
	@mkdir -p $(@D)
	$(COMPILE) -Itests $(CHECK_CFLAGS) $(TEST_CFLAGS) -c $< -o $@

# An annotated source is linked as NAME.async.o. Its generated files are in $(BUILD)/gen/tests.
.PRECIOUS: $(BUILD)/gen/tests/%.async.c
$(BUILD)/gen/tests/%.async.c: tests/%.c $(ASYNCGEN)
	$(call announce,ASYNCGEN,$<)
	$(ASYNCGEN) --depfile -o $(@D) $< -- -Itests -D_GNU_SOURCE

$(BUILD)/obj/tests/%.async.o: TIDY_SOURCE = tests/$*.c
$(BUILD)/obj/tests/%.async.o: $(BUILD)/gen/tests/%.async.c
	mkdir -p $(@D)
	$(COMPILE) -Itests -I$(<D) -c $< -o $@

-include $(wildcard $(BUILD)/gen/tests/*/*.d $(BUILD)/gen/tests/*/*/*.d)

$(BUILD)/obj/tests/support/environment.o: TEST_CFLAGS = \
	-DTEST_SOURCE_DIR='"$(CURDIR)"' -DTEST_BUILD_DIR='"$(abspath $(BUILD))"' -DTEST_CC='"$(CC)"' \
	-DTEST_SANITIZER_FLAGS='"$(filter -fsanitize% -fno-sanitize% --coverage,$(CFLAGS))"'

-include $(SUPPORT_OBJECTS:.o=.d)

TEST_PROGRAMS :=
include $(wildcard tests/*/build.mk)

.PHONY: test test-all test-heavy test-programs
test-programs: $(TEST_PROGRAMS)
test test-all test-heavy: $(addprefix test-,$(notdir $(TEST_PROGRAMS)))
test-all: TEST_OPTIONS = --all
test-heavy: TEST_OPTIONS = --heavy

# These take the longest, and mostly wait for other processes, so each runs several tests at once.
test-generator test-project test-store test-sweep: export SHARDS ?= 3
