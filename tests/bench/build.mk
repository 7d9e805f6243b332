# Benchmarks. They install nothing; docs/performance.md has the method and the figures.

.PHONY: bench-generator
bench-generator: $(ASYNCGEN)
	bash tests/bench/generator.sh $(ASYNCGEN) $(BUILD)/bench/generator
