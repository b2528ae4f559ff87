// What the view gapless_status needs in order to show a transaction its own draws.
#include "pg/arguments.h"
#include "pg/gapless/counters.h"

extern "C"
{
#include "access/xact.h"
#include "funcapi.h"
#include "utils/timestamp.h"
#include "utils/tuplestore.h"
}

using namespace serialgrain;

SQL_FUNCTION(serialgrain_unsaved_gapless_counters)
{
	InitMaterializedSRF(fcinfo, 0);

	const ReturnSetInfo &result = *castNode(ReturnSetInfo, fcinfo->resultinfo);

	for (const auto &[name, position] : unsaved_gapless_counters())
	{
		Datum values[] = {text_datum(name),
						  Int64GetDatum(position.first.value_or(0)),
						  Int64GetDatum(position.last),
						  DateADTGetDatum(position.last_date.value_or(0)),
						  TimestampTzGetDatum(position.rebuilt_at.value_or(0)),
						  text_datum(position.last_seal)};
		bool nulls[] = {false,
						!position.first,
						false,
						!position.last_date,
						!position.rebuilt_at,
						position.last_seal.empty()};

		if (result.setDesc->natts != lengthof(values))
			report_foreign_sql();
		tuplestore_putvalues(result.setResult, result.setDesc, values, nulls);
	}
	return 0;
}

SQL_FUNCTION(serialgrain_is_own_transaction)
{
	PG_RETURN_BOOL(TransactionIdIsCurrentTransactionId(PG_GETARG_TRANSACTIONID(0)));
}
