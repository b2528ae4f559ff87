// Chance that is cheap to seed, and the same with every compiler and library: SplitMix64.
#pragma once

#include <cstdint>
#include <initializer_list>

namespace serialgrain
{

class Random
{
public:
	explicit Random(std::uint64_t seed) : state_(seed) {}

	template <typename Integer>
	Integer below(Integer bound)
	{
		return static_cast<Integer>(next() % static_cast<std::uint64_t>(bound));
	}

	// Never, if `odds` is 0.
	bool one_in(unsigned odds) { return odds != 0 && below(odds) == 0; }

	template <typename Value>
	Value among(std::initializer_list<Value> values)
	{
		return values.begin()[below(values.size())];
	}

private:
	std::uint64_t next()
	{
		std::uint64_t mixed = state_ += 0x9e3779b97f4a7c15;

		mixed = (mixed ^ mixed >> 30U) * 0xbf58476d1ce4e5b9;
		mixed = (mixed ^ mixed >> 27U) * 0x94d049bb133111eb;
		return mixed ^ mixed >> 31U;
	}

	std::uint64_t state_;
};

} // namespace serialgrain
