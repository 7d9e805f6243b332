# Stored calls, on each store. The tests drive shop/, a program that does as its arguments say.

SHOP_OBJECTS := $(BUILD)/obj/tests/store/shop

$(BUILD)/gen/shop/calls.async.c: tests/store/shop/calls.c tests/store/shop/calls.h $(ASYNCGEN)
	$(call announce,ASYNCGEN,$<)
	$(ASYNCGEN) -o $(@D) $< -- -Itests -D_GNU_SOURCE

$(SHOP_OBJECTS)/calls.async.o: TIDY_SOURCE = tests/store/shop/calls.c
$(SHOP_OBJECTS)/calls.async.o: $(BUILD)/gen/shop/calls.async.c
	mkdir -p $(@D)
	$(COMPILE) -Itests -I$(<D) -c $< -o $@

$(SHOP_OBJECTS)/main.o: TEST_CFLAGS = -I$(BUILD)/gen/shop
$(SHOP_OBJECTS)/main.o: $(BUILD)/gen/shop/calls.async.c

$(BUILD)/tests/shop: $(SHOP_OBJECTS)/main.o $(SHOP_OBJECTS)/calls.async.o \
		$(STORES:%=$(BUILD)/obj/asyncrt-%.o) $(RUNTIME_STATIC)
	mkdir -p $(@D)
	$(CC) -pthread $(CFLAGS) $(LDFLAGS) $^ $(call store_libs,$(STORES)) -o $@

$(eval $(call test_program,store,,,,all $(BUILD)/tests/shop))
test-programs: $(BUILD)/tests/shop

-include $(wildcard $(SHOP_OBJECTS)/*.d)
