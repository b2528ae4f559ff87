#include "pg/counter/mistaken_name.h"

#include "core/template/names.h"

#include "pg/shared_memory.h"

#include "pg/arguments.h"
#include "pg/counter/direct.h"
#include "pg/tables/row_lock.h"

namespace serialgrain
{
namespace
{

bool
has_ordinary_counter(std::string_view name)
{
	const Oid store = require_table(Table::counters);

	return is_direct(store, name) ? direct_counter(store, name).exists
								  : has_row_named(Table::counters, name);
}

const char *
gapless_cure(Verb verb)
{
	if (verb == Verb::forget)
		return "To delete it, delete its row from serialgrain.gapless_counters.";

	// The SQL of 0.1.0, which has no table of skips, has no gapless_advance either.
	if (verb == Verb::advance && OidIsValid(find_table(Table::skips)))
		return "Use serialgrain.gapless_advance. This call has created an ordinary counter, which "
			   "serialgrain.forget removes.";
	return "Update its row in serialgrain.gapless_counters. This call has created an ordinary "
		   "counter, which serialgrain.forget removes.";
}

} // namespace

Mistake
find_mistake(std::string_view name)
{
	require_preloaded();
	check_name(name);
	if (is_unfilled_template(name))
		return Mistake::unfilled_template;
	if (has_row_named(Table::gapless_counters, name) && !has_ordinary_counter(name))
		return Mistake::only_gapless;
	return Mistake::none;
}

void
warn_of(Mistake mistake, const char *function, std::string_view name, Verb verb)
{
	const int length = static_cast<int>(name.size());

	if (mistake == Mistake::unfilled_template)
		ereport(
			WARNING,
			errmsg("\"%.*s\" is a template, and not the name of its counter", length, name.data()),
			errdetail("%s has not changed the numbers of that template.", function),
			errhint("Pass serialgrain.counter_name(template, scope, on_date) as the name."));
	else if (mistake == Mistake::only_gapless)
		ereport(
			WARNING,
			errmsg("%s does not change gapless counter \"%.*s\"", function, length, name.data()),
			errhint("%s", gapless_cure(verb)));
}

} // namespace serialgrain
