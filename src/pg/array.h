// An array that grows, for millions of small elements. A List would cost a pointer and a chunk
// header for each.
#pragma once

#include <cstddef>
#include <type_traits>

#include "core/checks.h"

#include "pg/server.h"

extern "C"
{
#include "utils/memutils.h"
}

namespace serialgrain
{

// It is freed with its memory context. Growing it moves the elements.
template <typename Element>
class Array
{
public:
	static_assert(std::is_trivially_copyable_v<Element>);

	std::size_t size() const { return size_; }
	bool empty() const { return size_ == 0; }
	Element *begin() { return elements_; }
	Element *end() { return elements_ + size_; }
	Element &back() { return (*this)[size_ - 1]; }

	Element &operator[](std::size_t index)
	{
		assert(index < size_);
		return elements_[index];
	}

	// Only the first call looks at `memory`.
	void append(const Element &element, MemoryContext memory)
	{
		if (size_ == capacity_)
			grow(memory);
		elements_[size_++] = element;
	}

	void clear() { size_ = 0; }

	void remove_last()
	{
		assert(size_ > 0);
		size_--;
	}

private:
	void grow(MemoryContext memory)
	{
		const std::size_t capacity = capacity_ == 0 ? 8 : 2 * capacity_;
		const std::size_t bytes = capacity * sizeof(Element);

		elements_ = static_cast<Element *>(elements_ == nullptr ? MemoryContextAlloc(memory, bytes)
																: repalloc_huge(elements_, bytes));
		capacity_ = capacity;
	}

	Element *elements_ = nullptr;
	std::size_t size_ = 0;
	std::size_t capacity_ = 0;
};

} // namespace serialgrain
