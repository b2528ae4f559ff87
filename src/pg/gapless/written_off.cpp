#include "pg/gapless/written_off.h"

#include "pg/tables/write_offs.h"

namespace serialgrain
{
namespace
{

using NameKey = char[max_name_bytes + 1];

struct Entry
{
	NameKey counter;
	WriteOffs write_offs;
};

} // namespace

bool
WrittenOff::contains(const Document &document)
{
	if (!document.number)
		return false;
	if (by_counter_ == nullptr)
		by_counter_ = create_hash_table<NameKey, Entry>("written off", memory_, HASH_STRINGS);

	NameKey key;

	key[document.counter.copy(key, max_name_bytes)] = '\0';

	auto *entry = static_cast<Entry *>(hash_search(by_counter_, key, HASH_FIND, nullptr));

	if (entry == nullptr)
	{
		MemoryContext caller = MemoryContextSwitchTo(memory_);
		const WriteOffs write_offs(document.counter);

		entry = static_cast<Entry *>(hash_search(by_counter_, key, HASH_ENTER, nullptr));
		entry->write_offs = write_offs;
		MemoryContextSwitchTo(caller);
	}
	return entry->write_offs.contains(*document.number);
}

} // namespace serialgrain
