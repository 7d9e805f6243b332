# `make deps GOALS`. The other makefiles look for libraries as they are read, which is too early
# for one that deps is about to install. So this make only installs, and a second one reads them
# and builds GOALS. That also keeps the order under -j.

GOALS := $(filter-out deps,$(MAKECMDGOALS))

.PHONY: deps goals-after-deps $(GOALS)
deps:
	CC='$(CC)' PKG_CONFIG='$(PKG_CONFIG)' LLVM_PREFIX='$(LLVM_PREFIX)' \
		LLVM_CONFIG='$(LLVM_CONFIG)' sh .make/deps.sh $(or $(GOALS),all)

goals-after-deps: deps
	$(MAKE) $(GOALS)

$(GOALS): goals-after-deps
	@:
