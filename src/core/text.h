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

	// Callers check lengths first, since they know what to call the fault. This only guards memory.
	void append(std::string_view more) { size_ += more.copy(bytes_ + size_, Capacity - size_); }

	void assign(std::string_view value)
	{
		clear();
		append(value);
	}

private:
	std::size_t size_ = 0;
	char bytes_[Capacity];
};

// Not the locale's idea of case: in Turkish, "I" is not the capital of "i".
inline bool
equal_ignoring_case(std::string_view text, std::string_view upper_case)
{
	return std::equal(text.begin(), text.end(), upper_case.begin(), upper_case.end(),
					  [](char c, char upper)
					  { return (c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c) == upper; });
}

} // namespace serialgrain
