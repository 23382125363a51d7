#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "reports/verdict.hpp"

// What a report says, in no format yet. content/ builds it, and the terminal, Markdown and HTML
// writers only lay it out. Every string may hold any bytes, so escaping is the writers' job.
namespace assay::reports {

enum class Tone : std::uint8_t { Plain, Muted, Good, Warning, Bad };

struct Text {
  std::string text;
  Tone tone = Tone::Plain;
  bool is_code = false;
};

inline Text code(std::string text) { return {std::move(text), Tone::Plain, true}; }

struct Fact {
  std::string label;
  Text value;
};

using Facts = std::vector<Fact>;

struct Column {
  std::string title;
  bool is_numeric = false;
};

struct Table {
  std::string title;
  std::vector<Column> columns;
  std::vector<std::vector<Text>> rows;  ///< Each has one cell per column.
  bool is_charted = false;              ///< Where the chart is drawn, the table is folded.
};

/// A table for look-up: folded on a page, and left out on a terminal.
struct FoldedTable {
  Table table;
};

struct FailureCard {
  std::string title;
  std::string message;
  Facts facts;
  std::string replay;
  std::string snippet;
  std::string test;
  std::optional<ElementMap> map;
};

struct Bar {
  std::string label;
  std::string series;  ///< Bars of one series share a colour.
  double value = 0;
  std::string caption;
  std::optional<Estimate> interval;
};

struct BarChart {
  std::string title;
  bool logarithmic = false;  ///< Bars then grow from 1, to either side.
  std::string (*tick_text)(double) = nullptr;
  std::vector<Bar> bars;
};

struct HeatMap {
  struct Band {
    std::string title;
    std::vector<std::string> columns;
  };
  struct Row {
    std::string label;
    std::vector<std::int64_t> counts;  ///< One per column of each band.
  };
  std::string title;
  std::vector<Band> bands;
  std::vector<Row> rows;
};

struct TrendChart {
  struct Point {
    double position = 0;  ///< From 0, the first night, to 1, the last.
    double value = 0;
    Tone tone = Tone::Plain;  ///< Anything else marks a change.
  };
  std::string title;
  std::string subtitle;
  std::string latest;
  std::string first_date;
  std::string last_date;
  std::vector<Point> points;
  std::vector<Text> remarks;
};

struct TrendCharts {
  std::string title;
  bool folded = false;
  std::vector<TrendChart> charts;
};

/// Only HTML draws these.
using Chart = std::variant<BarChart, HeatMap, TrendCharts>;

using Block = std::variant<Text, Facts, Table, FoldedTable, FailureCard, Chart>;

struct Section {
  std::string title;
  std::vector<Block> blocks;
};

struct Document {
  Verdict verdict;
  std::string context;  ///< When, at which commit and on which CPU.
  Facts highlights;     ///< The few figures that stand beside the verdict.
  std::vector<Section> results;
  Section failures;
  Section run;  ///< Where and how it was made.
};

Document document_of(const Report& report);

Tone tone_of(Outcome outcome);

}  // namespace assay::reports
