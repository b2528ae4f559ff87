#include "pg/seal/lines.h"

#include "pg/seal/key_search.h"
#include "pg/series/columns.h"
#include "pg/series/rights.h"

extern "C"
{
#include "access/relation.h"
#include "utils/lsyscache.h"
}

namespace serialgrain
{
namespace
{

bool
is_on_columns(const ForeignKeyCacheInfo &key, Relation lines, const List *spellings)
{
	bool is_on = key.nkeys == list_length(spellings);

	for (int at = 0; is_on && at < key.nkeys; at++)
		is_on = key.conkey[at] == column_named(lines, static_cast<char *>(list_nth(spellings, at)));
	return is_on;
}

// Those on the columns that the trigger names. They are copies, because the relation cache may
// rebuild its own at any time.
List *
foreign_keys_of(Relation lines, const TriggerOptions &options)
{
	const List *all = RelationGetFKeyList(lines);
	List *keys = NIL;

	for (int index = 0; index < list_length(all); index++)
		if (const auto *key = list_nth_node(ForeignKeyCacheInfo, all, index);
			is_on_columns(*key, lines, options.key_columns))
			keys = lappend(keys, copyObjectImpl(key));
	return keys;
}

std::optional<LineLink>
link_between(const Member &documents, Relation lines, const TriggerOptions &options)
{
	const List *keys = foreign_keys_of(lines, options);

	for (int index = 0; index < list_length(keys); index++)
	{
		const auto &key = *list_nth_node(ForeignKeyCacheInfo, keys, index);
		LineLink link{documents, key.conrelid, NIL, NIL, options.sealed};

		if (key.confrelid != documents.root)
			continue;
		for (int at = 0; at < key.nkeys; at++)
		{
			char *name = get_attname(key.conrelid, key.conkey[at], false);

			link.line_key = lappend(link.line_key, name);
			link.document_key =
				lappend(link.document_key, get_attname(key.confrelid, key.confkey[at], false));
			require_like_types(get_atttype(key.conrelid, key.conkey[at]),
							   get_atttype(key.confrelid, key.confkey[at]), name);
		}
		return link;
	}
	return std::nullopt;
}

[[noreturn]] void
report_lost_lines(Oid documents)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("the sealed lines of table %s cannot be found", qualified_name(documents)),
			errdetail("Their table must have its trigger, its foreign key and the same owner."));
}

} // namespace

LineLink
link_to_lines(const Member &documents, int place)
{
	for (const Member &guard : line_triggers_of(documents.key))
	{
		Relation lines = owner_of(guard.relation) == owner_of(documents.root)
							 ? try_relation_open(guard.relation, AccessShareLock)
							 : nullptr;

		if (lines == nullptr)
			continue;

		const Trigger *trigger = Triggers(lines).with_oid(guard.trigger);
		TriggerOptions options;
		std::optional<LineLink> link;

		if (trigger != nullptr && options.read(trigger->tgnargs, trigger->tgargs) == nullptr &&
			strcmp(options.number_template, psprintf("%d", place)) == 0)
			link = link_between(documents, lines, options);
		relation_close(lines, link ? NoLock : AccessShareLock);
		if (link)
			return *link;
	}
	report_lost_lines(documents.root);
}

std::optional<LineLink>
link_to_documents(Relation lines, const TriggerOptions &options)
{
	Oid unreached = InvalidOid;

	for (const Member &documents : roots_of(SeriesKey(options.series)))
	{
		if (!documents.has_lines)
			continue;
		if (const std::optional<LineLink> link = link_between(documents, lines, options))
			return link;
		unreached = documents.root;
	}

	// A migration may drop the foreign key and add it again. No line can be judged meanwhile.
	if (OidIsValid(unreached) && foreign_keys_of(lines, options) == NIL)
		report_lost_lines(unreached);
	return std::nullopt;
}

} // namespace serialgrain
