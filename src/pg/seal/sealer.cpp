#include "pg/seal/sealer.h"

#include "pg/arguments.h"

extern "C"
{
#include "access/xact.h"
#include "utils/snapmgr.h"
}

namespace serialgrain
{

// A seal function needs no fingerprint, but may read the lines, and an audit must find them too.
Sealer::Sealer(Relation relation, const Trigger &trigger, const Declaration &declaration)
	: fingerprinter_(relation, trigger, declaration), has_lines_(declaration.options().has_lines())
{
	if (declaration.options().is_sealed_by_function)
		function_.emplace(documents_of(trigger, declaration.options()), relation,
						  declaration.seal_column().number);
}

// Above READ COMMITTED, the queries of a volatile function always run under the transaction's
// snapshot.
void
Sealer::require_lines_in_snapshot(TupleTableSlot *row)
{
	if (text_view(fingerprinter_.of(row, nullptr)) !=
		text_view(fingerprinter_.of(row, GetTransactionSnapshot())))
		ereport(
			ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg("the seal function cannot see lines that a concurrent transaction has written"),
			errhint("Declare it STABLE, and it sees the latest lines."));
}

const char *
Sealer::seal(TupleTableSlot *row, const char *previous)
{
	if (!function_)
		return default_seal(previous, fingerprinter_.of(row, nullptr));

	if (has_lines_ && IsolationUsesXactSnapshot() && function_->is_volatile())
		require_lines_in_snapshot(row);

	// A function that is not volatile reads under this snapshot, and so sees every line.
	PushActiveSnapshot(GetLatestSnapshot());

	const char *seal = function_->call(row, previous);

	PopActiveSnapshot();
	if (seal == nullptr)
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("the seal function returned null"));
	if (seal[0] == '\0' || strlen(seal) > max_seal_bytes)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the seal function must return 1 to %zu bytes", max_seal_bytes));
	return seal;
}

} // namespace serialgrain
