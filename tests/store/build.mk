# Stored calls, on each store. The tests drive shop/, a program that does as its arguments say.

SHOP_OBJECTS := $(BUILD)/obj/tests/store/shop

$(SHOP_OBJECTS)/main.o: TEST_CFLAGS = -I$(BUILD)/gen/tests/store/shop
$(SHOP_OBJECTS)/main.o: $(BUILD)/gen/tests/store/shop/calls.async.c

$(BUILD)/tests/shop: $(SHOP_OBJECTS)/main.o $(SHOP_OBJECTS)/calls.async.o \
		$(STORES:%=$(BUILD)/obj/asyncrt-%.o) $(RUNTIME_STATIC)
	mkdir -p $(@D)
	$(CC) -pthread $(CFLAGS) $(LDFLAGS) $^ $(call store_libs,$(STORES)) -o $@

$(eval $(call test_program,store,,,,all $(BUILD)/tests/shop))
test-programs: $(BUILD)/tests/shop

-include $(wildcard $(SHOP_OBJECTS)/*.d)
