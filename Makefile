# make, make install, make installcheck. Also from another directory, with make -f.
# make portable writes the portable edition, and needs neither a compiler nor a server.
# PG_CONFIG picks the server; COPT adds compiler and linker flags, as in PostgreSQL itself.

PG_CONFIG ?= pg_config

root := $(patsubst %/,%,$(dir $(firstword $(MAKEFILE_LIST))))
matching = $(sort $(patsubst $(root)/%,%,$(wildcard $(addprefix $(root)/,$(1)))))

EXTENSION = serialgrain
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(root)/$(EXTENSION).control)

MODULE_big = $(EXTENSION)
OBJS := $(patsubst %.cpp,%.o,$(call matching,src/*/*.cpp src/*/*/*.cpp))

install_script = sql/$(EXTENSION)--$(EXTVERSION).sql
steps := $(notdir $(call matching,sql/updates/*.sql))
releases := $(foreach step,$(steps),$(firstword $(subst --, ,$(step))))
update_scripts = $(releases:%=sql/$(EXTENSION)--%--$(EXTVERSION).sql)
DATA_built = $(install_script) $(update_scripts)

REGRESS := $(filter-out $(EXTENSION)--%,$(basename $(notdir $(call matching,sql/*.sql))))
REGRESS_OPTS = --encoding=UTF8
ISOLATION := $(basename $(notdir $(call matching,test/isolation/specs/*.spec)))
ISOLATION_OPTS = --inputdir=$(root)/test/isolation

# A failed assertion disconnects every client, so ours and Boost's are live only if the server's are.
assertions = $(if $(shell grep "define USE_ASSERT_CHECKING" $(includedir_server)/pg_config.h),,-DNDEBUG)
PG_CPPFLAGS = -I$(root)/src -isystem $(includedir_server) $(assertions) \
	-DSERIALGRAIN_VERSION='"$(EXTVERSION)"'
PG_CXXFLAGS = -std=c++17 -O2 -fno-exceptions -fno-rtti -Wall -Wextra -Wno-unused-parameter \
	-fno-semantic-interposition -fno-plt $(COPT)
gnu_ld_flags = -Wl,--version-script=$(root)/src/exports.map -Wl,-Bsymbolic
SHLIB_LINK = $(if $(filter linux freebsd,$(PORTNAME)),$(gnu_ld_flags)) -lstdc++

portable_script = $(EXTENSION)-portable.sql
EXTRA_CLEAN = $(OBJS:.o=.d) $(portable_script)

# PGXS does not pass C++ flags to its bitcode step.
override with_llvm = no

ifneq ($(MAKECMDGOALS),portable)
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)
endif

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

parts = $(addprefix $(root)/,$(call matching,sql/$(1)/*.sql))
$(DATA_built): $(root)/scripts/join-sql $(root)/$(EXTENSION).control \
	$(call parts,extension) $(call parts,extension/native) $(call parts,updates) \
	$(call parts,updates/native)
$(install_script):
	@$(MKDIR_P) $(@D)
	$(root)/scripts/join-sql > $@
$(update_scripts): sql/$(EXTENSION)--%--$(EXTVERSION).sql:
	@$(MKDIR_P) $(@D)
	$(root)/scripts/join-sql $* > $@

# SCHEMA is where the serial_* functions go.
SCHEMA = public
.PHONY: portable
portable:
	$(root)/scripts/join-portable-sql '$(SCHEMA)' > $(portable_script)

# The source archive, for PGXN among others. It holds what is committed.
distribution = $(EXTENSION)-$(EXTVERSION)
.PHONY: dist
dist:
	git -C $(root) archive --prefix=$(distribution)/ --output='$(CURDIR)/$(distribution).tar.gz' HEAD
