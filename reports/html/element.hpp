#pragma once

#include <pugixml.hpp>
#include <string>
#include <string_view>

#include "reports/document.hpp"
#include "reports/text/printable.hpp"

namespace assay::reports::html {

/// A handle on an element of the page. The page is built as a tree and never from strings, so no
/// text can become markup.
class Element {
 public:
  explicit Element(pugi::xml_node node) : node_(node) {}

  /// Appends a child element, and returns it.
  Element add(const char* tag, std::string_view classes = "") {
    Element child(node_.append_child(tag));
    return classes.empty() ? child : child.set("class", classes);
  }

  Element set(const char* attribute, std::string_view value) {
    node_.append_attribute(attribute) = printable(value).c_str();
    return *this;
  }

  Element text(std::string_view value) {
    node_.append_child(pugi::node_pcdata).set_value(printable_block(value).c_str());
    return *this;
  }

  /// Appends a folded part, and returns it.
  Element add_folded(std::string_view title) {
    Element details = add("details");
    details.add("summary").text(title);
    return details;
  }

 private:
  pugi::xml_node node_;
};

inline std::string class_of(Tone tone) {
  switch (tone) {
    case Tone::Plain: return "";
    case Tone::Muted: return "muted";
    case Tone::Good: return "good";
    case Tone::Warning: return "warning";
    case Tone::Bad: return "bad";
  }
  return "";
}

}  // namespace assay::reports::html
