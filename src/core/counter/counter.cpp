#include "core/counter/counter.h"

#include <algorithm>

namespace serialgrain
{

Reply
apply(const Command &command, const Stride &stride, Counter &counter)
{
	if (!counter.exists && !command.may_create)
		return {Outcome::unknown};
	switch (command.verb)
	{
		case Verb::draw:
		{
			Number last = 0;

			if (!command.fits(counter.position, stride, last))
				return {Outcome::exhausted};
			counter = {true, last};
			return {Outcome::done, stride.first_of(last, command.amount)};
		}
		case Verb::advance:
			counter = {true, std::max(counter.position, command.amount)};
			break;
		case Verb::reset:
			counter = {true, command.amount};
			break;
		case Verb::forget:
		{
			const bool existed = counter.exists;

			counter = {false, 0};
			return {Outcome::done, existed ? 1 : 0};
		}
	}
	return {Outcome::done, counter.position};
}

} // namespace serialgrain
