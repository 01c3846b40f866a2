#include "tools/report/page.h"

#include <algorithm>

#include "base/format.h"
#include "base/markup.h"

namespace graphopt::tools {
namespace {

// A row of a graph is as high as kRowHeight.
constexpr std::string_view kPageStyle = R"(
body { margin: 0 auto; padding: 24px 20px 64px; max-width: 1160px; background: var(--paper); color: var(--ink);
  font: 14px/1.5 system-ui, sans-serif; }
h1 { margin: 0; font-size: 24px; overflow-wrap: anywhere; } h3 { margin: 0 0 6px; font-size: 14px; }
h2 { margin: 40px 0 4px; padding-top: 16px; border-top: 1px solid var(--grid); font-size: 18px; }
p { margin: 6px 0 12px; overflow-wrap: anywhere; } summary { margin: 10px 0; cursor: pointer; color: var(--faint); }
nav { display: flex; flex-wrap: wrap; gap: 4px 20px; } a { color: var(--blue); }
.figures { display: flex; flex-wrap: wrap; gap: 10px; margin: 16px 0; }
.figures div { flex: 1 1 130px; padding: 10px 14px; border-radius: 8px; background: var(--shade); color: var(--faint); }
.figures b { display: block; color: var(--ink); font-size: 20px; white-space: nowrap; }
.wide { overflow-x: auto; margin-bottom: 12px; } .wide svg { display: block; width: 100%; min-width: 720px; height: auto; }
.scroll { max-height: 560px; overflow: auto; border: 1px solid var(--grid); border-radius: 8px; }
table { width: 100%; border-collapse: collapse; font-size: 13px; }
th { position: sticky; top: 0; background: var(--shade); color: var(--faint); font-weight: 600; }
th, td { padding: 4px 10px; text-align: left; vertical-align: top; } tr + tr td { border-top: 1px solid var(--grid); }
.number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; }
.name { min-width: 200px; overflow-wrap: anywhere; } .whole { white-space: nowrap; }
.bar { display: inline-block; width: 64px; height: 8px; margin-left: 8px; background: var(--grid); }
.bar i { display: block; height: 100%; background: currentColor; }
.pair { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(420px, 100%), 1fr)); gap: 16px; }
.pair > div { min-width: 0; } .graph { display: flex; align-items: flex-start; } .graph svg { flex: none; }
.rows div { height: 22px; padding-right: 10px; font-size: 12px; line-height: 22px; white-space: nowrap; overflow: hidden; }
.rows { flex: none; } .rows b { margin-right: 8px; font-weight: 600; }
)";

}  // namespace

Html::Html(std::string_view words) : markup_(as_html(words)) {}

Html Html::trusted(std::string markup) {
  Html html;
  html.markup_ = std::move(markup);
  return html;
}

Html Html::element(std::string_view tag, std::string_view style, const Html& content, std::string_view tip) {
  return trusted(text("<{0}{1}{2}>{3}</{0}>", tag, style.empty() ? "" : text(" class=\"{}\"", style),
                      tip.empty() ? "" : text(" title=\"{}\"", as_html(tip)), content.markup_));
}

Html Html::picture(const Drawing& drawing, std::string_view description) {
  return trusted(drawing.svg(description));
}

Html Html::bar(double share, std::string_view colour) {
  return trusted(text(R"(<span class="bar {}"><i style="width:{:.1f}%"></i></span>)", colour,
                      share > 0 ? 100 * std::min(share, 1.0) : 0));
}

void HtmlTable::add_row(std::initializer_list<Html> cells) {
  Html row;
  for (size_t i = 0; const Html& cell : cells) row += Html::element("td", columns_.at(i++).style, cell);
  rows_ += Html::element("tr", {}, row);
}

Html HtmlTable::html() const {
  if (rows_.markup().empty()) return {};
  Html headings;
  for (const auto& [heading, style] : columns_) headings += Html::element("th", style, heading);
  const Html head = Html::element("thead", {}, Html::element("tr", {}, headings));
  return Html::element("div", "scroll", Html::element("table", {}, head + Html::element("tbody", {}, rows_)));
}

Html note(const Html& words) { return Html::element("p", "faint", words); }

Html folded(const Html& summary, const Html& content) {
  return Html::element("details", {}, Html::element("summary", {}, summary) + content);
}

void Page::add_section(std::string_view heading, const Html& content) {
  contents_ += text("<a href=\"#part{}\">{}</a>", ++count_, as_html(heading));
  sections_ +=
      text("<section id=\"part{}\"><h2>{}</h2>\n{}</section>\n", count_, as_html(heading), content.markup());
}

// The policy is a second guard: it forbids scripts and any request.
std::string Page::document(std::string_view title, const Html& header) const {
  return text(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{0} · graphopt</title><style>{1}{2}</style></head>
<body><header><h1>{0}</h1>{3}<nav>{4}</nav></header>
<main>{5}</main></body></html>
)",
              as_html(title), kDrawingStyle, kPageStyle, header.markup(), contents_, sections_);
}

}  // namespace graphopt::tools
