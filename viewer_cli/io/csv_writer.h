#pragma once

#include <cstdint>
#include <ostream>
#include <string>
#include <string_view>

namespace klt::viewer {

// A spreadsheet runs a cell that starts with =, +, - or @ as a formula, so such text gets an
// apostrophe in front. A negative number is no formula, and stays as it is.
std::string DefusedForSpreadsheets(const std::string& text);

class CsvWriter {
 public:
  enum class Quotes : uint8_t { kWhereNeeded, kAlways };

  CsvWriter(std::ostream& out, Quotes quotes) : out_(out), quotes_(quotes) {}

  void AddText(const std::string& text);
  void AddNumber(std::string_view digits);  // Empty for a missing value.
  void EndRow();

 private:
  void Add(std::string_view field, bool needs_quotes);

  std::ostream& out_;
  const Quotes quotes_;
  std::string row_;  // With a comma after each field.
};

}  // namespace klt::viewer
