// These are warnings and not errors: each has a legitimate case, and a restore must not stop.
#include "core/template/parser.h"

#include "pg/gapless/columns.h"
#include "pg/gapless/new_trigger.h"
#include "pg/gapless/trigger_catalog.h"
#include "pg/tables/guard.h"
#include "pg/tables/tables.h"

extern "C"
{
#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

namespace serialgrain
{
namespace
{

const TriggerRow &
trigger_at(List *triggers, int index)
{
	return *static_cast<TriggerRow *>(list_nth(triggers, index));
}

TriggerOptions
options_of(const TriggerRow &trigger)
{
	TriggerOptions options;

	// A misdeclared trigger says so itself, when it first fires.
	(void) options.read(trigger.argument_count, trigger.arguments);
	return options;
}

AttrNumber
column_of(const TriggerRow &trigger, Relation table)
{
	return trigger.argument_count > 0 ? column_named(table, trigger.arguments[0])
									  : InvalidAttrNumber;
}

// No row would meet WHEN (NEW.number IS NULL), so the trigger could not say so itself.
void
warn_of_default(const TriggerRow &trigger, Relation table)
{
	const AttrNumber column = column_of(trigger, table);

	if (column != InvalidAttrNumber && has_default(table, column))
		ereport(WARNING, errcode(ERRCODE_INVALID_COLUMN_DEFINITION),
				errmsg("gapless column \"%s\" of \"%s\" has a default", trigger.arguments[0],
					   RelationGetRelationName(table)),
				errdetail("A row that takes the default gets no gapless number."),
				errhint("Use ALTER TABLE ... ALTER COLUMN ... SET DEFAULT NULL."));
}

void
warn_of_impermanence(Relation table)
{
	if (!RelationIsPermanent(table))
		ereport(WARNING, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("table \"%s\" is temporary or unlogged, so its gapless series can have gaps",
					   RelationGetRelationName(table)),
				errdetail("The counter is permanent, and goes on when the rows are lost."),
				errhint("Number a permanent table, or use serial_next_text()."));
}

void
warn_of_second_trigger(const TriggerRow &trigger, Relation table, List *neighbours)
{
	const AttrNumber column = column_of(trigger, table);

	for (int index = 0; column != InvalidAttrNumber && index < list_length(neighbours); index++)
	{
		const TriggerRow &other = trigger_at(neighbours, index);

		if (other.oid != trigger.oid && other.function == trigger.function &&
			!(other.is_clone && trigger.is_clone) && column_of(other, table) == column)
		{
			ereport(WARNING, errcode(ERRCODE_DUPLICATE_OBJECT),
					errmsg("column \"%s\" of \"%s\" already has gapless trigger \"%s\"",
						   trigger.arguments[0], RelationGetRelationName(table), other.name),
					errdetail("A row that fires both is numbered by whichever fires first."),
					errhint("Drop one, unless their WHEN conditions exclude each other."));
			return;
		}
	}
}

// The name of the counter that it would use for a sample row. False if it is misdeclared, or if
// that depends on a template in the row.
bool
sample_counter(const TriggerOptions &options, CounterName &name)
{
	constexpr CalendarDate sample_date = {2345, 6, 17};
	const bool has_counter = options.counter != nullptr && options.counter[0] != '\0';
	const char *source = has_counter ? options.counter : options.number_template;
	std::string_view scopes[max_scope_columns];
	std::size_t scope_count = 0;
	Template parsed;
	FilledTemplate filled;

	for (const char *column : options.scope_columns)
		if (column != nullptr)
			scopes[scope_count++] = "sample";
	return source != nullptr && (has_counter || options.template_column == nullptr) &&
		   !parse_template(source, TemplateRole::counter, parsed) &&
		   !fill_template(parsed, sample_date, filled) &&
		   name_counter(options.series != nullptr ? options.series : "", filled.stem.view(),
						{scopes, scope_count}, name);
}

void
warn_of_shared_series(const TriggerRow &trigger, const TriggerOptions &options)
{
	CounterName ours;
	CounterName theirs;

	if (trigger.is_clone || !sample_counter(options, ours))
		return;

	List *others = triggers_calling(trigger.function);

	for (int index = 0; index < list_length(others); index++)
	{
		const TriggerRow &other = trigger_at(others, index);

		if (other.table == trigger.table || other.is_clone ||
			!sample_counter(options_of(other), theirs) || theirs.view() != ours.view())
			continue;

		const char *table = get_rel_name(other.table);

		if (table == nullptr)
			continue;
		ereport(WARNING, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("gapless trigger \"%s\" shares its series with table %s", trigger.name,
					   quote_qualified_identifier(
						   get_namespace_name(get_rel_namespace(other.table)), table)),
				errdetail("Each of the two tables will have gaps where the other takes numbers."),
				errhint("For a series of its own, use serialgrain.add_gapless() or the option "
						"'counter=text'."));
		return;
	}
}

// A function in C looks up no names through the path, as a rule.
bool
depends_on_search_path(Oid function)
{
	HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));

	if (!HeapTupleIsValid(row))
		return false;

	const Oid language = reinterpret_cast<Form_pg_proc>(GETSTRUCT(row))->prolang;
	bool depends = language != ClanguageId && language != INTERNALlanguageId;
	bool is_null = false;
	const Datum settings = SysCacheGetAttr(PROCOID, row, Anum_pg_proc_proconfig, &is_null);

	if (!is_null)
	{
		ArrayIterator each = array_create_iterator(DatumGetArrayTypeP(settings), 0, nullptr);

		for (Datum setting = 0; array_iterate(each, &setting, &is_null);)
			if (!is_null &&
				strncmp(TextDatumGetCString(setting), "search_path=", strlen("search_path=")) == 0)
				depends = false;
	}
	ReleaseSysCache(row);
	return depends;
}

// Returns whether it warned.
bool
warn_of_lent_rights(const TriggerRow &gapless, const TriggerRow &fired)
{
	if (!TRIGGER_FOR_UPDATE(fired.type) || (gapless.is_clone && fired.is_clone) ||
		!is_gapless_function(gapless.function) || options_of(gapless).stamps_as_writer ||
		!depends_on_search_path(fired.function))
		return false;
	ereport(
		WARNING, errcode(ERRCODE_WARNING),
		errmsg("trigger \"%s\" will run as the owner of table \"%s\", and its function does not "
			   "set search_path",
			   fired.name, get_rel_name(fired.table)),
		errdetail("Gapless trigger \"%s\" updates rows as the owner, so a role that may only "
				  "insert could have its own code run with the owner's rights.",
				  gapless.name),
		errhint("Give the gapless trigger the option 'stamp=writer', or give the function a SET "
				"search_path that ends in pg_temp."));
	return true;
}

void
check_new_gapless_trigger(const TriggerRow &trigger, List *neighbours)
{
	const TriggerOptions options = options_of(trigger);

	for (int index = 0; index < list_length(neighbours); index++)
		warn_of_lent_rights(trigger, trigger_at(neighbours, index));

	Relation table = relation_open(trigger.table, NoLock);

	// add_gapless() refuses these cases on the table that it is given, but not on later partitions.
	if (options.series == nullptr || trigger.is_clone)
	{
		warn_of_default(trigger, table);
		warn_of_impermanence(table);
	}
	warn_of_second_trigger(trigger, table, neighbours);
	if (options.series == nullptr)
		warn_of_shared_series(trigger, options);
	relation_close(table, NoLock);
}

} // namespace

void
check_new_trigger(Oid oid)
{
	if (!OidIsValid(find_table(Table::counters)))
		return;

	const TriggerRow *trigger = find_trigger(oid);

	if (trigger == nullptr)
		elog(ERROR, "could not find the row of trigger %u", oid);
	if (Table own{}; identify_table(trigger->table, own))
		return refuse_change_log(trigger->table, trigger->type);

	List *neighbours = triggers_of_table(trigger->table);

	if (is_gapless_function(trigger->function))
		return check_new_gapless_trigger(*trigger, neighbours);
	for (int index = 0; index < list_length(neighbours); index++)
		if (warn_of_lent_rights(trigger_at(neighbours, index), *trigger))
			return;
}

} // namespace serialgrain
