// What to tell the author of a faulty template.
#pragma once

#include "core/template/template.h"

namespace serialgrain
{

// The tokens that the faulty part was probably meant to be, or nothing: "{####}" for "{0000}",
// "{YYYY}-{MM}" for "{YYYY-MM}", "{YYYY}" for the "%Y" in a template that has no number.
TemplateText guess_spelling(const TemplateFault &fault);

} // namespace serialgrain
