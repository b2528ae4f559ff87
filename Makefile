# make, make install, make installcheck. Also from another directory, with make -f.
# PG_CONFIG picks the server; COPT adds compiler and linker flags, as in PostgreSQL itself.

PG_CONFIG ?= pg_config

root := $(patsubst %/,%,$(dir $(firstword $(MAKEFILE_LIST))))
matching = $(sort $(patsubst $(root)/%,%,$(wildcard $(addprefix $(root)/,$(1)))))

EXTENSION = serialgrain
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(root)/$(EXTENSION).control)

MODULE_big = $(EXTENSION)
OBJS := $(patsubst %.cpp,%.o,$(call matching,src/*/*.cpp src/*/*/*.cpp))

DATA := $(call matching,sql/$(EXTENSION)--*--*.sql)
DATA_built = sql/$(EXTENSION)--$(EXTVERSION).sql

REGRESS := $(filter-out $(EXTENSION)--%,$(basename $(notdir $(call matching,sql/*.sql))))
REGRESS_OPTS = --encoding=UTF8
ISOLATION := $(basename $(notdir $(call matching,test/isolation/specs/*.spec)))
ISOLATION_OPTS = --inputdir=$(root)/test/isolation

# NDEBUG: a failed assertion in Boost would disconnect every client.
PG_CPPFLAGS = -I$(root)/src -isystem $(includedir_server) -DNDEBUG
PG_CXXFLAGS = -std=c++17 -O2 -fno-exceptions -fno-rtti -Wall -Wextra -Wno-unused-parameter \
	-fno-semantic-interposition -fno-plt $(COPT)
SHLIB_LINK = -Wl,--version-script=$(root)/src/exports.map -Wl,-Bsymbolic -lstdc++

EXTRA_CLEAN = $(OBJS:.o=.d)

# PGXS does not pass C++ flags to its bitcode step.
override with_llvm = no

PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

# From another directory, never pick up the products of a build in the source tree.
VPATH =
vpath %.control $(root)

# exports.map alone decides what is visible, on every major version alike.
$(OBJS): %.o: $(root)/%.cpp $(root)/Makefile
	@$(MKDIR_P) $(@D)
	$(CXX) $(CXXFLAGS) -fvisibility=default $(CPPFLAGS) -MMD -MP -c -o $@ $<

-include $(OBJS:.o=.d)

# The directories are prerequisites so that removing a file from one is noticed.
$(shlib): $(root)/src/exports.map $(addprefix $(root)/,$(sort $(dir $(OBJS))))

install_parts := $(addprefix $(root)/,$(call matching,sql/install/*.sql))
$(DATA_built): $(install_parts) $(root)/sql/install
	@$(MKDIR_P) $(@D)
	cat $(install_parts) > $@

# The source archive, for PGXN among others. It holds what is committed.
distribution = $(EXTENSION)-$(EXTVERSION)
.PHONY: dist
dist:
	git -C $(root) archive --prefix=$(distribution)/ --output='$(CURDIR)/$(distribution).tar.gz' HEAD
