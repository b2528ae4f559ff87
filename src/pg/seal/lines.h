// How a table of documents and a table of their lines find each other. Both carry the series' name
// in a trigger, and one foreign key leads from the lines to the documents.
#pragma once

#include <optional>

#include "pg/series/directory.h"

namespace serialgrain
{

struct LineLink
{
	Member documents; // the table on which the series was set up
	Oid lines;
	List *document_key; // column names, which partitions share
	List *line_key;
	List *sealed; // the lines' sealed columns, as the trigger spells them
};

// The lines at that place of a table's `sealed`, counted from 1. It locks their table, and raises
// 55000 if there is none.
LineLink link_to_lines(const Member &documents, int place);

// For a protect_lines() trigger with those options. None if its series has no lines any more.
std::optional<LineLink> link_to_documents(Relation lines, const TriggerOptions &options);

} // namespace serialgrain
