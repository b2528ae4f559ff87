// A string of bounded length that allocates nothing. Zeroed memory is an empty one.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>

namespace serialgrain
{

template <std::size_t Capacity>
class Text
{
public:
	std::string_view view() const { return {bytes_, size_}; }
	std::size_t size() const { return size_; }
	void clear() { size_ = 0; }

	// These return false, and add nothing, if it does not all fit.
	bool append(std::string_view more)
	{
		if (more.size() > Capacity - size_)
			return false;
		size_ += more.copy(bytes_ + size_, more.size());
		return true;
	}

	bool assign(std::string_view value)
	{
		clear();
		return append(value);
	}

private:
	std::size_t size_ = 0;
	char bytes_[Capacity];
};

constexpr std::string_view decimal_digits = "0123456789";

inline bool
starts_with(std::string_view text, std::string_view start)
{
	return text.substr(0, start.size()) == start;
}

// Folds ASCII letters only, whatever the locale: in Turkish, "I" is not the capital of "i".
inline bool
equal_ignoring_case(std::string_view text, std::string_view upper_case)
{
	return std::equal(text.begin(), text.end(), upper_case.begin(), upper_case.end(),
					  [](char c, char upper)
					  { return (c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c) == upper; });
}

} // namespace serialgrain
