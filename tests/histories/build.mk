# Seeded histories on every backend: story/ plays them with service/, and checker/ judges their log.
#
#   make histories [SEEDS=100] [FIRST_SEED=1] [BACKEND="memory test sqlite postgres"] [JOBS=8]
#   make histories SEED=7 BACKEND=sqlite     that seed alone, with its steps and its log

HISTORIAN := $(BUILD)/tests/historian
HISTORY_SERVICES := $(BUILD)/tests/history-services
HISTORY_OBJ := $(BUILD)/obj/tests/histories
HISTORY_GEN := $(BUILD)/gen/tests/histories

history_objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(1:%=tests/histories/%.c)))

$(HISTORY_OBJ)/story/%.o: TEST_CFLAGS = $(call system_cflags,libpq) \
	-DSERVICES='"$(abspath $(HISTORY_SERVICES))"' -DASYNCCTL='"$(abspath $(ASYNCCTL))"'
$(HISTORY_OBJ)/service/%.o: TEST_CFLAGS = $(call system_cflags,libpq)

$(HISTORIAN): $(call history_objects,story/* checker/* log/*) \
		| $(ASYNCCTL) $(addprefix $(HISTORY_SERVICES)/,old new plain)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(call store_libs,postgres) -o $@

# The plain service is the old release without @durable.
.PRECIOUS: $(HISTORY_GEN)/plain/%.c $(HISTORY_GEN)/plain/%.async.c
$(HISTORY_GEN)/plain/%.c: tests/histories/service/%.c
	mkdir -p $(@D)
	sed 's/ @durable([^)]*)//; s/, scope = store//' $< >$@

$(HISTORY_GEN)/plain/%.async.c: $(HISTORY_GEN)/plain/%.c $(ASYNCGEN)
	$(ASYNCGEN) --depfile -o $(@D) $< -- -Itests -D_GNU_SOURCE

$(HISTORY_OBJ)/plain/%.async.o: LINTER =
$(HISTORY_SERVICES)/plain: $(addprefix $(HISTORY_OBJ)/plain/,common.async.o old.async.o)
$(HISTORY_SERVICES)/old: $(addprefix $(HISTORY_OBJ)/service/,common.async.o old.async.o)
$(HISTORY_SERVICES)/new: $(addprefix $(HISTORY_OBJ)/service/,common.async.o new.async.o)
$(HISTORY_GEN)/plain/old.async.c: $(HISTORY_GEN)/plain/common.async.c
$(addprefix $(HISTORY_GEN)/service/,old.async.c new.async.c): $(HISTORY_GEN)/service/common.async.c

$(addprefix $(HISTORY_SERVICES)/,old new plain): \
		$(call history_objects,service/main service/bodies service/transaction log/*) \
		$(HISTORY_OBJ)/service/test_mode.async.o $(STORES:%=$(BUILD)/obj/asyncrt-%.o) $(RUNTIME_STATIC)
	mkdir -p $(@D)
	$(CC) -pthread $(CFLAGS) $(LDFLAGS) $(filter %.o,$^) $(RUNTIME_STATIC) \
		$(call store_libs,$(STORES)) -o $@

.PHONY: histories
histories: SEEDS = 100
histories: BACKEND = memory test sqlite postgres
histories: JOBS = 8
histories: $(HISTORIAN)
	for backend in $(BACKEND); do \
		$$([ $$backend != postgres ] || echo sh tests/histories/with-postgres.sh) $< $$backend \
			$(if $(SEED),$(SEED) 1 1,$(or $(FIRST_SEED),1) $(SEEDS) $(JOBS)) || failed=1; \
	done; [ -z "$$failed" ]

test-programs: $(HISTORIAN)
$(eval $(call test_program,histories,,,,$(HISTORIAN)))

-include $(wildcard $(HISTORY_OBJ)/*/*.d)
