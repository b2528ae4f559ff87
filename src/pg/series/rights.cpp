#include <algorithm>
#include <utility>

#include "pg/series/rights.h"

#include "core/template/names.h"

extern "C"
{
#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_authid.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/syscache.h"
#include "utils/varlena.h"
}

namespace serialgrain
{
namespace
{

// Whether `series` is named after that table, as sql/extension/arguments.sql names a default one.
// The column's name follows, and may have changed since.
bool
bears_name(Oid relation, std::string_view series)
{
	const bool quoted_all = std::exchange(quote_all_identifiers, false);
	const char *table = qualified_name(relation);

	quote_all_identifiers = quoted_all;
	return table != nullptr && series.rfind(psprintf("%s.", table), 0) == 0;
}

// The table that bears the series' name, whether or not it carries the series. InvalidOid if none.
Oid
namesake_of(const char *series)
{
	List *names = NIL;

	if (!SplitIdentifierString(pstrdup(series), '.', &names) || list_length(names) != 3)
		return InvalidOid;

	const Oid table =
		get_relname_relid(static_cast<char *>(lsecond(names)),
						  get_namespace_oid(static_cast<char *>(linitial(names)), true));

	return bears_name(table, series) ? table : InvalidOid;
}

// What decides which of the tables that carry a series may use it.
class Claims
{
public:
	explicit Claims(Array<Member> &members)
	{
		for (const Member &member : members)
		{
			// A table can be dropped at any moment, and must not then make the others look foreign.
			const Oid owner = member.relation == member.root ? owner_of(member.root) : InvalidOid;

			if (!OidIsValid(owner))
				continue;
			if (bears_name(member.root, member.key))
				bearer_ = &member;
			if (holder_ == nullptr || bearer_ == &member)
			{
				holder_ = &member;
				owner_ = owner;
			}
			default_count_ += member.is_default_series ? 1 : 0;
		}
	}

	// If none of the copies bears the series' name, nothing says which one is the original.
	bool is_clone(const Member &member) const
	{
		return member.is_default_series && default_count_ > 1 && !is_bearer(member);
	}

	bool is_foreign(const Member &member) const
	{
		return !member.is_hand_written && holder_ != nullptr && owner_of(member.root) != owner_;
	}

	// The table that bears the series' name, or else the oldest. Null if there is none.
	const Member *holder() const { return holder_; }

private:
	bool is_bearer(const Member &member) const
	{
		return bearer_ != nullptr && member.root == bearer_->root;
	}

	const Member *bearer_ = nullptr;
	const Member *holder_ = nullptr;
	Oid owner_ = InvalidOid;
	int default_count_ = 0;
};

const char *
call_for_own_series(const Member &member)
{
	const char *table = qualified_name(member.root);

	return psprintf("SELECT serialgrain.alter_%s(%s, %s, series => '', continue_from => 'rows');",
					member.is_gapless ? "gapless" : "serial",
					quote_literal_cstr(table != nullptr ? table : ""),
					quote_literal_cstr(member.number_column));
}

bool
is_owner(const Member &member)
{
	return has_privs_of_role(GetUserId(), owner_of(member.root));
}

// The counters' names and positions tell of every tenant, so a policy must not stand between.
bool
is_reader(const Member &member)
{
	bool is_missing = false;

	return is_owner(member) || (pg_class_aclcheck_ext(member.root, GetUserId(), ACL_SELECT,
													  &is_missing) == ACLCHECK_OK &&
								check_enable_rls(member.root, InvalidOid, true) != RLS_ENABLED);
}

bool
owns_database()
{
	return has_privs_of_role(GetUserId(), ROLE_PG_DATABASE_OWNER);
}

bool
any_of(Array<Member> members, bool (*test)(const Member &))
{
	return std::any_of(members.begin(), members.end(), test);
}

// `tables` are the one that a trigger is on, and any that this is a partition of.
void
require_own_series(std::string_view series, const List *tables)
{
	Array<Member> members = roots_of(SeriesKey(series));

	if (members.size() < 2)
		return;

	const Claims claims(members);

	for (const Member &member : members)
		if (list_member_oid(tables, member.root) && claims.is_clone(member))
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("table %s carries series \"%s\", and so does another table",
						   qualified_name(member.root), member.key),
					errdetail("One is a copy of the other, and needs a series of its own."),
					errhint("%s", call_for_own_series(member)));
		else if (list_member_oid(tables, member.root) && claims.is_foreign(member))
			ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
					errmsg("series \"%s\" belongs to table %s, which has another owner", member.key,
						   qualified_name(claims.holder()->root)),
					errdetail("Give the tables one owner, or each a series of its own."),
					errhint("%s", call_for_own_series(member)));
}

// From the catalog, with no lock on the table. Empty if the trigger is gone.
std::string_view
series_of_trigger(Oid trigger, Oid &relation)
{
	FormData_pg_trigger fields;
	std::string_view arguments;
	TriggerOptions options;

	if (!find_trigger(trigger, fields, &arguments))
		return "";
	(void) options.read(arguments);
	relation = fields.tgrelid;
	return options.series;
}

} // namespace

void
require_own_series(Relation relation, const Trigger &trigger, const TriggerOptions &options)
{
	const Oid table = RelationGetRelid(relation);

	// The usual table is spared the search for others.
	if (options.series[0] != '\0' && !bears_name(table, options.series))
		require_own_series(
			options.series,
			lcons_oid(table, trigger.tgisclone ? get_partition_ancestors(table) : NIL));
}

void
require_own_series(Oid trigger)
{
	Oid relation = InvalidOid;

	if (const std::string_view series = series_of_trigger(trigger, relation); !series.empty())
		require_own_series(series, list_make1_oid(relation));
}

bool
has_own_series(Oid trigger)
{
	// A partition's copy is judged by its original.
	for (FormData_pg_trigger fields;
		 find_trigger(trigger, fields) && OidIsValid(fields.tgparentid);)
		trigger = fields.tgparentid;

	Oid relation = InvalidOid;
	Array<Member> members = roots_of(SeriesKey(series_of_trigger(trigger, relation)));
	const Claims claims(members);

	return std::none_of(members.begin(), members.end(),
						[&](const Member &member) {
							return member.trigger == trigger &&
								   (claims.is_clone(member) || claims.is_foreign(member));
						});
}

// A superuser or the database's owner may be restoring a dump, or cloning a schema for a new owner.
void
refuse_foreign_series(Relation relation, const TriggerOptions &options)
{
	if (owns_database())
		return;

	const auto refuse_if_foreign = [&](Oid table)
	{
		if (const Oid owner = owner_of(table);
			OidIsValid(owner) && owner != relation->rd_rel->relowner)
			ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
					errmsg("series \"%s\" belongs to table %s, which has another owner",
						   options.series, qualified_name(table)),
					errhint("Name another series."));
	};

	for (const Member &member : roots_of(SeriesKey(options.series)))
		refuse_if_foreign(member.root);

	// Its triggers may be yet to come, or gone for the length of a migration.
	refuse_if_foreign(namesake_of(options.series));
}

Array<Member>
rightful_members(SeriesKey series)
{
	Array<Member> members = members_of(series);
	Array<Member> rightful;
	const Claims claims(members);

	for (const Member &member : members)
		if (!claims.is_clone(member) && !claims.is_foreign(member))
			rightful.append(member, CurrentMemoryContext);
	return rightful;
}

std::string_view
series_in(std::string_view name)
{
	NameParts parts;

	if (!has_series(name) || !split_name(name, parts))
		return "";
	return pnstrdup(parts.series.view().data(), parts.series.size());
}

void
require_kind(std::string_view name, bool is_gapless)
{
	if (!has_series(name))
		return;
	for (const Member &member : roots_of(SeriesKey(series_in(name))))
		if (member.is_gapless != is_gapless)
			ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
					errmsg("\"%.*s\" is the name of %s counter of table %s",
						   static_cast<int>(name.size()), name.data(),
						   member.is_gapless ? "a gapless" : "an ordinary",
						   qualified_name(member.root)),
					errhint("To set its next number, use serialgrain.start_at()."));
}

void
require_unprotected_or_own(std::string_view name)
{
	if (!has_series(name) || owns_database())
		return;

	Array<Member> members = roots_of(SeriesKey(series_in(name)));

	if (!any_of(members, [](const Member &member) { return member.is_protected; }))
		return;
	if (const Member *holder = Claims(members).holder(); holder != nullptr && !is_owner(*holder))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for counter \"%.*s\"", static_cast<int>(name.size()),
					   name.data()),
				errdetail("It numbers protected table %s, and answers only to the owner of that "
						  "table or of the database.",
						  qualified_name(holder->root)));
}

// Whoever may draw from the counters that have no series can learn their positions anyway.
bool
may_read_counters(std::string_view series)
{
	if (owns_database())
		return true;
	if (!series.empty())
		return any_of(rightful_members(SeriesKey(series)), is_reader);
	return may_call("peek") || may_call("serial_next_text") || may_call("serial_gapless_text") ||
		   any_of(hand_written_triggers(), is_reader);
}

void
require_owner(std::string_view series)
{
	if (!owns_database() &&
		!any_of(series.empty() ? hand_written_triggers() : rightful_members(SeriesKey(series)),
				is_owner))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be owner of a table of series \"%.*s\"",
					   static_cast<int>(series.size()), series.data()));
}

Array<OwnSeries>
series_of_own_table(Oid table)
{
	Array<OwnSeries> all;

	if (!has_privs_of_role(GetUserId(), owner_of(table)))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be owner of table %s",
					   DatumGetCString(DirectFunctionCall1(regclassout, ObjectIdGetDatum(table)))));

	Relation relation = relation_open(table, AccessShareLock);

	for (const Trigger &trigger : Triggers(relation))
	{
		TriggerOptions options;

		if (!numbers_rows(job_of(trigger.tgfoid)) ||
			options.read(trigger.tgnargs, trigger.tgargs) != nullptr)
			continue;
		if (options.series[0] == '\0')
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("the trigger of %s was written by hand, and has no series",
						   qualified_name(table)),
					errhint("SELECT serialgrain.alter_gapless(%s, %s);",
							quote_literal_cstr(qualified_name(table)),
							quote_literal_cstr(options.number_column)));
		require_own_series(relation, trigger, options);
		all.append({options.series, options.scope_count()}, CurrentMemoryContext);
	}
	if (all.empty())
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("table %s has no numbered column", qualified_name(table)));
	relation_close(relation, NoLock);
	std::sort(all.begin(), all.end(),
			  [](const OwnSeries &one, const OwnSeries &other)
			  { return strcmp(one.name, other.name) < 0; });
	return all;
}

void
require_reader(Relation relation)
{
	if (pg_class_aclcheck(RelationGetRelid(relation), GetUserId(), ACL_SELECT) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, RelationGetRelationName(relation));
}

void
require_every_row(Relation relation)
{
	require_reader(relation);
	if (check_enable_rls(RelationGetRelid(relation), InvalidOid, true) == RLS_ENABLED)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("row-level security may hide numbered rows of table \"%s\"",
					   RelationGetRelationName(relation)),
				errhint("Use a role with BYPASSRLS."));
}

Oid
owner_of(Oid relation)
{
	return GetSysCacheOid1(RELOID, Anum_pg_class_relowner, ObjectIdGetDatum(relation));
}

const char *
qualified_name(Oid relation)
{
	const char *name = get_rel_name(relation);

	return name != nullptr
			   ? quote_qualified_identifier(get_namespace_name(get_rel_namespace(relation)), name)
			   : nullptr;
}

} // namespace serialgrain
