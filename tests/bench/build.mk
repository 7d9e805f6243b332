# Benchmarks. They install nothing; docs/performance.md has the method and the figures.

BENCH := $(BUILD)/bench
BENCH_OBJECTS := $(BUILD)/obj/tests/bench
BENCH_RUNTIME = $(RUNTIME_SHARED) -Wl,-rpath,$(abspath $(BUILD)/lib)
BENCH_JARS := $(patsubst %,/usr/share/java/%.jar,spring3-aop spring3-beans spring3-context \
	spring3-core spring3-expression aopalliance commons-logging)
BENCH_CLASSPATH = $(subst $() ,:,$(BENCH_JARS))

BENCH_STORES := $(if $(word 2,$(STORES)),$(BENCH)/stores)

has_module = $(shell $(PKG_CONFIG) --exists $1 && echo yes)
has_header = $(shell $1 -E -x c -include $2 /dev/null >/dev/null 2>&1 && echo yes)
has_java = $(if $(filter-out $(wildcard $(BENCH_JARS)),$(BENCH_JARS)),,$(shell command -v javac))

# $(call bench_peer,PROGRAMS,IS_POSSIBLE,PACKAGES)
bench_peer = $(if $2,$(addprefix $(BENCH)/,$1),$(info Left out $1, which needs $3.))

.PHONY: bench bench-programs bench-c-programs bench-features bench-generator bench-stores
bench: bench-programs
	bash tests/bench/run.sh $(BENCH)
	bash tests/bench/features.sh $(BENCH)
	$(BENCH)/footprint
	bash tests/bench/generator.sh $(ASYNCGEN) $(BENCH)/generator
	$(if $(BENCH_STORES),bash tests/bench/stores.sh $(BENCH_STORES))

bench-features: bench-programs
	bash tests/bench/features.sh $(BENCH)

bench-stores: $(BENCH)/stores
	bash tests/bench/stores.sh $<

bench-c-programs: $(addprefix $(BENCH)/,asyncgen by_hand glib features footprint) $(BENCH_STORES) \
	$(if $(filter bench%,$(MAKECMDGOALS)),$(call bench_peer,libuv,$(call has_module,libuv),libuv1-dev))

bench-programs: bench-c-programs $(if $(filter bench bench-programs bench-features,$(MAKECMDGOALS)), \
	$(call bench_peer,tbb,$(and $(call has_module,tbb),$(shell command -v $(CXX))),g++ and libtbb-dev) \
	$(call bench_peer,asio,$(call has_header,$(CXX),boost/version.hpp),g++ and libboost-dev) \
	$(call bench_peer,openmp,$(call has_header,clang,omp.h),clang and libomp-dev) \
	$(call bench_peer,libgomp,$(call has_header,gcc,omp.h),gcc) \
	$(call bench_peer,spring jdk,$(has_java),default-jdk-headless and libspring-context-java))

bench-generator: $(ASYNCGEN)
	bash tests/bench/generator.sh $(ASYNCGEN) $(BENCH)/generator

$(BENCH_OBJECTS)/stores.o: TEST_CFLAGS = $(call system_cflags,libpq sqlite3) -I$(BUILD)/gen/tests/bench
$(BENCH_OBJECTS)/stores.o: $(BUILD)/gen/tests/bench/stored_calls.async.c
$(BENCH_OBJECTS)/features.o $(BENCH_OBJECTS)/footprint.o: TEST_CFLAGS = -I$(BUILD)/gen/tests/bench
$(BENCH_OBJECTS)/features.o: $(BUILD)/gen/tests/bench/features_calls.async.c
$(BENCH_OBJECTS)/footprint.o: $(BUILD)/gen/tests/bench/footprint_calls.async.c
# gcc vectorises a loop of unknown length only at -O3, so the peers with loops all get that.
$(BENCH_OBJECTS)/peers/asyncgen.async.o: CFLAGS += -O3
$(BENCH_OBJECTS)/peers/glib.o: TEST_CFLAGS = $(PLUMBING_CFLAGS)

$(BENCH)/asyncgen: $(BENCH_OBJECTS)/peers/asyncgen.async.o $(RUNTIME_SHARED)
$(BENCH)/by_hand $(BENCH)/glib $(BENCH)/libuv: $(BENCH)/%: $(BENCH_OBJECTS)/peers/%.o
$(addprefix $(BENCH)/,asyncgen by_hand glib libuv tbb openmp libgomp): \
	$(BENCH_OBJECTS)/workloads.o $(BENCH_OBJECTS)/loops.o
$(BENCH)/features: $(BENCH_OBJECTS)/features.o $(BENCH_OBJECTS)/features_calls.async.o $(RUNTIME_SHARED)
$(BENCH)/footprint: $(BENCH_OBJECTS)/footprint.o $(BENCH_OBJECTS)/footprint_calls.async.o $(RUNTIME_SHARED)

$(BENCH)/stores: $(BENCH_OBJECTS)/stores.o $(BENCH_OBJECTS)/stored_calls.async.o \
	$(STORES:%=$(BUILD)/obj/asyncrt-%.o) $(RUNTIME_STATIC)

$(BENCH)/stores: BENCH_LIBS = $(RUNTIME_STATIC) $(call store_libs,$(STORES))
$(BENCH)/asyncgen $(BENCH)/features $(BENCH)/footprint: BENCH_LIBS = $(BENCH_RUNTIME)
$(BENCH)/glib: BENCH_LIBS = $(shell $(PKG_CONFIG) --libs glib-2.0)
$(BENCH)/libuv: BENCH_LIBS = $(shell $(PKG_CONFIG) --libs libuv)

$(addprefix $(BENCH)/,asyncgen by_hand glib libuv features footprint stores):
	mkdir -p $(@D)
	$(CC) -pthread $(CFLAGS) $(LDFLAGS) $(filter %.o,$^) $(BENCH_LIBS) -o $@

$(BENCH)/tbb: tests/bench/peers/tbb.cpp
	mkdir -p $(@D)
	$(CXX) -pthread $(CFLAGS) -O3 -Itests $^ $(shell $(PKG_CONFIG) --cflags --libs tbb) -o $@

$(BENCH)/asio: tests/bench/peers/asio.cpp
	mkdir -p $(@D)
	$(CXX) -pthread $(CFLAGS) -Itests $< -o $@

$(BENCH)/openmp $(BENCH)/libgomp: tests/bench/peers/openmp.c
	mkdir -p $(@D)
	$(if $(filter %/openmp,$@),clang,gcc) -fopenmp -pthread $(CFLAGS) -O3 -Itests $^ -o $@

$(BENCH)/JavaPeer.class: tests/bench/peers/JavaPeer.java
	javac -cp $(BENCH_CLASSPATH) -d $(@D) $<

$(BENCH)/spring $(BENCH)/jdk: $(BENCH)/JavaPeer.class
	printf '#!/bin/sh\nexec java -Xms512m -XX:+UseParallelGC -cp %s JavaPeer $(@F) "$$@"\n' \
		'$(BENCH_CLASSPATH):$(abspath $(@D))' >$@
	chmod +x $@

-include $(wildcard $(BENCH_OBJECTS)/*.d $(BENCH_OBJECTS)/peers/*.d)
