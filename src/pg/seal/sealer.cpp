#include "pg/seal/sealer.h"

extern "C"
{
#include "utils/snapmgr.h"
}

namespace serialgrain
{

// A seal function needs no fingerprint, but may read the lines, and an audit must find them too.
Sealer::Sealer(Relation relation, const Trigger &trigger, const Declaration &declaration)
	: fingerprinter_(relation, trigger, declaration)
{
	if (declaration.options().is_sealed_by_function)
		function_.emplace(documents_of(trigger, declaration.options()), relation,
						  declaration.seal_column().number);
}

const char *
Sealer::seal(TupleTableSlot *row, const char *previous)
{
	if (!function_)
		return default_seal(previous, fingerprinter_.of(row, nullptr));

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
