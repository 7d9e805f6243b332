# The soak test. `make test` has a short run of it.

SOAK_CALLS ?= 100000000
SOAK_SEED ?= 1

$(BUILD)/obj/tests/soak/soak.o: TEST_CFLAGS = $(if $(SANITIZE)$(EMULATOR),-DSOAK_IDLE_CHILD)

$(BUILD)/tests/soak: $(BUILD)/obj/tests/soak/soak.o $(RUNTIME_STATIC)
	mkdir -p $(@D)
	$(CC) -pthread $(CFLAGS) $(LDFLAGS) $^ -o $@

.PHONY: soak test-soak
test-programs: $(BUILD)/tests/soak
test test-all: test-soak
test-soak: SOAK_CALLS = 200000
soak test-soak: $(BUILD)/tests/soak
	$(EMULATOR) $< $(SOAK_CALLS) $(SOAK_SEED)

# The mix of call policies needs generated code, so it is among their tests.
.PHONY: soak-policies
soak: soak-policies
soak-policies: $(BUILD)/tests/policies
	for seed in $$(seq $(SOAK_SEED) $$(($(SOAK_SEED) + 99))); do \
		SOAK_SEED=$$seed $< threads mix >$(BUILD)/soak.log || { cat $(BUILD)/soak.log; exit 1; }; done

-include $(BUILD)/obj/tests/soak/soak.d
