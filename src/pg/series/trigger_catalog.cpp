#include <algorithm>
#include <array>
#include <utility>

#include "pg/series/trigger_catalog.h"

#include "pg/arguments.h"
#include "pg/compat.h"
#include "pg/series/columns.h"

extern "C"
{
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/dependency.h"
#include "catalog/pg_proc.h"
#include "commands/extension.h"
#include "commands/trigger.h"
#include "utils/acl.h"
#include "utils/catcache.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
}

namespace serialgrain
{
namespace
{

// The latest that were found to be ours. Every gapless commit asks about several.
std::array<Oid, 8> our_functions{};

bool
is_ours(Oid function)
{
	if (std::find(our_functions.begin(), our_functions.end(), function) != our_functions.end())
		return true;

	const Oid extension = getExtensionOfObject(ProcedureRelationId, function);

	if (!OidIsValid(extension) || extension != get_extension_oid("serialgrain", true))
		return false;
	std::copy_backward(our_functions.begin(), our_functions.end() - 1, our_functions.end());
	our_functions.front() = function;
	return true;
}

} // namespace

bool
find_trigger(Oid trigger, FormData_pg_trigger &fields, std::string_view *arguments)
{
	Relation catalog = relation_open(TriggerRelationId, AccessShareLock);
	ScanKeyData key;

	ScanKeyInit(&key, Anum_pg_trigger_oid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(trigger));

	SysScanDesc scan = systable_beginscan(catalog, TriggerOidIndexId, true, SnapshotSelf, 1, &key);
	HeapTuple row = systable_getnext(scan);

	if (row != nullptr)
		memcpy(&fields, GETSTRUCT(row), offsetof(FormData_pg_trigger, tgattr));
	if (bool is_null = false; row != nullptr && arguments != nullptr)
		*arguments = text_view(datumCopy(
			compat::column_of(row, Anum_pg_trigger_tgargs, RelationGetDescr(catalog), &is_null),
			false, -1));
	systable_endscan(scan);
	relation_close(catalog, AccessShareLock);
	return row != nullptr;
}

Triggers::Triggers(Relation relation) : all_(CopyTriggerDesc(relation->trigdesc)) {}

const Trigger *
Triggers::named(const char *name) const
{
	for (const Trigger &trigger : *this)
		if (strcmp(trigger.tgname, name) == 0)
			return &trigger;
	return nullptr;
}

const Trigger *
Triggers::with_oid(Oid oid) const
{
	for (const Trigger &trigger : *this)
		if (trigger.tgoid == oid)
			return &trigger;
	return nullptr;
}

const Trigger *
Triggers::numbering(Relation relation, AttrNumber column) const
{
	for (const Trigger &trigger : *this)
		if (trigger.tgnargs > 0 && numbers_rows(job_of(trigger.tgfoid)) &&
			column_named(relation, trigger.tgargs[0]) == column)
			return &trigger;
	return nullptr;
}

Job
job_of(Oid function)
{
	constexpr std::pair<const char *, Job> jobs[] = {{"serial_gapless", Job::stamp},
													 {"fill_number", Job::serial},
													 {"keep_number", Job::keep},
													 {"protect", Job::protect},
													 {"protect_lines", Job::protect_lines}};
	const char *its_name = function >= FirstNormalObjectId ? get_func_name(function) : nullptr;

	for (const auto &[name, job] : jobs)
		if (its_name != nullptr && strcmp(its_name, name) == 0 && is_ours(function))
			return job;
	return Job::none;
}

Oid
our_function(const char *name)
{
	CatCList *namesakes = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
	Oid found = InvalidOid;

	for (int index = 0; index < namesakes->n_members && !OidIsValid(found); index++)
	{
		const Oid function =
			reinterpret_cast<Form_pg_proc>(GETSTRUCT(&namesakes->members[index]->tuple))->oid;

		if (is_ours(function))
			found = function;
	}
	ReleaseSysCacheList(namesakes);
	return found;
}

void
forget_our_functions()
{
	our_functions.fill(InvalidOid);
}

bool
may_call(const char *function, Oid role)
{
	const Oid found = our_function(function);

	return OidIsValid(found) && compat::may_execute(found, role);
}

bool
has_own_grant(const char *function)
{
	HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(our_function(function)));
	bool is_null = true;
	const Datum grants =
		row != nullptr ? SysCacheGetAttr(PROCOID, row, Anum_pg_proc_proacl, &is_null) : 0;
	const Acl *acl = !is_null ? DatumGetAclP(grants) : nullptr;
	bool is_granted = superuser();

	for (int index = 0; acl != nullptr && index < ACL_NUM(acl); index++)
		if (const Oid grantee = ACL_DAT(acl)[index].ai_grantee; grantee != ACL_ID_PUBLIC)
			is_granted = is_granted || has_privs_of_role(GetUserId(), grantee);
	if (row != nullptr)
		ReleaseSysCache(row);
	return is_granted;
}

} // namespace serialgrain
