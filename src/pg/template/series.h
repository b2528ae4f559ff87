// A series of document numbers: a template on one date, with the counter that it draws from.
#pragma once

#include <string_view>

#include "core/template/template.h"

#include "pg/template/calendar.h"

namespace serialgrain
{

// Zeroed memory is a valid one. It keeps its last selection, so a caller that stays with one
// template and date pays for a comparison and no more.
class Series
{
public:
	// Raises an error unless all three are sound. An empty `counter` stands for the template.
	void select(std::string_view source, std::string_view counter, DateADT date)
	{
		if (unlikely(!selected_ || date != date_ || source != source_.view() ||
					 counter != counter_.view()))
			fill(source, counter, date);
	}

	// Valid until the next call.
	std::string_view counter_name(std::string_view scope);

	Number ceiling() const { return document_.ceiling; }

	// Raises 2200H above the ceiling.
	text *print(Number number) const;

private:
	void fill(std::string_view source, std::string_view counter, DateADT date);

	bool selected_ = false;
	DateADT date_ = 0;
	TemplateText source_;
	TemplateText counter_;
	FilledTemplate document_;
	CounterName name_;
};

} // namespace serialgrain
