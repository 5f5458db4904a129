#include "tools/report/report_sections.h"

namespace planreg::regtool {

Html ReportStyle() {
  return {R"css(
:root { color-scheme: light dark; --page: #f4f5f7; --card: #fff; --ink: #1c2330; --dim: #5b6575;
  --rule: #e2e5ea; --warning: #b3261e; }
.s0 { color: #2a6fdb; } .s1 { color: #e8710a; } .s2 { color: #12946b; } .s3 { color: #d6336c; }
.s4 { color: #8a56d6; } .s5 { color: #c9a400; } .s6 { color: #22b3d4; } .s7 { color: #8c5a32; }
.s8 { color: #8b94a3; }
@media screen and (prefers-color-scheme: dark) {
  :root { --page: #12151b; --card: #1b2029; --ink: #e6e9ef; --dim: #9da7b6; --rule: #2f3743;
    --warning: #ff8a80; }
  .s0 { color: #5c97f5; } .s7 { color: #b07a4e; }
}
* { box-sizing: border-box; }
body { max-width: 1280px; margin: 0 auto; padding: 24px; background: var(--page);
  color: var(--ink); font: 14px/1.45 system-ui, "Liberation Sans", sans-serif;
  overflow-wrap: anywhere; print-color-adjust: exact; }
code, td.code { font: 12px/1.45 ui-monospace, Menlo, Consolas, "Liberation Mono", monospace; }
p code { white-space: nowrap; }
h1 { margin: 0; font-size: 24px; }
h2 { margin: 20px 0 10px; font-size: 19px; }
h3 { margin: 0 0 8px; font-size: 16px; }
h4 { margin: 14px 0 6px; font-size: 14px; }
p { margin: 6px 0; }
a { color: inherit; }
summary { margin-bottom: 6px; cursor: pointer; }
small, .note, .empty, header p, footer { color: var(--dim); font-weight: normal; }
small, .note, footer { font-size: 12.5px; }
h2 small, h3 small, h4 small { margin-left: 6px; }
.warning { color: var(--warning); }
.basis { margin-left: 4px; padding: 2px 8px; border-radius: 10px; background: var(--rule);
  font: 11.5px system-ui, "Liberation Sans", sans-serif; vertical-align: 1px; white-space: nowrap; }
nav, .legend { display: flex; flex-wrap: wrap; gap: 2px 16px; }
.legend { font-size: 12.5px; }

section, .tiles > div { min-width: 0; margin-bottom: 14px; padding: 14px 18px;
  border: 1px solid var(--rule); border-radius: 8px; background: var(--card); }
.part { margin: 24px 0 10px; font-size: 17px; }
.tiles, .pair { display: grid; column-gap: 14px; }
.tiles { grid-template-columns: repeat(auto-fit, minmax(160px, 1fr)); }
.tiles b, .tiles span, .tiles small, td b { display: block; }
.tiles b { font-size: 25px; line-height: 1.2; }
.pair > section > .empty { padding: 24% 12%; text-align: center; }
.pair { grid-template-columns: repeat(auto-fit, minmax(min(460px, 100%), 1fr)); }

.table { margin-bottom: 10px; overflow-x: auto; }
table { width: 100%; border-collapse: collapse; font-size: 13px; }
th, td { padding: 5px 8px; border-bottom: 1px solid var(--rule); text-align: left; }
th { color: var(--dim); font-size: 12px; vertical-align: bottom; overflow-wrap: normal; }
td { min-width: 100px; }
td.code { min-width: 220px; }
td b { font: bold 13px system-ui, "Liberation Sans", sans-serif; }
tbody tr:hover { background: var(--page); }
.number { text-align: right; }
td.number { min-width: 0; white-space: nowrap; font-variant-numeric: tabular-nums; }
.bar { display: inline-block; width: 72px; margin-left: 8px; background: var(--rule); }
.bar i { display: block; height: 9px; background: currentColor; }
.swatch { display: inline-block; width: 10px; height: 10px; margin-right: 6px; border-radius: 50%;
  background: currentColor; }
.keyed { display: flex; align-items: baseline; }
.keyed .swatch { flex: none; }
.swatch.ringed { border: 1.5px solid var(--ink); }

.chart { display: block; width: 100%; max-width: 720px; margin-top: 4px; font-size: 11.5px; }
.chart text { fill: var(--dim); }
.chart .axis { fill: var(--ink); font-size: 12.5px; text-anchor: middle; }
.chart .label { fill: currentColor; font-weight: bold; stroke: var(--card); stroke-width: 3;
  paint-order: stroke; }
.chart .label.s8, .guide.s8 { color: var(--dim); }
.grid { stroke: var(--rule); }
.frame { fill: none; stroke: var(--dim); stroke-opacity: .5; }
.guide { stroke: currentColor; stroke-width: 1.3; pointer-events: none; }
.dashed { stroke-dasharray: 4 4; stroke-width: 1; }
circle { fill: currentColor; fill-opacity: .85; }
circle.small { fill-opacity: .5; }
circle.ringed { fill-opacity: 1; stroke: var(--ink); stroke-width: 1.2; }
circle:hover { fill-opacity: 1; stroke: var(--ink); stroke-width: 2.5; }
@media (max-width: 600px) { body { padding: 10px; } .bar { display: none; } }
@media print { .chart, tr { break-inside: avoid; } }
)css"};
}

}  // namespace planreg::regtool
