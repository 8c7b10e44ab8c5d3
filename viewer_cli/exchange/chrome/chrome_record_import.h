#pragma once

#include "viewer_cli/exchange/imported.h"
#include "viewer_cli/io/json_reader.h"

namespace klt::viewer {

// The inverse of chrome_records.cc. Ignores a kind of record that it does not know.
void ImportRecord(const json::Json& record, Imported& imported);

}  // namespace klt::viewer
