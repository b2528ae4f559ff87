#include "pg/gapless/planned_stamp.h"

#include "pg/compat.h"
#include "pg/gapless/role_switch.h"

extern "C"
{
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
}

namespace serialgrain
{

bool
has_update_rules(Relation relation)
{
	const RuleLock *rules = relation->rd_rules;

	for (int index = 0; rules != nullptr && index < rules->numLocks; index++)
		if (rules->rules[index]->event == CMD_UPDATE)
			return true;
	return false;
}

// The plan must go straight to the row. For a small table the planner would rather read it all,
// which at SERIALIZABLE conflicts with every other writer. A cached plan can be remade at any time,
// so this one is made here and kept out of the plan cache.
void
PlannedStamp::plan(Relation relation, AttrNumber column)
{
	Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation), column - 1);
	Oid parameter_types[] = {attribute->atttypid, TIDOID};

	number_type_ = attribute->atttypid;
	text_ = psprintf("UPDATE ONLY %s SET %s = $1 WHERE ctid OPERATOR(pg_catalog.=) $2",
					 quote_qualified_identifier(get_namespace_name(RelationGetNamespace(relation)),
												RelationGetRelationName(relation)),
					 quote_identifier(NameStr(attribute->attname)));

	List *queries =
		pg_analyze_and_rewrite_fixedparams(linitial_node(RawStmt, pg_parse_query(text_)), text_,
										   parameter_types, lengthof(parameter_types), nullptr);
	const int nest_level = NewGUCNestLevel();

	override_setting("enable_seqscan", "off");
	override_setting("enable_tidscan", "on");

	// A rule's action may have to scan a table all the same. It then looks costly enough to be
	// compiled, which for each row takes a thousand times as long as running it.
	override_setting("jit", "off");
	plans_ = pg_plan_queries(queries, text_, 0, nullptr);
	AtEOXact_GUC(true, nest_level);
}

bool
PlannedStamp::write(ItemPointerData version, Datum number) const
{
	ParamListInfo parameters = makeParamList(2);
	Portal portal = CreateNewPortal();
	QueryCompletion completion;

	parameters->params[0] = {number, false, PARAM_FLAG_CONST, number_type_};
	parameters->params[1] = {PointerGetDatum(&version), false, PARAM_FLAG_CONST, TIDOID};
	portal->visible = false;
	PortalDefineQuery(portal, nullptr, text_, CMDTAG_UPDATE, plans_, nullptr);
	PortalStart(portal, parameters, 0, InvalidSnapshot);
	compat::run_portal(portal, &completion);
	PortalDrop(portal, false);
	CommandCounterIncrement();
	return completion.nprocessed == 1;
}

} // namespace serialgrain
