// The SQL functions that take templates.
#include "core/template/reader.h"

#include "pg/records.h"
#include "pg/template/dated_template.h"
#include "pg/template/faults.h"

using namespace serialgrain;

namespace
{

// Keeps the template that it parsed last. Zeroed memory is a valid one.
class ParsedTemplate
{
public:
	const Template &of(std::string_view source)
	{
		if (!is_parsed_ || source != source_.view())
		{
			is_parsed_ = false;
			parse_or_report(source, TemplateRole::document, parsed_);
			source_.assign(source);
			parsed_.source = source_.view();
			is_parsed_ = true;
		}
		return parsed_;
	}

private:
	bool is_parsed_;
	TemplateText source_;
	Template parsed_;
};

} // namespace

SQL_FUNCTION(serialgrain_counter_name)
{
	auto &dated = call_site_state<DatedTemplate>(fcinfo);

	return text_datum(dated.counter_name(select_template(fcinfo, dated)));
}

SQL_FUNCTION(serialgrain_format_number)
{
	auto &dated = call_site_state<DatedTemplate>(fcinfo);
	std::string_view source = text_argument(fcinfo, 0, "template");
	Number number = DatumGetInt64(required_argument(fcinfo, 1, "n"));

	if (number < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a document number must not be negative"));
	dated.select(source, "", date_argument(fcinfo, 2));
	PG_RETURN_TEXT_P(dated.print(number));
}

SQL_FUNCTION(serialgrain_parse_number)
{
	std::string_view source = text_argument(fcinfo, 0, "template");
	std::string_view printed = text_argument(fcinfo, 1, "number");
	const Reading reading =
		parse_number(call_site_state<ParsedTemplate>(fcinfo).of(source), printed);

	if (reading.outcome == Reading::ambiguous)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("cannot tell which number \"%s\" has under template \"%s\"",
					   terminated(printed), terminated(source)),
				errdetail("The text can be cut into scopes in more than one way."),
				errhint("Write the values of the scopes into the template in place of their "
						"tokens."));
	if (reading.outcome == Reading::never_printed)
		PG_RETURN_NULL();
	PG_RETURN_INT64(reading.number);
}

SQL_FUNCTION(serialgrain_today)
{
	PG_RETURN_DATEADT(today());
}

SQL_FUNCTION(serialgrain_scope_of)
{
	std::string_view scope;

	if (!scope_of(text_argument(fcinfo, 0, "name"), scope))
		PG_RETURN_NULL();
	return text_datum(scope);
}

SQL_FUNCTION(serialgrain_split_name)
{
	NameParts parts;
	List *scopes = NIL;

	if (!split_name(text_argument(fcinfo, 0, "name"), parts))
		PG_RETURN_NULL();
	for (std::size_t index = 0; index < parts.scope_count; index++)
		scopes = lappend(scopes, const_cast<char *>(terminated(parts.scopes[index].view())));
	return record_of(fcinfo, {field(parts.series.view()), field(parts.stem), field(scopes)});
}

SQL_FUNCTION(serialgrain_stem_of)
{
	auto &dated = call_site_state<DatedTemplate>(fcinfo);

	dated.select("{#}", text_argument(fcinfo, 0, "pattern"), date_argument(fcinfo, 1));
	return text_datum(dated.stem());
}
