#include <algorithm>
#include <tuple>

#include "pg/series/directory.h"

#include "pg/compat.h"
#include "pg/series/catalog_cache.h"

extern "C"
{
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "utils/lsyscache.h"
}

namespace serialgrain
{
namespace
{

CatalogCache cache;
Array<Member> all_members; // by key, then partitions last, and then by age
Array<Member> all_line_triggers;

// One of our rows of pg_trigger.
struct Found
{
	Member member;
	Oid parent;
	Job job;
};

std::pair<bool, std::string_view>
key_of(const Member &member)
{
	return {member.is_hand_written, member.key};
}

Array<Found>
scan_triggers()
{
	Relation catalog = table_open(TriggerRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(catalog, TriggerOidIndexId, true, nullptr, 0, nullptr);
	Array<Found> all;

	while (HeapTuple row = systable_getnext(scan))
	{
		const auto &fields = *reinterpret_cast<Form_pg_trigger>(GETSTRUCT(row));
		const Job job = job_of(fields.tgfoid);
		bool is_null = false;
		TriggerOptions options;

		if (job == Job::none || job == Job::keep ||
			(job == Job::protect_lines &&
			 (OidIsValid(fields.tgparentid) || !TRIGGER_FOR_ROW(fields.tgtype))) ||
			options.read(text_view(compat::column_of(
				row, Anum_pg_trigger_tgargs, RelationGetDescr(catalog), &is_null))) != nullptr)
			continue;

		const SeriesKey key(options);
		const Member member{fields.tgrelid,
							fields.oid,
							fields.tgrelid,
							job == Job::stamp,
							false,
							options.is_default_series,
							key.is_hand_written,
							options.has_lines(),
							options.is_sealed_by_function,
							pnstrdup(key.text.data(), key.text.size()),
							pstrdup(options.number_column)};

		all.append({member, fields.tgparentid, job}, CurrentMemoryContext);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return all;
}

// `all` is in the order of its OIDs. CREATE OR REPLACE can change a trigger and leave its copies as
// they were, and those then stand alone.
Oid
root_of(const Found &trigger, Array<Found> &all)
{
	const Found *parent = std::partition_point(all.begin(), all.end(),
											   [&](const Found &other)
											   { return other.member.trigger < trigger.parent; });

	return parent != all.end() && parent->member.trigger == trigger.parent &&
				   parent->job == trigger.job && key_of(parent->member) == key_of(trigger.member)
			   ? root_of(*parent, all)
			   : trigger.member.relation;
}

void
list_members(MemoryContext memory)
{
	Array<Found> all = scan_triggers();
	const auto place = [](const Found &one)
	{ return std::tuple(key_of(one.member), one.member.relation, one.job != Job::protect); };
	const auto age = [](const Member &one)
	{ return std::tuple(key_of(one), one.relation != one.root, one.trigger); };

	all_members = all_line_triggers = {};
	for (Found &trigger : all)
		trigger.member.root = root_of(trigger, all);
	std::sort(all.begin(), all.end(),
			  [&](const Found &one, const Found &other) { return place(one) < place(other); });

	// A table's protecting triggers now come right before the one that numbers it.
	const Member *protection = nullptr;

	for (Found &trigger : all)
		if (trigger.job == Job::protect)
			protection = &trigger.member;
		else
		{
			Member member = trigger.member;

			member.is_protected = protection != nullptr && key_of(*protection) == key_of(member) &&
								  protection->relation == member.relation;
			member.key = MemoryContextStrdup(memory, member.key);
			member.number_column = MemoryContextStrdup(memory, member.number_column);
			(trigger.job == Job::protect_lines ? all_line_triggers : all_members)
				.append(member, memory);
		}
	for (Array<Member> *members : {&all_members, &all_line_triggers})
		std::sort(members->begin(), members->end(),
				  [&](const Member &one, const Member &other) { return age(one) < age(other); });
}

// A number's width and range are no part of its counter's name.
std::string_view
without_width(const char *pattern)
{
	const char *number = strstr(pattern, "{#");

	return number == nullptr ? pattern
							 : psprintf("%.*s{#%s", static_cast<int>(number - pattern), pattern,
										number + strcspn(number, "}"));
}

// The members from the first whose key is not below `lowest`, for as long as they are `wanted`.
template <typename Test>
Array<Member>
copy_members(std::pair<bool, std::string_view> lowest, Test wanted,
			 Array<Member> &members = all_members)
{
	Array<Member> copies;

	cache.refresh(list_members);
	for (const Member *member =
			 std::partition_point(members.begin(), members.end(),
								  [&](const Member &other) { return key_of(other) < lowest; });
		 member != members.end() && wanted(*member); member++)
	{
		copies.append(*member, CurrentMemoryContext);
		copies.back().key = pstrdup(member->key);
		copies.back().number_column = pstrdup(member->number_column);
	}
	return copies;
}

} // namespace

SeriesKey::SeriesKey(const TriggerOptions &options) : is_hand_written(options.series[0] == '\0')
{
	text = !is_hand_written ? options.series
							: without_width(options.counter[0] != '\0' ? options.counter
																	   : options.number_template);
}

Array<Member>
members_of(SeriesKey series)
{
	const std::pair key(series.is_hand_written, series.text);

	return copy_members(key, [&](const Member &member) { return key_of(member) == key; });
}

Array<Member>
roots_of(SeriesKey series)
{
	const std::pair key(series.is_hand_written, series.text);

	return copy_members(key, [&](const Member &member)
						{ return key_of(member) == key && member.relation == member.root; });
}

Array<Member>
hand_written_triggers()
{
	return copy_members({true, ""}, [](const Member &) { return true; });
}

Array<Member>
line_triggers_of(std::string_view series)
{
	const std::pair key(false, series);

	return copy_members(
		key, [&](const Member &member) { return key_of(member) == key; }, all_line_triggers);
}

} // namespace serialgrain
