#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace assay {

/// What every kernel throws on bad input. The outputs' contents are then unspecified, and no memory
/// outside the operands has been touched.
class InvalidArgument : public std::invalid_argument {
 public:
  /// The message is `argument` followed by `problem`, such as "indices" and "[3] = 7 is ...".
  InvalidArgument(std::string_view argument, std::string_view problem)
      : std::invalid_argument(std::string(argument).append(problem)),
        argument_length_(argument.size()) {}

  std::string_view argument() const { return {what(), argument_length_}; }

 private:
  std::size_t argument_length_;
};

}  // namespace assay
