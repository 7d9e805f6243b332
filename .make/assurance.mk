# The runtime's tests on other platforms, and coverage.

musl_CC := musl-gcc
aarch64_CC := aarch64-linux-gnu-gcc
# qemu 7.2 aborts when the child of a process with busy threads starts one.
aarch64_TOOLS := EXCEPT=a_child_forked_under_load_has_empty_working_executors \
	AR=aarch64-linux-gnu-ar OBJCOPY=aarch64-linux-gnu-objcopy \
	EMULATOR='qemu-aarch64 -L /usr/aarch64-linux-gnu'

.PHONY: test-musl test-aarch64 coverage
test-musl test-aarch64: test-%: $(BUILD)/%/check/lib/libcheck.a
	$(MAKE) BUILD=$(BUILD)/$* CC=$($*_CC) $($*_TOOLS) CHECK_CFLAGS='-isystem $(BUILD)/$*/check/include' \
		CHECK_LIBS='$< -lm' test-runtime test-soak

$(BUILD)/%/check/lib/libcheck.a:
	sh .make/build-check.sh $(BUILD)/$*/check $($*_CC)

coverage:
	$(MAKE) BUILD=$(BUILD)/coverage CC=gcc CFLAGS='-Og -g --coverage -fprofile-update=atomic' test
	for folder in asyncgen runtime; do \
		echo $$folder/ && gcovr --filter $$folder/ --fail-under-line 90 --print-summary \
			--output $(BUILD)/coverage/$$folder.txt $(BUILD)/coverage/obj/$$folder || exit; \
	done
