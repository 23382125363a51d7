// The compiled part of fmt, so that the kit does not need libfmt.so.

#include <fmt/format-inl.h>

// fmt's headers declare these as `extern template`.
namespace fmt::detail {
template thousands_sep_result<char> thousands_sep_impl<char>(locale_ref);
template char decimal_point_impl<char>(locale_ref);
}  // namespace fmt::detail
