// The SQL functions that rename and delete counters. Unlike advance, reset and forget, they write
// the rows in the caller's own transaction, so they commit and roll back with it.
#include "pg/shared_memory.h"

#include "core/limits.h"

#include "pg/arguments.h"
#include "pg/gapless/counters.h"
#include "pg/rename/held_counters.h"
#include "pg/rename/records.h"
#include "pg/serial/imports.h"
#include "pg/series/defaults.h"
#include "pg/series/held_numbers.h"
#include "pg/series/rights.h"
#include "pg/settings.h"
#include "pg/topology.h"

extern "C"
{
#include "access/xact.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/acl.h"
}

using namespace serialgrain;

namespace
{

std::string_view
name_argument(FunctionCallInfo fcinfo, int position, const char *argument)
{
	const std::string_view name = text_argument(fcinfo, position, argument);

	check_name(name);
	return name;
}

std::string_view
scope_argument(FunctionCallInfo fcinfo, int position, const char *argument)
{
	const std::string_view scope = text_argument(fcinfo, position, argument);

	if (scope.empty())
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("argument \"%s\" must not be empty", argument),
				errdetail("An empty scope stands for no scope."),
				errhint("Use serialgrain.rename or serialgrain.forget for a counter without one."));
	return scope;
}

void
check_allowed(const char *function, const Renaming &renaming)
{
	require_preloaded();
	PreventCommandIfReadOnly(function);
	PreventCommandIfParallelMode(function);
	if (settings::node_count > 1)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot execute %s when serialgrain.node_count is above 1", function),
				errdetail("It would change this node's counters only."),
				errhint("On every node, advance the new name and forget the old one."));
	if (!renaming.deletes() && is_shard())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot execute %s on a shard", function),
				errdetail("The new name may live on another shard, where it would start at 1."),
				errhint("Stop the counter's writers, peek at it on its shard, and advance the new "
						"name on that name's shard."));
}

void
wait_for_members(SeriesKey series)
{
	for (const Member &member : rightful_members(series))
	{
		LockRelationOid(member.relation, AccessShareLock);
		UnlockRelationOid(member.relation, AccessShareLock);
	}
}

// An ordinary counter continues after the rows of its new name. If we held it while we waited for
// an ALTER TABLE, and that transaction then drew from it, the deadlock detector would not see why
// both stand still. No lock is kept, as the holder of a counter may have yet to alter its table.
void
wait_for_tables(const HeldCounters &ordinary, const Renaming &renaming)
{
	const List *names = ordinary.candidates(renaming);

	for (int index = 0; index < list_length(names); index++)
	{
		const char *name = name_in(*list_nth_cell(names, index));
		const std::string_view series = series_in(renaming.is_by_name() ? renaming.to : name);

		// A candidate may be gone, so a new name that is too long is no error yet.
		if (!series.empty())
			wait_for_members(SeriesKey(series));
		else if (strlen(name) - renaming.from.size() + renaming.to.size() <= max_name_bytes)
			wait_for_tables_drawing(renaming.new_name(name));
	}
}

// Does nearly all the waiting, and finds a new name that cannot be given, before anything changes.
void
hold_all(HeldCounters &counters, HeldCounters &other_kind, const Renaming &renaming)
{
	const List *names = counters.candidates(renaming);

	for (int index = 0; index < list_length(names); index++)
	{
		const char *name = name_in(*list_nth_cell(names, index));

		require_unprotected_or_own(name);
		if (!counters.hold(name) || renaming.deletes())
			continue;

		const char *new_name = renaming.new_name(name);

		require_kind(new_name, counters.is_gapless());
		require_unprotected_or_own(new_name);
		counters.require_room(new_name, renaming);
		other_kind.require_unused(new_name);
	}
}

// Lists the counters again, since whoever we waited for may have started more of them. Returns
// the names that it changed, sorted.
List *
change_all(HeldCounters &counters, const Renaming &renaming)
{
	const List *names = counters.candidates(renaming);
	List *changed = NIL;
	HeldNumbers rows;

	for (int index = 0; index < list_length(names); index++)
	{
		const char *name = name_in(*list_nth_cell(names, index));

		if (!counters.hold(name))
			continue;
		if (renaming.deletes())
			counters.delete_held(name);
		else
			counters.rename_held(name, renaming, rows);
		changed = lappend(changed, list_nth(names, index));
	}
	return changed;
}

// Scopes are mere texts, and project 7 has nothing to do with the invoices of tenant 7.
void
spare_series_in_use(HeldCounters &counters, Renaming &renaming)
{
	const List *names = counters.candidates(renaming);
	HeldNumbers held;

	for (int index = 0; index < list_length(names); index++)
	{
		const char *name = name_in(*list_nth_cell(names, index));
		const std::string_view series = series_in(name);

		if (!series.empty() && renaming.applies_to(name) && held.find(name, SeriesKey(series)))
			renaming.spared_series =
				lappend(renaming.spared_series, const_cast<char *>(series.data()));
	}
}

// Returns the number of counters that it changed.
int64
carry_out(const char *function, Renaming renaming)
{
	HeldCounters gapless;
	HeldCounters ordinary;

	check_allowed(function, renaming);

	// First, so that no draw is held up while we wait for a lock on these tables.
	const Oid write_offs = find_table(Table::write_offs);

	LockRelationOid(require_table(Table::skips), RowExclusiveLock);
	if (OidIsValid(write_offs))
		LockRelationOid(write_offs, RowExclusiveLock);
	save_gapless_counters();
	raise_counters_to_imports();
	CommandCounterIncrement();
	gapless.open(Table::gapless_counters);
	ordinary.open(Table::counters);
	if (renaming.kind == Renaming::Kind::delete_scope && renaming.series.empty())
	{
		spare_series_in_use(gapless, renaming);
		spare_series_in_use(ordinary, renaming);
	}
	if (!renaming.deletes())
		wait_for_tables(ordinary, renaming);

	// Gapless counters come first. Whoever holds one may still draw an ordinary number, and the
	// deadlock detector would not see it wait for a counter that we hold.
	hold_all(gapless, ordinary, renaming);
	hold_all(ordinary, gapless, renaming);

	const List *gapless_names = change_all(gapless, renaming);
	const List *ordinary_names = change_all(ordinary, renaming);

	ordinary.close();
	gapless.close();
	if (renaming.kind != Renaming::Kind::delete_name)
		change_records(Table::skips, renaming, ordinary_names);
	if (renaming.kind != Renaming::Kind::delete_name && OidIsValid(write_offs))
		change_records(Table::write_offs, renaming, gapless_names);
	return list_length(gapless_names) + list_length(ordinary_names);
}

int64
carry_out_for_table(const char *function, Renaming renaming, Oid table)
{
	Array<OwnSeries> all = series_of_own_table(table);
	int64 changed = 0;

	for (const OwnSeries &series : all)
	{
		renaming.series = series.name;
		renaming.has_further_scopes = !renaming.deletes() && series.scope_count > 1;
		changed += carry_out(function, renaming);
	}
	return changed;
}

// Anyone may call these two for a table of their own, so the server cannot ask for the grant. One
// to PUBLIC would not show, and a grant on the function that does the same by name stands in for
// it.
int64
change_scope(FunctionCallInfo fcinfo, const Renaming &renaming, int relation_argument)
{
	const char *name = renaming.deletes() ? "delete_scope" : "rename_scope";
	const char *function = psprintf("serialgrain.%s()", name);

	if (PG_NARGS() > relation_argument && !PG_ARGISNULL(relation_argument))
		return carry_out_for_table(function, renaming, PG_GETARG_OID(relation_argument));
	if (PG_NARGS() > relation_argument && !has_own_grant(name) &&
		!may_call(renaming.deletes() ? "forget" : "rename"))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FUNCTION, name);
	return carry_out(function, renaming);
}

} // namespace

SQL_FUNCTION(serialgrain_rename)
{
	const Renaming renaming{Renaming::Kind::rename, name_argument(fcinfo, 0, "old"),
							name_argument(fcinfo, 1, "new")};

	PG_RETURN_BOOL(carry_out("serialgrain.rename()", renaming) > 0);
}

SQL_FUNCTION(serialgrain_rename_scope)
{
	const Renaming renaming{Renaming::Kind::rename_scope, scope_argument(fcinfo, 0, "old"),
							scope_argument(fcinfo, 1, "new")};

	PG_RETURN_INT64(change_scope(fcinfo, renaming, 2));
}

SQL_FUNCTION(serialgrain_delete_scope)
{
	const Renaming renaming{Renaming::Kind::delete_scope, scope_argument(fcinfo, 0, "scope"), {}};

	PG_RETURN_INT64(change_scope(fcinfo, renaming, 1));
}

// (series, name), for restart() and start_at().
SQL_FUNCTION(serialgrain_delete_counters)
{
	const std::string_view series = name_argument(fcinfo, 0, "series");
	Renaming renaming{Renaming::Kind::delete_series, {}, {}, series};

	if (!PG_ARGISNULL(1))
		renaming = {Renaming::Kind::delete_name, name_argument(fcinfo, 1, "name"), {}, series};
	if (renaming.is_by_name() && series_in(renaming.from) != series)
		report_bad_name(renaming.from);
	require_owner(series);
	PG_RETURN_INT64(carry_out("the deletion of a series' counters", renaming));
}
