// What to tell the author of a faulty template.
#pragma once

#include "core/template/template.h"

namespace serialgrain
{

// What the faulty part was surely meant to be, or nothing: "{####}" for "{0000}", "{YYYY}-{MM}" for
// "{YYYY-MM}", "INV-{YYYY}-{####}" for "INV-%Y-". People paste a hint without reading it, so no
// guess is better than one that is accepted and prints the wrong text.
TemplateText guess_spelling(const TemplateFault &fault);

} // namespace serialgrain
